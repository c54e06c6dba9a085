"""Print Tenon's public surface as JSON: what each package exports, each command's flags, and the server's routes.

At a release: python -m tests.compat.surface --promised > tests/compat/surface.json
That keeps only the names, keywords and flags that the guides show, since nothing else is promised.

Every entry is a list of arguments. `name` is optional and `name!` is required. `0:name` can also be given by position.
"""

import argparse
import dataclasses
import importlib
import inspect
import json
import os
import re
import runpy
import sys
import tempfile
import typing
from contextlib import suppress
from pathlib import Path
from unittest import mock

import fastapi
import uvicorn

import workflows.core

ROOT = Path(workflows.core.__file__).parents[2]
BUILT_ONLY_BY_TENON = ["workflows.extract.Batch", "workflows.evaluate.Evaluation"]  # They take private types.
NAMESAKES = ["workflows.learn.LearningWorkflow.save"]  # The guides show another class's method of this name.
COMMANDS_WITH_OWN_PARSER = ["ask index", "serve keys"]


class Reached(BaseException):
    """Stops a command at the point of interest."""


def argument(name, required, position=None):
    return ("" if position is None else f"{position}:") + name + "!" * bool(required)


def parameters(function):
    found = []
    listed = [one for one in inspect.signature(function).parameters.values() if one.name not in ("self", "cls")]
    for position, one in enumerate(listed):
        if one.kind is one.VAR_POSITIONAL:
            found.append("*")
        elif one.kind is one.VAR_KEYWORD:
            found += unpacked(one.annotation)
        else:
            found.append(
                argument(one.name, one.default is one.empty, None if one.kind is one.KEYWORD_ONLY else position)
            )
    return found


def unpacked(annotation):
    """The keywords that `**options: Unpack[SomeTypedDict]` stands for."""
    if typing.get_origin(annotation) is not typing.Unpack:
        return ["**"]
    (options,) = typing.get_args(annotation)
    return ["**typed", *(argument(name, name in options.__required_keys__) for name in options.__annotations__)]


def members(cls):
    """The public methods, properties and fields that Tenon defines, on the class or on a base of it."""
    names = set()
    for base in cls.__mro__:
        if Path(getattr(sys.modules[base.__module__], "__file__", None) or "/").is_relative_to(ROOT / "workflows"):
            names |= {*vars(base), *inspect.get_annotations(base)}
    names |= set(getattr(cls, "model_fields", ()))
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    protocols = {"__len__", "__iter__", "__getitem__", "__call__", "__await__", "__enter__", "__aenter__"}
    return {name for name in names if name in protocols or not name.startswith(("_", "model_config", "model_post"))}


def exports():
    packages = [file.parent.name for file in ROOT.glob("workflows/*/__init__.py")]
    for package in [*packages, "schemas"]:
        module = importlib.import_module(f"workflows.{package}")
        for name in getattr(module, "__all__", []):
            thing, path = getattr(module, name), f"workflows.{package}.{name}"
            yield path, []
            if (inspect.isclass(thing) or inspect.isroutine(thing)) and path not in BUILT_ONLY_BY_TENON:
                with suppress(ValueError):  # An exception without an __init__ has no signature.
                    yield path, parameters(thing)
            for member in members(thing) if inspect.isclass(thing) else ():
                method = getattr(thing, member, None)
                takes_arguments = inspect.isroutine(method) and callable(method) and not member.startswith("__")
                yield f"{path}.{member}", parameters(method) if takes_arguments else []


def run_until(owner, method, command):
    """Run `python -m workflows.COMMAND` until it calls this method, and return the object that it calls it on."""

    def stop(self, *args, **kwargs):
        raise Reached(self)

    package, *words = command.split()
    with mock.patch.object(owner, method, stop), mock.patch("sys.argv", [package, *words]):
        try:
            runpy.run_module(f"workflows.{package}", run_name="__main__")
        except Reached as reached:
            return reached.args[0]
    raise AssertionError(f"{command} never called {method}.")


def flags(command, parser):
    found = []
    for position, action in enumerate(parser._get_positional_actions()):
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                yield from flags(f"{command} {name}", subparser)
        else:
            found.append(argument("value", action.nargs not in ("?", "*"), position))
    for action in parser._get_optional_actions():
        for flag in action.option_strings:
            found += [argument(flag, action.required), *(f"{flag}={choice}" for choice in action.choices or ())]
    yield f"python -m workflows.{command}", found


def commands():
    for command in [*(file.parent.name for file in ROOT.glob("workflows/*/__main__.py")), *COMMANDS_WITH_OWN_PARSER]:
        yield from flags(command, run_until(argparse.ArgumentParser, "_parse_known_args", f"{command} --help"))


def routes():
    with mock.patch.object(fastapi.FastAPI, "setup", autospec=True, side_effect=fastapi.FastAPI.setup) as setup:
        run_until(uvicorn.Config, "__init__", "serve --port 0")
    described = setup.call_args_list[0].args[0].openapi()

    def fields(message, may_be_required):
        schema = message.get("content", {}).get("application/json", {}).get("schema", {})
        if "$ref" in schema:
            schema = described["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        required = schema.get("required", []) if may_be_required else []
        return [argument(name, name in required) for name in schema.get("properties", [])]

    for path, methods in described["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            given = [
                argument(f"{one['in']} {one['name']}", one.get("required")) for one in operation.get("parameters", [])
            ]
            yield route, given + fields(operation.get("requestBody", {}), True)
            for status, response in operation["responses"].items():
                if status.startswith("2"):
                    yield f"{route} -> {status}", fields(response, False)


def words_in_guides():
    """Every name and flag in the code of the READMEs, the manual and the examples."""
    code = [file.read_text("utf-8") for file in ROOT.glob("examples/*.*") if file.suffix in (".py", ".ipynb")]
    for page in [*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")]:
        code += re.findall(r"(?s)```.*?```|`.*?`", page.read_text("utf-8"))
    return set(re.findall(r"--[\w-]+|\w+", " ".join(code)))


def promised(surface):
    shown = words_in_guides()

    def is_shown(argument):
        name = argument.rpartition(":")[2].rpartition(" ")[2].partition("=")[0]
        return name.endswith("!") or name in shown or name.startswith("*") or argument.endswith(":value")

    kept = {}
    for name, arguments in surface.items():
        parts = re.findall(r"\w+", name.partition(" -> ")[0].replace("python -m", ""))
        if name.startswith("workflows."):  # A guide may show `row.error`, and never name the class of `row`.
            parts = parts[-1:]
        if name not in NAMESAKES and all(part in shown or part.startswith("__") for part in parts):
            kept[name] = list(filter(is_shown, arguments))
    return kept


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TENON_HOME"] = home
        surface = dict([*exports(), *commands(), *routes()])
    if "--promised" in sys.argv:
        surface = promised(surface)
    print("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(surface[name])}" for name in sorted(surface)) + "\n}")
