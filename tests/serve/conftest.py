import pytest

from tests.runs.conftest import postgres_server, postgres_url  # noqa: F401
from tests.serve.servers import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with keys and an index, for the tests that do not harm it. Each brings its own users."""
    server = Server.scripted(tmp_path_factory.mktemp("server"), index=True, heartbeat=0.2, linger=2, max_backlog=30)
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
