"""A class's recorded name → today's class. A record never causes an import of anything but Tenon itself."""

import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any, get_args

from pydantic import BaseModel

from workflows import Workflow
from workflows.context.state_store import infer_state_type
from workflows.core.errors import UsageError


def name_of(kind: type) -> str:
    if issubclass(kind, BaseModel):
        kind = kind.__pydantic_generic_metadata__["origin"] or kind
    return f"{kind.__module__}.{kind.__qualname__}"


class KnownClasses:
    """The workflow's own classes come first, by their bare names: its file may have been moved or run again."""

    def __init__(self, workflow: Workflow | None) -> None:
        self._workflow = workflow
        self._own: list[type] | None = None
        self._found: dict[str, type] = {}

    def find(self, name: str) -> type:
        if name not in self._found:
            self._found[name] = self._search(name)
        return self._found[name]

    def _search(self, name: str) -> type:
        if self._own is None:
            self._own = _classes_of(self._workflow) if self._workflow else []
        bare = name.rpartition(".")[2]
        namesakes = [kind for kind in self._own if kind.__name__ == bare]
        found = next((kind for kind in namesakes if name_of(kind) == name), None)
        if found is None and name.startswith("workflows."):
            found = _imported(name)
        found = found or next(iter(namesakes), None) or _imported(name) or _latest_model(name)
        if found is None:
            raise UsageError(f"The record holds a {bare}, but today's code has no class of that name.")
        return found


def _classes_of(workflow: Workflow) -> list[type]:
    """Its events, its state, the classes of their fields, and the classes in the files that define it."""
    pending: list[Any] = [*workflow.events, infer_state_type(workflow)]
    for config in workflow._step_configs().values():
        pending.extend(config.accepted_events)
    for base in type(workflow).__mro__:
        if module := sys.modules.get(base.__module__):
            pending.extend(value for value in vars(module).values() if isinstance(value, type))
    found: dict[type, None] = {}
    for annotation in pending:
        pending.extend(get_args(annotation))
        if isinstance(annotation, type) and annotation not in found:
            found[annotation] = None
            fields = getattr(annotation, "__pydantic_fields__", {})
            pending.extend(field.annotation for field in fields.values())
    return list(found)


def _imported(name: str) -> type | None:
    module_name, _, bare = name.rpartition(".")
    if module_name.startswith("workflows.") and module_name not in sys.modules and "__main__" not in module_name:
        try:
            if find_spec(module_name):
                import_module(module_name)
        except ImportError:
            return None
    path = [bare]
    while module_name and module_name not in sys.modules:
        module_name, _, outer = module_name.rpartition(".")
        path.insert(0, outer)
    found: Any = sys.modules.get(module_name)
    for attribute in path:
        found = getattr(found, attribute, None)
    return found if isinstance(found, type) else None


def _latest_model(name: str) -> type | None:
    """A model that was defined inside a function is in no module. The library names it without the function."""
    found = None
    for kind in _subclasses(BaseModel):
        if name in (f"{kind.__module__}.{kind.__qualname__}", f"{kind.__module__}.{kind.__name__}"):
            found = kind
    return found


def _subclasses(base: type) -> Iterator[type]:
    kinds: list[type] = base.__subclasses__()
    for kind in kinds:
        yield kind
        yield from _subclasses(kind)
