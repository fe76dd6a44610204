"""Runs the examples of the README and of every page in docs/ against a server with the demo.

A page's `sh` blocks run as one script, then its `python` blocks as another, in one empty folder.
A `json` block straight after an `sh` block must have the shape of what that block prints.
Commands that must not run here, such as `make test`, go in `console` blocks.
"""

import io
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from adjudge.demo import run_demo
from adjudge.settings import Settings
from tests.support.servers import KEY, Server, ok

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
DOCUMENTED_URL = "http://127.0.0.1:8000"
SHELL_BLOCK = re.compile(r"^```sh\n(.*?)^```\n(?:\s*^```json\n(.*?)^```)?", re.M | re.S)
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.M | re.S)
STRICT_SHELL = 'set -euo pipefail\ncurl() { command curl -sS $on_error "$@"; }\n'

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A server that has run the demo, with what the demo `printed`."""
    server = Server(tmp_path_factory.mktemp("docs"))
    try:
        with redirect_stdout(io.StringIO()) as printed:
            run_demo(server.start().url, KEY)
        server.printed = printed.getvalue()
        yield server
    finally:
        server.stop()


@pytest.fixture
def run(demo, tmp_path):
    """Runs a script as a reader would, with the environment active, and gives its output."""
    (tmp_path / ".venv").symlink_to(sys.prefix)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = demo.command()["env"] | {"PATH": path, "no_proxy": "127.0.0.1"}

    def run_script(interpreter, script):
        command = [interpreter, "-c", script.replace(DOCUMENTED_URL, demo.url)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=170
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return done.stdout

    return run_script


def assert_same_shape(shown, actual):
    """Pages may leave fields out and round numbers, but may not invent fields or outcomes."""
    if isinstance(shown, dict):
        assert shown.keys() <= actual.keys()
        for name, value in shown.items():
            assert_same_shape(value, actual[name])
            if name in ("state", "status", "decision", "promoted", "field", "code"):
                assert value == actual[name]
    elif isinstance(shown, list):
        assert len(shown) <= len(actual)
        for pair in zip(shown, actual, strict=False):
            assert_same_shape(*pair)
    else:
        assert type(shown) is type(actual) or {type(shown), type(actual)} == {int, float}


@needs_curl
@each_page
def test_examples_run_and_answer_as_shown(page, run):
    text = page.read_text()
    blocks = [(code, json.loads(shown or "{}")) for code, shown in SHELL_BLOCK.findall(text)]
    script = STRICT_SHELL
    for code, shown in blocks:
        shows_an_error = isinstance(shown, dict) and "detail" in shown
        script += f"on_error={'' if shows_an_error else '--fail'}\n{code}printf '\\0'\n"
    for (_, shown), output in zip(blocks, run("bash", script).split("\0")[:-1], strict=True):
        if shown:
            assert_same_shape(shown, json.loads(output))
    run(sys.executable, "\n".join(PYTHON_BLOCK.findall(text)))


@each_page
def test_links_lead_to_files(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_every_setting_and_route_is_documented(demo):
    manual = "".join(page.read_text() for page in PAGES)
    names = [f"ADJUDGE_{name.upper()}" for name in Settings.model_fields]
    routes = ok(demo.api.get(f"{demo.url}/openapi.json"))["paths"]
    names += [route.removeprefix("/api/v1") for route in routes]
    assert [name for name in names if name not in manual] == []


@needs_curl
def test_the_demos_curl_line_works_when_pasted(demo, run):
    (line,) = re.findall(r"^curl .*", demo.printed, re.M)
    (prediction,) = json.loads(run("sh", line))["predictions"]
    assert prediction["decision"] == "decline"
    assert not prediction["warnings"]


def test_a_second_demo_trains_nothing(demo):
    run_demo(demo.url, KEY)
    for name in ("credit", "fraud", "diagnosis"):
        assert len(ok(demo.api.get(f"/models/{name}"))["versions"]) == 1


def test_the_algorithms_page_is_current():
    written = runpy.run_path(str(ROOT / "scripts/algorithms_page.py"))["page"]()
    assert (ROOT / "docs/algorithms.md").read_text() == written, "run `make docs`"
