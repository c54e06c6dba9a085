from pathlib import Path

import pytest

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(autouse=True)
def tenon_home(tmp_path_factory, monkeypatch):
    """No test reads the developer's settings or writes to their store."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("TENON_HOME", str(home))
    for name in ("TENON_MODEL", "TENON_MODELS"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture(scope="session")
def small_model():
    return SMALL_MODEL


@pytest.fixture(scope="session")
def shared():
    """The evaluation data and hard cases, which lie beside the checkout and are not part of it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no shared/ folder beside the checkout")
    return folder
