import csv
import io

from tests.support.servers import loans, ok, refused

RECIPE = {"task": "credit", "target": "outcome", "event": "bad"}


def test_the_three_formats_agree_and_text_stays_text(server, api, model):
    records = [r | {"=housing": f"=cmd|{r.pop('housing')}"} for r in map(dict, loans())]
    server.train(model, records=records, algorithm="scorecard", **RECIPE)
    route = f"/models/{model}/versions/1/scorecard"
    table = ok(api.get(route))
    rows = list(csv.DictReader(io.StringIO(api.get(f"{route}?format=csv").text)))
    points = [b["points"] for scored in table["characteristics"] for b in scored["bins"]]
    assert [float(row["points"]) for row in rows] == [table["base_points"], *points]
    assert "'=housing" in [row["characteristic"] for row in rows]
    assert not [cell for row in rows for cell in row.values() if cell.startswith("=")]
    assert 'FROM "a""b"' in api.get(route, params={"format": "sql", "table": 'a"b'}).text
    refused(api.get(f"{route}?format=xml"), 422)


def test_another_algorithm_has_no_points(server, api, model, dataset):
    server.train(model, dataset=dataset, algorithm="logistic", **RECIPE)
    problem = refused(api.get(f"/models/{model}/versions/1/scorecard"), 422)
    assert "not a scorecard" in problem["detail"]
    refused(api.get(f"/models/{model}/versions/2/scorecard"), 404)
