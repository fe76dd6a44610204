"""A real server, and `wrk` to load it."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from tests.support.servers import KEY, Server

_SCRIPT = """
wrk.method = "POST"
wrk.headers["Authorization"] = "Bearer %s"
function done(run, latency)
  local e = run.errors
  print(string.format("[%%d, %%f, %%f, %%d]", run.requests, run.duration / 1e6,
    latency:percentile(99) / 1e6, e.connect + e.read + e.write + e.status + e.timeout))
end
"""


class Loaded(NamedTuple):
    requests: int
    seconds: float
    p99: float
    failed: int

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


@contextmanager
def serving(**settings: Any) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), job_lease_seconds=10, **settings)
        try:
            yield server.start()
        finally:
            server.stop()


def settle(server: Server) -> None:
    """Waits for a new child to finish starting, so that it slows neither side."""
    while True:
        with suppress(psutil.Error):
            children = server.children()
            if children and all(child.cpu_percent(0.2) < 5 for child in children):
                return
        time.sleep(0.05)


def sending(records: list[Any]) -> str:
    """The Lua for a load that sends one body again and again."""
    return f"wrk.body = [==[{json.dumps({'records': records})}]==]"


def start_load(
    server: Server, model: str, lua: str, connections: int, seconds: int
) -> subprocess.Popen[str]:
    script = server.log.with_name("load.lua")
    script.write_text(_SCRIPT % KEY + lua)
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", str(script)]
    url = f"{server.url}/api/v1/models/{model}/predict"
    return subprocess.Popen(["wrk", *options, url], stdout=subprocess.PIPE, text=True)


def end_load(running: subprocess.Popen[str]) -> Loaded:
    return Loaded(*json.loads(running.communicate()[0].splitlines()[-1]))


def load(server: Server, model: str, lua: str, connections: int, seconds: int = 2) -> Loaded:
    result = end_load(start_load(server, model, lua, connections, seconds))
    if result.failed:
        raise SystemExit(f"{result.failed} requests failed.")
    return result
