import pytest

from tests.agent.script import Shop
from workflows.runs import open_store


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def store():
    """The default store, which lies in the test's own TENON_HOME."""
    return open_store()
