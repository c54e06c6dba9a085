"""A turn's state as the messages that the model sees, fitted to a token budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workflows.agent.state import Exchange, Round, TurnState
from workflows.agent.turn import Action
from workflows.core.errors import ReplyError
from workflows.core.pointer import to_json
from workflows.core.prompts import Language, Prompts
from workflows.llm.backend import Message, ModelInfo, ToolCall
from workflows.parse.tool_reply import read_arguments

RESULT_TOKENS = 2000
_LEAST_RESULT_TOKENS = 60
_TOKENS_AROUND_A_MESSAGE = 24


@dataclass(frozen=True)
class Transcript:
    prompts: Prompts
    language: Language
    model: ModelInfo

    def fitted(self, state: TurnState, budget: int) -> list[Message]:
        """What goes, goes whole: a call is never parted from its result.

        Old turns go first; then this turn's results are cut shorter; then its first rounds go.
        """
        limit = max(min(RESULT_TOKENS, budget // 3), _LEAST_RESULT_TOKENS)
        current = Exchange(id=state.id, message=state.message, rounds=state.rounds)
        while self.cost(messages := list(self._messages(current, limit))) > budget:
            if limit > _LEAST_RESULT_TOKENS:
                limit = max(limit // 2, _LEAST_RESULT_TOKENS)
            elif len(current.rounds) > 1:
                current.rounds = current.rounds[1:]
            else:
                break
        left = budget - self.cost(messages)
        for exchange in reversed(state.history):
            earlier = list(self._messages(exchange, limit))
            if (left := left - self.cost(earlier)) < 0:
                break
            messages = earlier + messages
        return messages

    def cost(self, messages: Sequence[Message]) -> int:
        texts = [message.content for message in messages]
        texts += [call.name + to_json(call.arguments) for message in messages for call in message.calls]
        return sum(self.model.count(text) + _TOKENS_AROUND_A_MESSAGE for text in texts)

    def _messages(self, exchange: Exchange, limit: int) -> Iterator[Message]:
        yield Message(role="user", content=exchange.message)
        for one in exchange.rounds:
            yield from self._round(one, limit)
        if exchange.answer:
            yield Message(role="assistant", content=exchange.answer)

    def _round(self, one: Round, limit: int) -> Iterator[Message]:
        asked = [call for call in one.calls if call.fallback_for is None]
        calls = [ToolCall(id=call.id, name=call.name, arguments=_as_object(call.asked)) for call in asked]
        yield Message(role="assistant", content=one.text or ("" if calls else "…"), calls=calls)
        for call in asked:
            yield Message(role="tool", call_id=call.id, content=self._result(last_fallback(call, one.calls), limit))
        if one.fault is not None and not calls:
            correction = self.prompts.render("agent_retry", self.language, fault=one.fault, detail=one.detail)
            yield Message(role="user", content=correction.strip())

    def _result(self, call: Action, limit: int) -> str:
        if call.status != "done":
            return self.prompts.render("agent_verdict", self.language, call=call).strip()
        text = call.result if isinstance(call.result, str) else to_json(call.result)
        shown = text[: limit * 8]
        while (tokens := self.model.count(shown)) > limit:
            shown = shown[: len(shown) * limit // (tokens + 1)]
        total = call.cut_from or len(text)
        return self.prompts.render("agent_result", self.language, call=call, text=shown, total=total).strip()


def last_fallback(call: Action, calls: Sequence[Action]) -> Action:
    """The call whose outcome stands for `call`: its last fallback that was let through, or itself."""
    for other in calls:
        if other.fallback_for == call.id and other.status != "blocked":
            call = other
    return call


def _as_object(arguments: object) -> object:
    """Chat templates and servers want an earlier call's arguments as an object."""
    try:
        return read_arguments(arguments)
    except ReplyError:
        return {}
