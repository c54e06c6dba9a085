"""Build the site: the pages in docs/, and a reference that is written from the docstrings and from `--help`."""

import argparse
import importlib
import inspect
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from unittest import mock

import griffe
import yaml
from layout import copy_package

ROOT = Path(__file__).resolve().parents[1]


def public_names(source: Path) -> dict[str, dict[str, griffe.Object]]:
    """What each package lists in `__all__`. The source is read and not run, so no model library has to load."""
    top = griffe.load("workflows", search_paths=[source], allow_inspection=False, try_relative_path=False)
    return {
        package.path: {name: getattr(package[name], "final_target", package[name]) for name in sorted(package.exports)}
        for _, package in sorted(top.modules.items())
        if package.exports
    }


def package_pages(packages: dict[str, dict[str, griffe.Object]]) -> Iterator[tuple[str, str]]:
    """A page for each package. A name that several packages offer is described once, and linked from the others."""

    def home(name: str, target: griffe.Object) -> str:
        offering = [package for package, names in packages.items() if names.get(name) is target]
        return min(offering, key=lambda one: (not target.path.startswith(f"{one}."), one != "workflows.extract"))

    for package, names in packages.items():
        homes = {name: home(name, target) for name, target in names.items()}
        own = sorted((name for name in names if homes[name] == package), key=lambda name: not names[name].is_function)
        links = [f"[`{name}`][{homes[name]}.{name}]" for name in names if name not in own]
        parts = [f"# {package}", f"::: {package}\n    options: {{members: false, show_root_heading: false}}"]
        if links:
            parts.append(f"You can also import these names from here: {', '.join(links)}.")
        yield package, "\n\n".join([*parts, *(f"::: {package}.{name}" for name in own)])


def parsers_of(command: str) -> list[argparse.ArgumentParser]:
    """The parsers of a command and its subcommands, found by watching which ones it builds."""
    module = importlib.import_module(f"workflows.cli.{command}")
    real = argparse.ArgumentParser.__init__
    with mock.patch.object(argparse.ArgumentParser, "__init__", autospec=True, side_effect=real) as built:
        with redirect_stdout(StringIO()), suppress(SystemExit):
            module.main(["--help"])
        # `ask index` and `serve keys` have parsers of their own, which `--help` alone does not build.
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if name.endswith("parser") and not inspect.signature(function).parameters:
                function()
    parsers = {call.args[0].prog: call.args[0] for call in built.call_args_list}
    return [parser for name, parser in parsers.items() if name.startswith(f"python -m workflows.{command}")]


def commands_page() -> str:
    os.environ["COLUMNS"] = "86"
    parts = ["# Commands", "In a checkout, `scripts/run NAME` is the same as `python -m workflows.NAME`."]
    for main in sorted(ROOT.glob("workflows/*/__main__.py")):
        for parser in parsers_of(main.parent.name):
            parts += [f"## {parser.prog.removeprefix('python -m workflows.')}", f"```text\n{parser.format_help()}```"]
    return "\n\n".join(parts)


def write_project(folder: Path) -> list[str]:
    """Write all that the generator reads into `folder`, and return the public names that have no docstring."""
    shutil.copytree(ROOT / "docs", folder / "docs", ignore=shutil.ignore_patterns("site.yml"))
    copy_package(ROOT, folder / "source")
    packages = public_names(folder / "source")
    pages = {"commands": commands_page(), **dict(package_pages(packages))}
    (folder / "docs/reference").mkdir()
    for name, text in pages.items():
        (folder / f"docs/reference/{name}.md").write_text(f"{text}\n", "utf-8")
    settings = yaml.safe_load((ROOT / "docs/site.yml").read_text("utf-8"))
    settings["nav"].append({"Reference": [f"reference/{name}.md" for name in pages]})
    (folder / "mkdocs.yml").write_text(yaml.safe_dump(settings), "utf-8")
    del packages["workflows.schemas"]  # A schema's docstring is part of the prompt, so some have none on purpose.
    return sorted({one.path for names in packages.values() for one in names.values() if not one.has_docstring})


def embed_search_worker(site: Path) -> None:
    """A page that is opened from disk may not start a worker from a file, but it may start one from a string."""
    (worker,) = site.glob("assets/javascripts/workers/search.*.js")
    url = f"URL.createObjectURL(new Blob([{json.dumps(worker.read_text('utf-8'))}]))"
    script = f"window.Worker = class extends Worker {{ constructor() {{ super({url}); }} }};\n"
    (site / "iframe-worker.js").write_text(script, "utf-8")


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        undocumented = write_project(Path(folder))
        failed = subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], cwd=folder).returncode
        if not failed:
            shutil.rmtree(ROOT / "site", ignore_errors=True)
            embed_search_worker(shutil.copytree(Path(folder) / "site", ROOT / "site"))
            print(f"Open {(ROOT / 'site/index.html').as_uri()}")
    for name in undocumented:
        print(f"{name} is public and has no docstring.", file=sys.stderr)
    return 1 if failed or undocumented else 0


if __name__ == "__main__":
    sys.exit(main())
