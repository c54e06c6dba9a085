"""Tenon extends the `workflows` package of llama-index-workflows, so how it is installed matters."""

import importlib.metadata
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[1]
LIBRARY = importlib.metadata.distribution("llama-index-workflows")
USE = """
import workflows.extract
from workflows.draw import draw
from workflows.llm import ScriptedLLM
from workflows.engine.config import load_catalog
from workflows.runs import record

result = workflows.extract.extract("成都市", llm=ScriptedLLM(['{"regions": [{"province": null, "city": "成都市"}]}']))
draw(result, "flow.html")
print(result.sources["/regions/0/city"].end, load_catalog().auto[0], workflows.extract.__file__)
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_no_name_collides_with_the_librarys():
    theirs = {file.parts[1].partition(".")[0] for file in LIBRARY.files if file.parts[0] == "workflows"}
    ours = {path.name.removesuffix(".py") for path in (ROOT / "workflows").iterdir()} | {"prompts", "models"}
    assert {"events", "context", "__init__"} <= theirs
    assert ours & theirs <= {"__pycache__"}


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_it_runs_in_another_folder_once_installed(way, tmp_path):
    source, elsewhere, environment = tmp_path / "source", tmp_path / "elsewhere", tmp_path / "environment"
    elsewhere.mkdir()
    for name in ("workflows", "schemas", "prompts"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "models.yaml", ".gitignore"):
        shutil.copy(ROOT / name, source)
    if way == "git":
        for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m test"):
            run("git", *command.split(), cwd=source)
        target = f"git+{source.as_uri()}"
    else:
        run(sys.executable, "-m", "build", "--no-isolation", cwd=source)  # The wheel is built from the sdist.
        (target,) = source.glob("dist/*.whl")

    # An environment with its own copy of the library's package, which borrows the other dependencies from this one.
    run(sys.executable, "-m", "venv", "--without-pip", environment, cwd=tmp_path)
    (packages,) = environment.glob("lib/*/site-packages")
    shutil.copytree(LIBRARY.locate_file("workflows"), packages / "workflows")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python = environment / "bin/python"
    run(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed", target, cwd=tmp_path)

    assert run(python, "-c", USE, cwd=elsewhere).split() == [
        "3",
        "qwen2.5-7b",
        f"{packages}/workflows/extract/__init__.py",
    ]
    assert "--schema" in run(python, "-m", "workflows.extract", "--help", cwd=elsewhere)
