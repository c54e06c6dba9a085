import pytest

from tests.ask.library import FILES, WordEmbedding, write
from workflows.ask import build_index


@pytest.fixture
def make_index(tmp_path):
    """Writes the files into one folder, and builds or updates its index."""

    def make(files=FILES, **options):
        write(tmp_path / "docs", files)
        return build_index(tmp_path / "docs", tmp_path / "index", **{"embedding": WordEmbedding(), **options})

    return make


@pytest.fixture
def index(make_index):
    return make_index()
