"""A program written against the last release keeps working. The surface may grow, but nothing in it may go."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def breaks(released, current):
    """Each way in which a call that the release accepted would now be refused."""
    for name, old in released.items():
        if name not in current:
            yield f"{name} is gone"
            continue
        new = [one.rstrip("!") for one in current[name]]
        keywords = {one.rpartition(":")[2].replace("**typed", "**") for one in new}
        for one in (one.rstrip("!") for one in old):
            is_keyword = ":" not in one and one != "*"
            if one not in new and not (is_keyword and (one in keywords or "**" in new)):
                yield f"{name} no longer takes {one}"
        was_required = {one.rpartition(":")[2] for one in old}
        for one in current[name]:
            if one.endswith("!") and one.rpartition(":")[2] not in was_required:
                yield f"{name} now requires {one[:-1]}"


def test_every_released_name_argument_flag_and_route_still_exists():
    found = subprocess.run(
        [sys.executable, "-m", "tests.compat.surface"], cwd=HERE.parents[1], capture_output=True, text=True
    )
    assert found.returncode == 0, found.stderr
    released = json.loads((HERE / "surface.json").read_text(encoding="utf-8"))
    assert list(breaks(released, json.loads(found.stdout))) == []


@pytest.mark.parametrize(
    ("current", "expected"),
    [
        ({"f": ["0:text!", "llm", "new"], "g": ["x!"]}, []),
        ({"f": ["0:text", "1:llm"]}, []),
        ({"f": ["0:text!", "**"]}, []),
        ({}, ["f is gone"]),
        ({"f": ["0:text!", "model"]}, ["f no longer takes llm"]),
        ({"f": ["text!", "llm"]}, ["f no longer takes 0:text"]),
        ({"f": ["0:text!", "llm!"]}, ["f now requires llm"]),
        ({"f": ["0:text!", "llm", "new!"]}, ["f now requires new"]),
    ],
)
def test_additions_pass_and_removals_do_not(current, expected):
    assert list(breaks({"f": ["0:text!", "llm"]}, current)) == expected
