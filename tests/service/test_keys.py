import re
import socket
import stat
import subprocess

import pytest

from tests.support.servers import ok, refused


def test_every_route_but_health_and_docs_needs_a_key(server):
    with server.client() as stranger:
        paths = ok(stranger.get(f"{server.url}/openapi.json"))["paths"]
        answering = {
            (method, path)
            for path in [*paths, "/metrics", "/unknown"]
            for method in ("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
            if stranger.request(method, server.url + re.sub(r"{\w+}", "1", path)).status_code != 401
        }
    assert answering == {("GET", "/health/live"), ("GET", "/health/ready")}


def test_the_refusal_comes_before_the_body(server):
    with socket.create_connection(("127.0.0.1", server.api.base_url.port), 10) as connection:
        connection.sendall(
            b"POST /api/v1/datasets HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 401")


@pytest.mark.parametrize(
    ("scope", "allowed"),
    [
        ("predict", {"predict"}),
        ("read", {"read"}),
        ("train", {"read", "train"}),
        ("admin", {"predict", "read", "train", "delete", "keys"}),
    ],
)
def test_scopes_hold(server, api, scope, allowed):
    requests = {
        "predict": ("POST", "/models/absent/predict"),
        "read": ("GET", "/models"),
        "train": ("POST", "/models/predict/train"),
        "delete": ("DELETE", "/models/absent"),
        "keys": ("GET", "/keys"),
    }
    with server.client(ok(api.post("/keys", json={"scopes": [scope]}), 201)["key"]) as client:
        statuses = {name: client.request(*r).status_code for name, r in requests.items()}
    assert {name for name, status in statuses.items() if status not in (401, 403)} == allowed


def test_a_key_is_stored_hashed_and_stops_working_when_revoked(server, api):
    made = ok(api.post("/keys", json={"name": "reports", "scopes": ["read"]}), 201)
    assert made["key"] not in api.get("/keys").text
    for file in server.data_dir.glob("adjudge.db*"):
        assert made["key"].encode() not in file.read_bytes()
    with server.client(made["key"]) as client:
        ok(client.get("/models"))
        ok(api.delete(f"/keys/{made['id']}"), 204)
        refused(client.get("/models"), 401)


def test_the_first_start_makes_a_private_key_that_the_command_prints(start_server):
    server = start_server(api_key="")
    key = subprocess.check_output(**server.command("key"), text=True).strip()
    assert stat.S_IMODE((server.data_dir / "admin.key").stat().st_mode) == 0o600
    assert key not in server.log.read_text()
    refused(server.api.get("/keys"), 401)
    with server.client(key) as client:
        ok(client.get("/keys"))
