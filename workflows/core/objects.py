"""A name, or `FILE.py:object`, → the object."""

import sys
import traceback
from collections.abc import Mapping
from functools import reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from workflows.core.errors import UsageError, one_line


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
