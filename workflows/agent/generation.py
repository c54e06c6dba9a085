"""The agent's requests to the model, and what is made of each reply."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from workflows.agent.conversation.transcript import Transcript
from workflows.agent.guards.claims import Facts
from workflows.agent.guards.general_facts import is_general_question
from workflows.agent.state import Round, TurnState, values_in
from workflows.agent.streaming import TextStream
from workflows.agent.tools.tool import Toolbox, shown_shape, spec_of
from workflows.agent.turn import Action
from workflows.core.errors import ReplyError, one_line
from workflows.core.pointer import to_json
from workflows.core.prompts import Language, Prompts
from workflows.events import Event
from workflows.llm.backend import Backend, Message, ModelInfo, Reply, Request, ToolSpec, complete
from workflows.llm.generation import RejectedReply, generate_with_retries
from workflows.parse.reply import read_reply
from workflows.parse.tool_reply import read_arguments, read_calls
from workflows.runs.notes import note_fault
from workflows.shape.description import describe
from workflows.shape.shape import Shape

Instructions = str | Callable[[Language], str] | None
"""A text, or a function from the turn's language to one."""

MAX_CALLS = 16
OUTPUT_ATTEMPTS = 3
_TOKENS_FOR_THE_TEMPLATE = 200
_SOURCE_CHARACTERS = 40_000


@dataclass(frozen=True)
class ReplyGenerator:
    toolbox: Toolbox
    prompts: Prompts
    instructions: Instructions
    history_tokens: int | None
    max_tokens: int | None

    async def reply(self, backend: Backend, state: TurnState, emit: Callable[[Event], None]) -> Round:
        """The model's next reply. Its words are streamed as far as they can be trusted."""
        model, facts = await backend.info(), self._facts(state)
        stream = TextStream(facts, emit)
        try:
            reply = await complete(backend, self._request(model, state, self._offered(state), []), stream.feed)
        except Exception:
            stream.finish("")
            raise
        state.model = reply.model
        parsed = _parse(reply, state)
        if parsed.fault is not None:
            note_fault(parsed.fault, parsed.detail)
        elif claim := facts.false_claim(parsed.text):
            note_fault("false_claim", claim)
            parsed.text, parsed.fault = ("", None) if parsed.calls else (parsed.text, "false_claim")
        stream.finish("" if parsed.fault else parsed.text)
        return parsed

    async def output(self, backend: Backend, state: TurnState, shape: Shape[Any]) -> Round:
        """Set `state.value` to the typed answer, as plain data. The round has a fault if there is none."""
        model, result = await backend.info(), Round()
        question = self.prompts.render("agent_output", state.language, schema=describe(shape), message=state.message)

        def request_for(rejected: list[RejectedReply]) -> Request:
            asked = [Message(role="user", content=question)]
            for text, error in rejected:
                retry = self.prompts.render("agent_retry", state.language, fault="invalid", detail=one_line(error, 600))
                asked += [Message(role="assistant", content=text[:2000]), Message(role="user", content=retry)]
            return self._request(model, state, [], asked, shape)

        def parse(reply: Reply) -> Any:
            return read_reply(reply.text, shape, state.source(), None)[0].data

        def count(reply: Reply, error: ReplyError | None) -> None:
            result.usage += reply.usage
            if error is not None:
                note_fault("invalid_output", one_line(error, 600))

        try:
            state.value = await generate_with_retries(backend, request_for, parse, OUTPUT_ATTEMPTS, count)
        except ReplyError as error:
            result.fault, result.detail = "invalid", one_line(error, 600)
        return result

    def instructions_in(self, language: Language) -> str:
        if callable(self.instructions):
            return self.instructions(language)
        return self.instructions or ""

    def _offered(self, state: TurnState) -> list[ToolSpec]:
        """A greedy model that is told not to repeat a call tends to repeat it, so that tool is hidden for a step."""
        last = state.rounds[-1].calls if state.rounds else []
        repeated = {call.name for call in last if call.cause in ("repeat", "repeat_failed")}
        return [spec_of(tool) for tool in self.toolbox.permitted(state.user) if tool.name not in repeated]

    def _request(
        self, model: ModelInfo, state: TurnState, tools: list[ToolSpec], after: list[Message], shape: Any = None
    ) -> Request:
        transcript = Transcript(self.prompts, state.language, model)
        own = self.instructions_in(state.language)
        converts = any(
            spec_of(tool).parameters != shown_shape(tool).json_schema for tool in self.toolbox.permitted(state.user)
        )
        system = self.prompts.render("agent", state.language, instructions=own, has_quoted_values=converts)
        around = [Message(role="system", content=system.strip()), *after]
        reserved = transcript.cost(around) + model.count(to_json([tool.as_openai() for tool in tools]))
        reserved += (self.max_tokens or min(model.max_tokens, model.window // 4)) + _TOKENS_FOR_THE_TEMPLATE
        budget = min(model.window - reserved, self.history_tokens or model.window)
        limit = {"max_tokens": self.max_tokens} if self.max_tokens else {}
        return Request(
            messages=[around[0], *transcript.fitted(state, budget), *around[1:]],
            tools=tools,
            shape=shape,
            source=_recent(state),
            context={"on": state.on},
            sampling=model.sampling.model_copy(update=limit),
        )

    def _facts(self, state: TurnState) -> Facts:
        def submitted(calls: list[Action]) -> list[str]:
            names = [call.name for call in calls if call.risk == "submit" and call.status == "done"]
            return [f"{name} {getattr(self.toolbox.named.get(name), 'description', '')}" for name in names]

        reads = [call for call in state.conversation_calls if call.risk == "read" and call.status == "done"]
        return Facts(
            submitted=submitted(state.calls),
            submitted_earlier=submitted([call for exchange in state.history for call in exchange.calls]),
            read="\n".join(text for call in reads for text in values_in(call.result)),
            refused=any(call.risk == "submit" and call.status != "done" for call in state.calls),
            is_general_question=is_general_question(state.message)
            and not any(call.risk == "submit" for call in state.conversation_calls),
        )


def _recent(state: TurnState) -> str:
    """What the grammar lets a verbatim argument span: the message, and the latest of all else that was said."""
    source = state.source().text
    return source if len(source) <= _SOURCE_CHARACTERS else f"{state.message}\n{source[-_SOURCE_CHARACTERS:]}"


def _parse(reply: Reply, state: TurnState) -> Round:
    def unusable(fault: str, detail: str = "") -> Round:
        return Round(text=reply.text[:300], fault=fault, detail=detail, usage=reply.usage)

    if reply.finish != "stop":
        return unusable("cut")
    try:
        read = read_calls(reply.text)
    except ReplyError as error:
        return unusable("invalid", one_line(error)) if reply.text.strip() else unusable("empty")
    if "<tool_response" in read.text:
        return unusable("forged")
    asked = [(call.name, _decoded(call.arguments)) for call in reply.calls or read.calls]
    if len(asked) > MAX_CALLS:
        return unusable("too_many", str(MAX_CALLS))
    if not asked and not read.text:
        return unusable("empty")
    calls = [
        Action(id=state.next_id(offset), name=name[:128], arguments=arguments, asked=arguments)
        for offset, (name, arguments) in enumerate(asked)
    ]
    return Round(text=read.text, calls=calls, usage=reply.usage)


def _decoded(arguments: Any) -> Any:
    """A model server sends a call's arguments as a JSON string. The guards block one that cannot be read."""
    try:
        return read_arguments(arguments)
    except ReplyError:
        return arguments
