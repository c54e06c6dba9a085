"""A chat completion request. A parameter that would have to be ignored is refused by name."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StrictBool, StrictFloat, StrictInt

from workflows.core.errors import ReplyError, SchemaError, UsageError
from workflows.core.pointer import to_json
from workflows.llm.backend import Message, ToolCall, ToolSpec
from workflows.llm.tool_choice import chosen_tools
from workflows.parse.tool_reply import read_arguments
from workflows.serve.http.errors import ApiError
from workflows.serve.http.schema_limits import MAX_TOOL_CHARACTERS, checked_shape
from workflows.shape.shape import Shape

MAX_MESSAGES = 2000
MAX_TOOLS = 128

_DEFAULT_ONLY: dict[str, tuple[Any, ...]] = {
    "n": (1,),
    "frequency_penalty": (0,),
    "presence_penalty": (0,),
    "logit_bias": ({},),
    "top_logprobs": (0,),
    "modalities": (["text"],),
    "service_tier": ("auto", "default"),
    "store": (False,),
    "verbosity": ("medium",),
}
"""Clients send these even when their user has not set them."""
_LABELS = {"user", "metadata", "safety_identifier", "prompt_cache_key"}
"""These never change a reply."""

StopText = Annotated[str, Field(min_length=1, max_length=1000)]


class ContentPartBody(BaseModel):
    type: str
    text: str = ""


class CalledFunctionBody(BaseModel):
    name: str
    arguments: str = ""


class PastCallBody(BaseModel):
    id: str
    function: CalledFunctionBody


class MessageBody(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[ContentPartBody] | None = None
    tool_calls: list[PastCallBody] | None = None
    tool_call_id: str | None = None

    def message(self, place: str) -> Message:
        parts = self.content if isinstance(self.content, list) else []
        if other := next((part.type for part in parts if part.type != "text"), None):
            raise refusal(f"{place}.content", f'The model reads only text, not "{other[:40]}".')
        try:
            calls = [
                ToolCall(id=call.id, name=call.function.name, arguments=read_arguments(call.function.arguments))
                for call in self.tool_calls or []
            ]
        except ReplyError as error:
            raise refusal(f"{place}.tool_calls", f"{error}.") from None
        return Message(
            role="system" if self.role == "developer" else self.role,
            content=self.content if isinstance(self.content, str) else "\n".join(part.text for part in parts),
            calls=calls,
            call_id=self.tool_call_id,
        )


class FunctionBody(BaseModel):
    name: str = Field(pattern=r"^[\w.-]{1,128}$")
    description: str | None = None
    parameters: dict[str, Any] | None = None


class FunctionToolBody(BaseModel):
    type: Literal["function"]
    function: FunctionBody


class JsonSchemaBody(BaseModel):
    description: str | None = None
    schema_: dict[str, Any] = Field(default={}, alias="schema")


class ResponseFormatBody(BaseModel, extra="forbid"):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchemaBody | None = None


class StreamOptionsBody(BaseModel):
    include_usage: StrictBool | None = None


class CompletionBody(BaseModel, extra="allow"):
    """OpenAI's request. Any other parameter is refused, unless it is null, has its default or is only a label."""

    model: str = Field(description='One from `/v1/models`, or "tenon".', examples=["tenon"])
    messages: list[MessageBody] = Field(min_length=1, max_length=MAX_MESSAGES)
    response_format: ResponseFormatBody | None = None
    tools: list[FunctionToolBody] | None = Field(default=None, max_length=MAX_TOOLS)
    tool_choice: Literal["auto", "none", "required"] | FunctionToolBody | None = None
    parallel_tool_calls: StrictBool | None = None
    temperature: StrictFloat | None = Field(default=None, ge=0, le=2)
    top_p: StrictFloat | None = Field(default=None, ge=0, le=1)
    top_k: StrictInt | None = Field(default=None, ge=0)
    seed: StrictInt | None = None
    max_tokens: StrictInt | None = Field(default=None, gt=0)
    max_completion_tokens: StrictInt | None = Field(default=None, gt=0)
    stop: StopText | Annotated[list[StopText], Field(max_length=4)] | None = None
    logprobs: StrictBool | None = None
    stream: StrictBool | None = None
    stream_options: StreamOptionsBody | None = None

    def check(self) -> None:
        """Raises ApiError for whatever cannot be honoured, before the request takes a slot."""
        for name, value in (self.model_extra or {}).items():
            if not (value is None or name in _LABELS or value in _DEFAULT_ONLY.get(name, ())):
                raise refusal(name[:80], "This server does not support it. Leave it out.")
        self.turns()
        shape, tools = self.shape(), self.allowed_tools()
        if self.stop and (shape or tools or self.logprobs):
            raise refusal("stop", "It cannot be used with response_format, tools or logprobs.")

    def turns(self) -> list[Message]:
        return [one.message(f"messages[{index}]") for index, one in enumerate(self.messages)]

    def shape(self) -> Shape[Any] | None:
        if (wanted := self.response_format) is None or wanted.type == "text":
            return None
        if wanted.type == "json_object":
            return checked_shape({"type": "object"})
        if (given := wanted.json_schema) is None:
            raise refusal("response_format", 'The type "json_schema" needs a json_schema.')
        described = {"description": given.description} if given.description else {}
        return _shape("response_format", described | given.schema_)

    def allowed_tools(self) -> list[ToolSpec]:
        """Those that `tool_choice` allows."""
        tools: dict[str, ToolSpec] = {}
        if (size := sum(len(to_json(tool.function.parameters)) for tool in self.tools or [])) > MAX_TOOL_CHARACTERS:
            raise refusal("tools", f"Their schemas have {size:,} characters; the limit is {MAX_TOOL_CHARACTERS:,}.")
        for index, function in enumerate(tool.function for tool in self.tools or []):
            if function.name in tools:
                raise refusal(f"tools[{index}]", f'Two tools have the name "{function.name}".')
            parameters = {"type": "object", "properties": {}, **(function.parameters or {})}
            _shape(f"tools[{index}].function.parameters", parameters)
            tools[function.name] = ToolSpec(
                name=function.name, description=function.description or "", parameters=parameters
            )
        if self.demands_a_call and not tools:
            raise refusal("tool_choice", "It demands a call, but there are no tools.")
        try:
            return chosen_tools(list(tools.values()), self.model_dump(include={"tool_choice"})["tool_choice"])
        except UsageError as error:
            raise ApiError(400, str(error), param="tool_choice") from None

    @property
    def demands_a_call(self) -> bool:
        return self.tool_choice not in (None, "auto", "none")

    @property
    def stops(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else self.stop or []


def refusal(param: str, why: str) -> ApiError:
    return ApiError(400, f"{param}: {why}", param=param)


def _shape(param: str, schema: dict[str, Any]) -> Shape[Any]:
    try:
        return checked_shape(schema)
    except SchemaError as error:
        raise refusal(param, str(error)) from None
