from concurrent.futures import ThreadPoolExecutor

from tests.support.servers import CREDIT, KEY, loans, ok, refused

RECORDS = loans(1500, seed=3)


def ask(api, model, key, records, **options):
    body = {"records": records, **options}
    return api.post(f"/models/{model}/predict", json=body, headers={"Idempotency-Key": key})


def logged(api, model):
    return ok(api.get("/decisions", params={"model": model, "limit": 1000}))["items"]


def test_a_retry_gets_the_first_answer_whatever_has_changed(server, api, dataset, model):
    server.train(model, dataset=dataset, **CREDIT)
    records = ["bad", *RECORDS[:700], {}, *RECORDS[700:]]
    first = ask(api, model, model, records, on_error="skip")
    last = ok(first)["predictions"][-1]["id"]
    server.train(model, dataset=dataset, promote="always", features=["debt"])
    assert ask(api, model, model, records, on_error="skip").content == first.content
    ok(api.delete(f"/models/{model}?force=true"), 204)
    assert ask(api, model, model, records, on_error="skip").content == first.content
    assert logged(api, model)[0]["id"] == last


def test_a_key_belongs_to_one_body_and_one_caller(server, api, dataset, model):
    server.train(model, dataset=dataset, **CREDIT)
    refused(ask(api, model, model, [{}]), 422)
    first = ok(ask(api, model, model, RECORDS[:1]))
    assert ok(ask(api, model, model, [dict(reversed(RECORDS[0].items()))])) == first
    for other in (RECORDS[1:2], [{}]):
        refused(ask(api, model, model, other), 409)
    refused(ask(api, model, model, RECORDS[:1], explain="all"), 409)
    refused(ask(api, model, "k" * 256, RECORDS[:1]), 422)
    assert len(logged(api, model)) == 1
    key = ok(api.post("/keys", json={"name": model, "scopes": ["predict"]}), 201)["key"]
    with server.client(key) as other:
        ok(ask(other, model, model, RECORDS[1:2]))


def test_twins_on_two_workers_are_decided_once_and_survive_a_kill(start_server):
    server = start_server(workers=2)
    server.train("m", records=loans(), **CREDIT)

    def send(number):
        with server.client(KEY) as api:
            return ok(ask(api, "m", f"k{number // 6}", RECORDS[:2]))["predictions"][0]["id"]

    with ThreadPoolExecutor(6) as pool:
        ids = list(pool.map(send, range(48)))
    assert ids == [id for id in ids[::6] for _ in range(6)]
    assert len(logged(server.api, "m")) == 16
    server.kill()
    server.start()
    assert send(0) == ids[0]
