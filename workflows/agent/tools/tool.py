"""Tools: a function, and the rules under which an agent may call it."""

import copy
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypedDict, Unpack, get_args, overload

from workflows.agent.tools.signature import Signature, signature_of
from workflows.agent.user import User
from workflows.core import pointer
from workflows.core.errors import UsageError
from workflows.llm.backend import ToolSpec
from workflows.shape.outline import VERBATIM, subschemas, types_of
from workflows.shape.shape import Shape

Risk = Literal["read", "draft", "submit"]

CACHE_SECONDS = 3600.0
_FRACTION = re.compile(r"-?\d+\.\d+")
_NAME = re.compile(r"[\w.-]{1,128}")


class ToolOptions(TypedDict, total=False):
    name: str
    description: str
    risk: Risk
    roles: Sequence[str] | None
    approvers: Sequence[str] | None
    self_approval: bool
    allowed: Mapping[str, Iterable[Any]]
    verbatim: Sequence[str]
    timeout: float
    tries: int
    backoff: float
    idempotent: bool
    fallback: Any
    cache: bool | float


@dataclass(frozen=True, eq=False)
class Tool:
    """A function together with the rules under which an agent may call it. Make one with `tool`.

    If you call a Tool yourself, the function runs directly, with no guard.
    """

    function: Callable[..., Any] = field(repr=False)
    signature: Signature = field(repr=False)
    name: str
    description: str = field(default="", repr=False)
    risk: Risk = "submit"
    roles: Sequence[str] | None = None
    approvers: Sequence[str] | None = None
    allowed: Mapping[str, Sequence[Any]] = field(default_factory=dict, repr=False)
    verbatim: Sequence[str] = field(default=(), repr=False)
    timeout: float = field(default=5.0, repr=False)
    tries: int = field(default=3, repr=False)
    backoff: float = field(default=0.2, repr=False)
    idempotent: bool = field(default=False, repr=False)
    fallback: "Tool | None" = field(default=None, repr=False)
    cache: float = field(default=0.0, repr=False)
    self_approval: bool = field(default=True, repr=False)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @cached_property
    def _shape(self) -> Shape[Any]:
        schema: dict[str, Any] = {"type": "object", "properties": {}, **copy.deepcopy(self.signature.shape.json_schema)}
        for node in list(subschemas(schema)):
            node.pop("title", None)
        for name in self.verbatim:
            schema["properties"][name][VERBATIM] = True
        for name, values in self.allowed.items():
            node = schema["properties"][name]
            kinds = [types_of(branch) for branch in self.signature.shape.outline.branches(node)]
            if any("array" in kind for kind in kinds):
                node["items"] = {"enum": list(values)}
            else:
                node["enum"] = [*values, None] if any("null" in kind for kind in kinds) else list(values)
        return Shape(schema)


def shown_shape(tool: Tool) -> Shape[Any]:
    """The arguments' schema, with `allowed` and `verbatim` written in."""
    return tool._shape


def permits(tool: Tool, user: User) -> bool:
    """Whether this user has a role that may use the tool."""
    return tool.roles is None or not set(tool.roles).isdisjoint(user.roles)


def spec_of(tool: Tool) -> ToolSpec:
    """The name, description and parameters that the model sees. A quoted number or date is a string."""
    return ToolSpec(name=tool.name, description=tool.description, parameters=shown_shape(tool).reply_schema)


def canonical_arguments(tool: Tool, arguments: Any) -> Any:
    """Return validated arguments in the form in which calls are compared, where 12.50 is the same as 12.5."""
    arguments = copy.deepcopy(arguments)
    for place, leaf in list(pointer.leaves(arguments)):
        if isinstance(leaf, str) and _FRACTION.fullmatch(leaf):
            branches = shown_shape(tool).outline.at(place)
            if any("number" in types_of(one) or one.get("format") == "decimal" for one in branches):
                arguments = pointer.put(arguments, place, leaf.rstrip("0").rstrip("."))
    return arguments


@overload
def tool(target: Any, /, **options: Unpack[ToolOptions]) -> Tool: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Any], Tool]: ...
def tool(target: Any = None, /, **options: Unpack[ToolOptions]) -> Tool | Callable[[Any], Tool]:
    """Make a typed function, a LlamaIndex tool or another Tool into a Tool. One with no `risk` needs approval."""
    if unknown := options.keys() - ToolOptions.__annotations__.keys():
        raise UsageError(f"A tool has no option {min(unknown)}. It has: {', '.join(ToolOptions.__annotations__)}.")
    if target is None:
        return lambda target: tool(target, **options)
    changes: dict[str, Any] = dict(options)
    for key in ("roles", "approvers", "verbatim"):
        if changes.get(key) is not None:
            changes[key] = _listed(changes[key])
    if "allowed" in changes:
        changes["allowed"] = {name: _listed(values) for name, values in changes["allowed"].items()}
    if changes.get("fallback") is not None:
        changes["fallback"] = tool(changes["fallback"])
    if changes.get("cache") is True:
        changes["cache"] = CACHE_SECONDS
    made = _bare(target, options.get("name"))
    made = replace(made, **changes) if changes else made
    if problem := _problem(made):
        raise UsageError(f"The tool {made.name} {problem}.")
    return made


def _listed(values: Any) -> tuple[Any, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


def _bare(target: Any, name: str | None) -> Tool:
    if isinstance(target, Tool):
        return target
    library = sys.modules.get("llama_index.core.tools.types")
    if library is not None and isinstance(target, library.BaseTool):
        from workflows.agent.tools.llamaindex import unwrap

        return Tool(*unwrap(target))
    if not callable(target) or isinstance(target, type):
        raise UsageError(f"A tool is a function or a LlamaIndex tool, not {target!r}.")
    inner = getattr(target, "func", target)
    name = name or str(getattr(inner, "__name__", type(inner).__name__))
    return Tool(target, signature_of(target, name), name, inspect.getdoc(inner) or "")


def _problem(made: Tool) -> str | None:
    parameters = made.signature.shape.json_schema.get("properties", {})
    strange = [name for name in (*made.allowed, *made.verbatim) if name not in parameters]
    problems = {
        "needs a name= of letters, digits, _, . and -": not _NAME.fullmatch(made.name),
        f"has the risk {made.risk!r}; it can be read, draft or submit": made.risk not in get_args(Risk),
        f"has no argument {', '.join(strange)} (it has: {', '.join(parameters)})": bool(strange),
        "has an empty list of allowed values": not all(made.allowed.values()),
        "has an empty list of approvers; leave it out to let the caller confirm": made.approvers == (),
        "names approvers, so its risk must be submit": bool(made.approvers) and made.risk != "submit",
        "has self_approval=False, so it needs approvers": not (made.self_approval or made.approvers),
        "can be cached only if its risk is read": bool(made.cache) and made.risk != "read",
        "needs a timeout above 0 and at least 1 try": not (made.timeout and made.timeout > 0 and made.tries >= 1),
    }
    return next((problem for problem, found in problems.items() if found), None)


class Toolbox:
    """An agent's tools by name. Fallbacks and `unlisted` tools are among them, but are not the model's to call."""

    def __init__(self, tools: Iterable[Any], unlisted: Iterable[Tool] = ()) -> None:
        self.listed = [tool(one) for one in tools]
        self.first_choices = [*self.listed, *unlisted]
        """Every tool that is not only a fallback."""
        self.named: dict[str, Tool] = {}
        for first in self.first_choices:
            one: Tool | None = first
            while one is not None:
                if self.named.setdefault(one.name, one) is not one:
                    raise UsageError(f"Two tools are named {one.name}. Rename one with tool(..., name=).")
                one = one.fallback

    def permitted(self, user: User) -> list[Tool]:
        return [one for one in self.listed if permits(one, user)]
