from tests.support.servers import ok, refused


def test_a_derived_dataset_keeps_its_lineage(server, api):
    people = server.upload([{"zip": f"00{n}", "age": 20 + n} for n in range(6)])
    visits = server.upload([{"zip": f"00{n % 3}", "spent": n} for n in range(9)])
    route, join = f"/datasets/{people}/derive", {"dataset": visits, "on": "zip"}
    assert "'zip' repeats" in refused(api.post(route, json={"join": join}), 422)["detail"]
    assert (
        "join.dataset"
        in refused(api.post(route, json={"join": join | {"dataset": "x"}}), 422)["detail"]
    )
    refused(api.post("/datasets/ds_absent/derive", json={}), 404)

    request = {"join": join | {"aggregates": {"spent": {"function": "sum", "column": "spent"}}}}
    made = ok(api.post(route, json=request), 201)
    assert made["lineage"] == {"parents": [people, visits], "derive": request}
    assert "001" in made["columns"][0]["labels"]
    assert made["columns"][2]["max"] == 2 + 5 + 8
    ok(api.delete(f"/datasets/{people}"), 204)
    assert ok(api.get(f"/datasets/{made['id']}")) == made
