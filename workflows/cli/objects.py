"""An argument that names something, as `NAME`, `FILE.json` or `FILE.py:object`, → the thing."""

import json
import sys
import traceback
from collections.abc import Mapping
from functools import reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from workflows.core.errors import SchemaError, UsageError, one_line


def load_object(argument: str, names: Mapping[str, str] | None = None, *, what: str = "object") -> Any:
    """The object at `FILE.py:object`, or the one that `names` gives as `package.module:object`."""
    if names and argument in names:
        module_name, _, name = names[argument].partition(":")
        return getattr(import_module(module_name), name)
    file, _, name = (argument, "", "") if argument.endswith(".py") else argument.rpartition(":")
    if not file.endswith(".py"):
        choices = f"one of {', '.join(names)}, or " if names else ""
        raise UsageError(f'There is no {what} "{argument}". Give {choices}FILE.py:name.')
    module = _import_file(Path(file).expanduser())
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        own = [key for key, value in vars(module).items() if key[0] != "_" and not _is_imported(value, module)]
        problem = f'has no "{name}"' if name else f"is a file: name the {what} in it, as {file}:name"
        raise UsageError(f"{file} {problem} (it has: {', '.join(own[:20]) or 'nothing'}).") from None


def load_schema(argument: str) -> Any:
    """The schema that `--schema` names, already checked."""
    from workflows.shape.kinds import ready_made, shape_of

    by_name = {name.lower(): model for name, model in ready_made().items()}
    if argument.lower() in by_name:
        return by_name[argument.lower()]
    if argument.lstrip().startswith("{"):
        return shape_of(argument).json_schema
    if argument.endswith(".py") or argument.rpartition(":")[0].endswith(".py"):
        schema = load_object(argument, what="schema")
    elif argument.lower().endswith(".json") or _is_readable_path(argument):
        schema = _read_schema(Path(argument).expanduser())
    else:
        raise SchemaError(
            f'There is no schema "{argument}". Give one of {", ".join(ready_made())}, FILE.json or FILE.py:Class; '
            "for a list of fields, use --fields."
        )
    try:
        shape_of(schema)
    except SchemaError as error:
        raise SchemaError(f"{argument}: {error}") from None
    return schema


def _is_readable_path(argument: str) -> bool:
    try:
        return Path(argument).exists() and not Path(argument).is_dir()
    except OSError:
        return False


def _read_schema(file: Path) -> dict[str, Any]:
    from workflows.documents.encoding import decode

    try:
        schema = json.loads(decode(file.read_bytes(), str(file)))
    except OSError as error:
        raise SchemaError(f"Cannot read the schema {file}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise SchemaError(f"The schema {file} is not JSON: {one_line(error)}") from None
    if not isinstance(schema, dict):
        raise SchemaError(f"{file} must hold a JSON Schema, which is a JSON object.")
    return schema


def _is_imported(value: Any, module: ModuleType) -> bool:
    if isinstance(value, ModuleType):
        return True
    return callable(value) and getattr(value, "__module__", module.__name__) != module.__name__


def _import_file(file: Path) -> ModuleType:
    """Run the file once a process, with its neighbours importable."""
    if not file.is_file():
        raise UsageError(f"There is no file {file}.")
    path = file.resolve()
    # Not under its own name: a user's json.py or schemas.py must not replace the real one.
    name = f"<{path.with_suffix('')}>".replace(".", "_")
    if name in sys.modules:
        return sys.modules[name]
    spec = spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[name]
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f"{file}, line {lines[-1]}" if lines else str(file)
        raise UsageError(f"Cannot load {where}: {type(error).__name__}: {one_line(error)}") from error
    return module
