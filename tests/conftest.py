import os
import shutil
from pathlib import Path

import pytest

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NO_BROWSER = "Chromium is not installed. Get it with: .venv/bin/playwright install --with-deps chromium"
TESTS = Path(__file__).resolve().parent

# A test gets a marker when it uses one of these fixtures, directly or through another.
# "folder/name" is a fixture whose name means something else in other folders.
FIXTURES_BY_MARKER = {
    "model": {"small_model", "learn/report"},
    "browser": {"browser"},
    "server": {"server", "postgres_server", "serve/start", "serve/command"},
}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the tests that need no model, browser or server")
    parser.addoption("--require-browser", action="store_true", help="fail the browser's tests if there is no Chromium")


def pytest_terminal_summary(terminalreporter):
    skipped = [report for report in terminalreporter.stats.get("skipped", []) if NO_BROWSER in str(report.longrepr)]
    if skipped:
        terminalreporter.write_line(f"{len(skipped)} tests were skipped. {NO_BROWSER}", yellow=True)


def pytest_configure():
    if not shutil.which("nvidia-smi"):
        os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it as it is imported, which torch may do at any time.
    if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):
        # torch takes every core by default, and processes that compete for cores slow each other many times over.
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // int(workers))))


def fixtures_of(test):
    names = set(test.fixturenames)
    # A fixture that has a parameter for each database asks for PostgreSQL only once the test runs.
    if hasattr(test, "callspec") and "postgres" in test.callspec.id.split("-"):
        names.add("postgres_server")
    return names | {f"{test.path.relative_to(TESTS).parts[0]}/{name}" for name in names}


@pytest.hookimpl(tryfirst=True)  # Before `-m` chooses by marker.
def pytest_collection_modifyitems(config, items):
    for test in items:
        for marker, fixtures in FIXTURES_BY_MARKER.items():
            if fixtures & fixtures_of(test):
                test.add_marker(marker)
    if config.getoption("quick"):
        slow = {test for test in items if any(map(test.get_closest_marker, [*FIXTURES_BY_MARKER, "slow"]))}
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [test for test in items if test not in slow]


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
    folder = TESTS.parents[1] / "shared"
    if not folder.is_dir():
        pytest.skip("no shared/ folder beside the checkout")
    return folder
