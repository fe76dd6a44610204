import json
import re

import pytest

from tests.support.servers import ok, refused

BAD_BODIES = [
    b"",
    b"[]",
    b"{",
    b"\xff\xfe",
    b'{"version": NaN}',
    b'{"version": 1e999}',
    b'{"version": true}',
    b'{"name": "\\ud800"}',
    b'{"name": "\xff"}',
    b'{"task": {"a": 1}, "dataset": "\\u0000"}',
    b'{"task": ["credit"]}',
    b'{"a":' * 5000 + b"1" + b"}" * 5000,
]


@pytest.mark.parametrize(
    "path", ["/keys", *(f"/models/m/{a}" for a in ("train", "evaluate", "promote"))]
)
def test_bad_bodies_get_a_problem_document(api, path):
    for body in BAD_BODIES:
        assert refused(api.post(path, content=body), 422)["errors"], body[:40]


def test_bad_addresses_get_a_problem_document(api):
    refused(api.get("/nothing"), 404)
    refused(api.put("/models"), 405)
    refused(api.get("/models/not.a.name"), 422)
    refused(api.get(f"/models/absent/versions/{10**30}"), 404)
    refused(api.get("/jobs/absent?wait=nan"), 422)
    assert refused(api.get("/jobs?limit=0"), 422)["errors"][0]["field"] == "limit"


def test_the_docs_work_offline_and_every_reference_resolves(server):
    with server.client() as stranger:
        links = re.findall(r'(?:src|href)="([^"]+)"', stranger.get(f"{server.url}/docs").text)
        assert links
        for link in links:
            assert link.startswith("/")
            assert stranger.get(server.url + link).status_code == 200
        document = ok(stranger.get(f"{server.url}/openapi.json"))
    named = set(re.findall(r"#/components/schemas/([\w.-]+)", json.dumps(document)))
    assert named <= document["components"]["schemas"].keys()


def test_a_head_request_is_answered(server):
    with server.client() as stranger:
        assert stranger.head(f"{server.url}/static/logo.svg", timeout=10).status_code == 200


def test_algorithms_are_listed(api):
    assert {"logistic", "boosting"} <= {found["name"] for found in ok(api.get("/algorithms"))}
