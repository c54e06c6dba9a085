"""A conversation in the terminal. The assistant's words go to stdout; calls and questions go to stderr."""

import json
import sys
from dataclasses import dataclass
from typing import Any

from workflows.agent.events import (
    ApprovalRequiredEvent,
    ApprovalResponseEvent,
    TextEvent,
    TextWithdrawnEvent,
    ToolCallEvent,
    ToolResultEvent,
)
from workflows.agent.turn import Turn, describe, printable
from workflows.agent.user import User
from workflows.agent.workflow import GuardedAgent
from workflows.core.pointer import to_json
from workflows.core.sync import run_sync
from workflows.runs.errors import ApprovalError

_SHOWN_CHARACTERS = 200


@dataclass
class Terminal:
    agent: GuardedAgent
    user: User
    conversation: str | None
    _mid_line: bool = False

    def say(self, message: str) -> Turn:
        """One turn, with every approval that this user can give."""
        return self._finish(run_sync(self._show(message=message, conversation=self.conversation)))

    def resume(self, turn: str) -> Turn:
        return self._finish(run_sync(self._show(resume=turn)))

    def answer_all(self) -> None:
        """Go through what waits for this user, whoever asked."""
        requests = run_sync(self.agent.pending(self.user))
        if not requests:
            self._note("Nothing waits for your approval.")
        for request in requests:
            self._note(f"Asked by {request.user}, in turn {request.turn}:")
            self._answer(request)

    def ask(self, prompt: str) -> str | None:
        """A line from the person, or None when there are no more."""
        print(prompt, end="", file=sys.stderr, flush=True)
        try:
            line = input().strip()
        except EOFError:
            line = None
        if line is None or not sys.stdin.isatty():
            print(file=sys.stderr)
        return line

    def _finish(self, turn: Turn) -> Turn:
        """A call that repeats an earlier turn's request brings that request up again."""
        while ids := {call.approval_id for call in turn.calls if call.is_open or call.cause == "already_requested"}:
            mine = [request for request in run_sync(self.agent.pending(self.user)) if request.approval_id in ids]
            answered = [request for request in mine if self._answer(request)]
            if not answered:
                if turn.waiting:
                    self._note(f"Paused. An approver answers with --approvals; then go on with --resume={turn.id}")
                break
            for id in sorted({request.turn for request in answered}, key=turn.id.__eq__):
                resumed = run_sync(self._show(resume=id))
            turn = turn if turn.waiting and resumed.id != turn.id else resumed
        return turn

    def _answer(self, request: ApprovalRequiredEvent) -> bool:
        while (response := self._response(request)) is not None:
            try:
                run_sync(self.agent.respond(response))
            except ApprovalError as error:
                self._note(str(error))
                if response.edits:
                    continue
            return True
        return False

    def _response(self, request: ApprovalRequiredEvent) -> ApprovalResponseEvent | None:
        while (line := self.ask(f"{request.prefix}[y]es, [n]o, [e]dit, [l]ater: ")) is not None:
            match line.lower():
                case "y" | "yes" | "是" | "同意":
                    return request.approve(self.user)
                case "n" | "no" | "否" | "拒绝":
                    return request.refuse(self.user)
                case "l" | "later":
                    return None
                case "e" | "edit":
                    edits = self._edits(request.arguments)
                    edited = describe(request.name, request.arguments | edits)
                    if (self.ask(f"Approve {edited}? [y]es, [n]o: ") or "").lower() in ("y", "yes", "是", "同意"):
                        return request.edit(self.user, edits)
        return None

    def _edits(self, arguments: dict[str, Any]) -> dict[str, Any]:
        edits = {}
        for name, value in arguments.items():
            if typed := self.ask(printable(f"  {name} [{to_json(value)}]: ")):
                try:
                    edits[name] = typed if isinstance(value, str) else json.loads(typed)
                except ValueError:
                    edits[name] = typed
        return edits

    async def _show(self, **start: Any) -> Turn:
        handler = self.agent.run(user=self.user, wait=False, **start)
        try:
            async for event in handler.stream_events():
                if isinstance(event, TextEvent):
                    delta = event.delta if self._mid_line else event.delta.lstrip("\n")
                    print(printable(delta, "\n\t"), end="", flush=True)
                    self._mid_line = self._mid_line or bool(delta)
                elif isinstance(event, TextWithdrawnEvent):
                    print(" [withdrawn]", flush=True)
                    self._mid_line = False
                elif isinstance(event, ToolCallEvent) and event.call.status != "waiting":
                    self._note(f"  → {event.call}")
                elif isinstance(event, ToolResultEvent):
                    call = event.call
                    outcome = to_json(call.result) if call.status == "done" else call.reason
                    self._note(f"  ← {call.name} {call.status}{outcome and ': '}{outcome[:_SHOWN_CHARACTERS]}")
            return await handler
        finally:
            self._end_line()
            if not handler.is_done():
                await handler.cancel_run()

    def _note(self, line: str) -> None:
        self._end_line()
        print(printable(line), file=sys.stderr, flush=True)

    def _end_line(self) -> None:
        if self._mid_line:
            print(flush=True)
        self._mid_line = False
