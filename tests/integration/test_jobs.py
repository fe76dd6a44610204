"""Jobs and child processes when things are cancelled, killed or stopped."""

import socket

import psutil

from tests.support.servers import CREDIT, KEY, as_csv, loans, ok, refused, until

SLOW = {"name": "boosting", "trees": 10_000, "learning_rate": 0.001, "early_stopping": False}


def begin_slow_job(server, model):
    recipe = CREDIT | {"dataset": server.upload(loans(150_000)), "algorithm": SLOW}
    path = "/jobs/" + ok(server.api.post(f"/models/{model}/train", json=recipe), 202)["id"]
    until(lambda: ok(server.api.get(path))["progress"] > 0, 280)
    return path


def await_attempt(server, path, number):
    def begun():
        job = ok(server.api.get(path))
        assert not job["ended_at"]
        return (job["state"], job["attempts"]) == ("running", number)

    until(begun)


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_cancelling_stops_the_fit_and_leaves_no_version(server, api, dataset, model):
    running = begin_slow_job(server, model)
    children = server.children()
    refused(api.delete(f"/datasets/{ok(api.get(running))['dataset']}"), 409)
    queued = ok(api.post(f"/models/{model}/train", json=CREDIT | {"dataset": dataset}), 202)
    for path in (f"/jobs/{queued['id']}", running):
        assert ok(api.post(f"{path}/cancel"))["state"] == "cancelled"
    until(lambda: any(map(ended, children)), 5)
    assert server.train(model, dataset=dataset, **CREDIT)["version"] == 1


def test_an_interrupted_job_is_retried_and_then_fails_visibly(start_server):
    server = start_server()
    server.train("kept", records=loans(), **CREDIT)
    before = server.predict("kept", loans(3))["predictions"]
    path = begin_slow_job(server, "slow")

    children = server.children()
    server.kill()
    until(lambda: all(map(ended, children)), 10)
    server.start()
    after = server.predict("kept", loans(3))["predictions"]
    assert [p["probability"] for p in after] == [p["probability"] for p in before]

    for attempt in (2, 3):
        await_attempt(server, path, attempt)
        for child in until(server.children):
            child.kill()
    job = ok(server.api.get(f"{path}?wait=60"))
    assert job["state"] == "failed"
    assert "interrupted 3 times" in job["error"]["detail"]
    refused(server.api.get("/models/slow"), 404)


def test_a_clean_stop_is_prompt_and_gives_the_job_back(start_server):
    server = start_server(job_lease_seconds=600)
    path = begin_slow_job(server, "slow")
    children = server.children()
    with socket.create_connection(("127.0.0.1", server.api.base_url.port)) as stalled:
        head = f"POST /api/v1/datasets HTTP/1.1\r\nAuthorization: Bearer {KEY}\r\n"
        stalled.sendall(f"{head}Host: x\r\nContent-Length: 99\r\n\r\na,b".encode())
        until(lambda: list((server.data_dir / "spool").iterdir()))
        server.stop()
    assert all(map(ended, children))
    await_attempt(server.start(), path, 1)


def test_work_past_the_memory_limit_is_refused(start_server):
    api = start_server(max_work_memory_bytes=2**20).api
    assert "memory" in refused(api.post("/datasets", content=as_csv(loans(50_000))), 413)["detail"]
    assert ok(api.get("/datasets"))["total"] == 0


def test_two_workers_act_as_one_and_end_with_their_supervisor(start_server):
    server = start_server(workers=2)
    server.train("m", records=loans(), **CREDIT)
    server.train("m")
    for version in (2, 1, 2, 1):
        ok(server.api.post("/models/m/promote", json={"version": version}))
        for _ in range(4):
            with server.client(KEY) as fresh:
                answer = ok(fresh.post("/models/m/predict", json={"records": loans(1)}))
                assert answer["version"] == version
    children = server.children()
    server.kill()
    until(lambda: all(map(ended, children)), 15)
