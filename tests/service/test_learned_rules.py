from tests.support.servers import ok, refused

RECIPE = {"task": "credit", "target": "outcome", "event": "bad"}


def test_a_tree_reads_as_rules(server, api, model, dataset):
    server.train(model, dataset=dataset, algorithm="tree", **RECIPE)
    route = f"/models/{model}/versions/1/rules"
    rules, lines = ok(api.get(route))["rules"], api.get(f"{route}?format=text").text.splitlines()
    assert set(rules[0]) == {"if", "then", "support", "confidence", "text"}
    assert [line.split("  [support")[0] for line in lines] == [rule["text"] for rule in rules]
    refused(api.get(f"{route}?format=xml"), 422)


def test_another_algorithm_has_no_rules(server, api, model, dataset):
    server.train(model, dataset=dataset, algorithm="logistic", **RECIPE)
    problem = refused(api.get(f"/models/{model}/versions/1/rules"), 422)
    assert "no learned rules" in problem["detail"]
    refused(api.get(f"/models/{model}/versions/2/rules"), 404)
