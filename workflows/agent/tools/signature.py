"""A function's signature as a tool: the arguments that a model gives, those that are injected, and the result."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import NoneType, UnionType
from typing import Annotated, Any, NewType, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from workflows.agent.tools.errors import BadResultError
from workflows.agent.user import User
from workflows.core.errors import UsageError, one_line
from workflows.shape.kinds import shape_of
from workflows.shape.shape import Shape

IdempotencyKey = NewType("IdempotencyKey", str)
"""A parameter of this type gets a key that is the same whenever, and in whichever process, this one call is tried."""


@dataclass(frozen=True)
class Signature:
    shape: Shape[Any]
    injected: Mapping[str, Any] = field(default_factory=dict)
    """A parameter's name → User or IdempotencyKey."""
    returns: TypeAdapter[Any] | None = None
    keyword_of: Mapping[str, str] = field(default_factory=dict)
    """A field of the shape's model → the parameter that it stands for, where they differ."""

    def keywords(self, arguments: dict[str, Any], user: User, key: str) -> dict[str, Any]:
        value = self.shape.validate(arguments)
        given = {self.keyword_of.get(name, name): item for name, item in dict(value).items()}
        supplied = {User: user.model_copy(deep=True), IdempotencyKey: key}
        return given | {name: supplied[kind] for name, kind in self.injected.items()}

    def plain_arguments(self, value: Any) -> dict[str, Any]:
        """Validated arguments as the tool will get them, less defaults that are made anew each time."""
        if not isinstance(value, BaseModel):
            return dict(value)
        made = {name for name, info in type(value).model_fields.items() if info.default_factory is not None}
        return value.model_dump(mode="json", by_alias=True, exclude=made - value.model_fields_set, warnings=False)

    def plain_result(self, result: Any) -> Any:
        try:
            if self.returns is not None:
                result = self.returns.validate_python(result)
            return to_jsonable_python(result, fallback=str, bytes_mode="base64", inf_nan_mode="strings")
        except ValidationError as error:
            first = error.errors()[0]
            raise BadResultError(f"{'.'.join(map(str, first['loc'])) or 'the result'}: {first['msg']}") from None
        except ValueError as error:
            raise BadResultError(one_line(error)) from None


def signature_of(function: Callable[..., Any], name: str) -> Signature:
    hints = _hints(function, name)
    bound = function.keywords if isinstance(function, partial) else {}
    parameters = {}
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise UsageError(f"The tool {name} has the parameter {parameter}; a tool's parameters must go by name.")
        if parameter.name == "user" and "user" not in hints:
            raise UsageError(f"The tool {name} has an untyped `user`, which the model could set. Write `user: User`.")
        if parameter.name not in bound:
            default = ... if parameter.default is parameter.empty else parameter.default
            parameters[parameter.name] = (hints.get(parameter.name, Any), default)
    return signature_from(name, parameters, returns_of(function, name))


def model_signature(model: type[BaseModel], name: str, returns: TypeAdapter[Any] | None) -> Signature:
    """The signature of a tool that describes its arguments with a Pydantic model."""
    if any(_injected(info.annotation) for info in model.model_fields.values()):
        return signature_from(name, {key: (info.annotation, info) for key, info in model.model_fields.items()}, returns)
    _refuse_nested_user(model, name)
    return Signature(shape_of(model), returns=returns)


def returns_of(function: Callable[..., Any], name: str) -> TypeAdapter[Any] | None:
    hints = _hints(function, name)
    if "return" not in hints:
        return None
    try:
        return TypeAdapter(hints["return"])
    except PydanticUserError:
        return TypeAdapter(hints["return"], config=ConfigDict(arbitrary_types_allowed=True))


def _hints(function: Any, name: str) -> dict[str, Any]:
    while isinstance(function, partial):
        function = function.func
    try:
        return get_type_hints(function if inspect.isroutine(function) else function.__call__, include_extras=True)
    except NameError as error:
        raise UsageError(f"The tool {name} has a type that cannot be found from its module: {error}.") from None


def signature_from(
    name: str, parameters: Mapping[str, tuple[Any, Any]], returns: TypeAdapter[Any] | None = None
) -> Signature:
    """`parameters` gives each one's type and default, as Pydantic's `create_model` takes them."""
    injected = {key: kind for key, (hint, _) in parameters.items() if (kind := _injected(hint))}
    # Fields are numbered, because a parameter may have a name that Pydantic reserves, such as `schema` or `_id`.
    keyword_of = {f"field_{index}": key for index, key in enumerate(parameters) if key not in injected}
    fields: dict[str, Any] = {}
    for numbered, key in keyword_of.items():
        hint, default = parameters[key]
        _refuse_nested_user(hint, name)
        if isinstance(default, FieldInfo):
            fields[numbered] = Annotated[hint, default, Field(alias=key)]
        else:
            fields[numbered] = (Annotated[hint, Field(alias=key)], default)
    try:
        model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
    except PydanticUserError as error:
        reason = one_line(error).partition(". ")[0]
        raise UsageError(f"The tool {name} takes something that a model cannot write as JSON: {reason}.") from None
    return Signature(shape_of(model), injected, returns, keyword_of)


def _injected(hint: Any) -> Any:
    if get_origin(hint) is Annotated:
        return _injected(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        options = [option for option in get_args(hint) if option is not NoneType]
        return _injected(options[0]) if len(options) == 1 else None
    return hint if hint is User or hint is IdempotencyKey else None


def _refuse_nested_user(hint: Any, name: str) -> None:
    if any(issubclass(model, User) for model in _models_in(hint, set())):
        raise UsageError(f"The tool {name} has a User that the model could set. Give it a parameter `user: User`.")


def _models_in(hint: Any, seen: set[type]) -> Iterator[type[BaseModel]]:
    inner = get_args(hint)
    if not inner and isinstance(hint, type) and issubclass(hint, BaseModel) and hint not in seen:
        seen.add(hint)
        yield hint
        inner = tuple(info.annotation for info in hint.model_fields.values())
    for part in inner:
        yield from _models_in(part, seen)
