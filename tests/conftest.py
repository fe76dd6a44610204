import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.servers")

from tests.servers import Server, loans  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, metavar="DIR", help="a folder of public data sets")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for every test that neither stops it nor needs other settings."""
    shared = Server(tmp_path_factory.mktemp("server"))
    try:
        yield shared.start()
    finally:
        shared.stop()


@pytest.fixture
def api(server):
    return server.api


@pytest.fixture(scope="session")
def dataset(server):
    """The id of `loans()` on the shared server."""
    return server.upload(loans())


@pytest.fixture
def model():
    """A model name that no other test uses."""
    return f"m{uuid.uuid4().hex[:12]}"


@pytest.fixture
def start_server(tmp_path_factory):
    """Starts a server of the test's own, with the given settings."""
    with ExitStack() as stack:

        def start(**settings):
            own = Server(tmp_path_factory.mktemp("server"), **settings)
            stack.callback(own.stop)
            return own.start()

        yield start
