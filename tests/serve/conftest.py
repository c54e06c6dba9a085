import re

import pytest

from tests.draw.conftest import browser  # noqa: F401
from tests.runs.conftest import postgres_server, postgres_url  # noqa: F401
from tests.serve.browsing import type_into
from tests.serve.servers import Server

FAILED_REQUEST = re.compile("status of 4|net::ERR_FAILED")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with keys and an index, for the tests that do not harm it. Each brings its own users."""
    server = Server.scripted(
        tmp_path_factory.mktemp("server"), index=True, heartbeat=0.2, linger=2, max_backlog=30, max_uploads=2**20
    )
    try:
        yield server.ready()
    finally:
        server.kill()
    assert "Traceback" not in server.log


@pytest.fixture(scope="session")
def clients(server):
    """A key holds only a second after it is made, so many are made at once."""
    counts = {None: 120, "supervisor": 1, "reviewer": 1, "trainer": 1}
    return {role: server.people(*[role] * count) for role, count in counts.items()}


@pytest.fixture
def ana(clients):
    return clients[None].pop()


@pytest.fixture
def bo(clients):
    return clients[None].pop()


@pytest.fixture
def boss(clients):
    return clients["supervisor"][0]


@pytest.fixture
def reviewer(clients):
    return clients["reviewer"][0]


@pytest.fixture
def trainer(clients):
    return clients["trainer"][0]


@pytest.fixture
def start(tmp_path):
    """Starts servers that share one folder, and by default one store."""
    servers = []

    def start(**settings):
        servers.append(Server.scripted(tmp_path, **settings))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()
    assert [server.log for server in servers if "Traceback" in server.log] == []


@pytest.fixture
def visit(browser, server):  # noqa: F811
    """Signs in. A request to elsewhere, a script error, a broken policy or an injected element fails the test."""
    contexts, problems = [], []

    def visit(person, tab="", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on(
            "request",
            lambda request: request.url.startswith((server.url, "data:", "blob:")) or problems.append(request),
        )
        page.on("console", lambda message: FAILED_REQUEST.search(message.text) or problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(f"{server.url}/{tab}")
        if person is not None:
            type_into(page.locator("#key"), person.key)
            page.press("#key", "Enter")
        return page

    yield visit
    for context in contexts:
        problems += ["an injected element" for frame in context.pages[0].frames if frame.locator("#injected").count()]
        context.close()
    assert problems == []
