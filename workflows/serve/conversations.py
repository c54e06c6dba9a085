"""A stored conversation as the API gives it: its turns, or one line for a list."""

from collections.abc import Iterator
from itertools import islice

from workflows.agent.conversation.memory import FORMAT_VERSION
from workflows.agent.ending import status_of
from workflows.agent.state import Exchange, TurnEnding, TurnState, values_in
from workflows.agent.user import ANONYMOUS, User
from workflows.runs.store import Store
from workflows.serve.http.bodies import ApprovalResponse, ConversationResponse, ExchangeResponse, ToolCallResponse

_TITLE_CHARACTERS = 80
_URGENCY = {"waiting": 3, "unknown": 2, "done": 0}  # Any other status means that the call was not done.


def exchanges_in(payload: list[object] | None) -> list[Exchange]:
    """In the order in which they began. The store puts a turn that was resumed last."""
    return sorted(map(Exchange.model_validate, payload or []), key=lambda turn: turn.started_at or 0)


def exchange_response(turn: Exchange, approvals: list[ApprovalResponse]) -> ExchangeResponse:
    ending = ending_of(turn)
    return ExchangeResponse(
        id=turn.id,
        message=turn.message,
        answer=turn.answer,
        reply=turn.answer.removesuffix(ending.report).rstrip(),
        status=ending.status,
        reason=ending.reason,
        calls=[ToolCallResponse(**call.model_dump()) for call in turn.calls],
        approvals=approvals,
        started_at=turn.started_at,
        run_id=turn.run_id or turn.id,
    )


def ending_of(turn: Exchange) -> TurnEnding:
    """A turn that was stored without its ending is judged by its calls."""
    if turn.ending is not None:
        return turn.ending
    status, reason = status_of(TurnState(**dict(turn), user=ANONYMOUS, language="en"), "answered")
    return TurnEnding(status=status, reason=reason)


def summaries(store: Store, user: User, search: str, limit: int) -> list[ConversationResponse]:
    words = search.casefold().split()

    def matching() -> Iterator[ConversationResponse]:
        for id, saved_at, payload in store.conversations.latest(user=user.id, version=FORMAT_VERSION):
            turns = exchanges_in(payload)
            said = "\n".join(text for turn in turns for text in _texts(turn)).casefold() if words else ""
            if turns and all(word in said for word in words):
                yield _summary(id, saved_at, turns)

    return list(islice(matching(), limit))


def _texts(turn: Exchange) -> list[str]:
    return [turn.message, turn.answer, *values_in([[call.arguments, call.reason] for call in turn.calls])]


def _summary(id: str, saved_at: float, turns: list[Exchange]) -> ConversationResponse:
    """The call that needed approval and most needs the user's eye or, without one, how the last turn ended."""
    calls = [call for turn in turns for call in turn.calls if call.approval_id and call.cause != "already_requested"]
    done_later: set[str] = set()
    standing = []
    for one in reversed(calls):
        if str(one) not in done_later or one.status in ("waiting", "unknown"):
            standing.append(one)
        if one.status == "done":
            done_later.add(str(one))
    call = max(standing, key=lambda one: _URGENCY.get(one.status, 1), default=None)
    ending = ending_of(turns[-1])
    return ConversationResponse(
        id=id,
        title=" ".join(turns[0].message[: 2 * _TITLE_CHARACTERS].split())[:_TITLE_CHARACTERS],
        turns=len(turns),
        updated_at=saved_at,
        tool=call.name if call else None,
        status=call.status if call else "stopped" if ending.reason == "hung_up" else ending.status,
    )
