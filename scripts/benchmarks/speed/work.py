"""What every contender is given. No text stands twice in a run."""

import json
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Task:
    text: str
    schema: dict[str, Any]
    expected: Any
    messages: list[dict[str, str]]
    """The peers' prompt."""
    is_turn: bool = False


Rounds = list[list[Task]]
"""A round's tasks may run together; rounds follow one another."""


def extraction(text: str, schema: dict[str, Any], expected: Any) -> Task:
    shown = json.dumps(plain(schema), ensure_ascii=False)
    system = f"Extract data from the user's text. Answer with JSON only, which fits this JSON Schema:\n{shown}"
    return Task(text, schema, expected, [{"role": "system", "content": system}, {"role": "user", "content": text}])


def plain(schema: Any) -> Any:
    """Without the keywords that mean nothing to a peer."""
    if isinstance(schema, dict):
        return {key: plain(item) for key, item in schema.items() if key not in ("x-verbatim", "$schema")}
    return schema


def labelled_set(folder: Path, count: int) -> list[Task]:
    """Past the set's own size, its texts come again, each after a number of its own."""
    schema = json.loads((folder / "schema.json").read_bytes())
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_bytes().splitlines()]
    numbered = ((f"{index}) " if index >= len(cases) else "", cases[index % len(cases)]) for index in range(count))
    return [extraction(start + case["text"], schema, case["expected"]) for start, case in numbered]


TOOLS = {
    "query_order": "Look up an order: its items, price and state.",
    "track_parcel": "Say where an order's parcel is, and when it will arrive.",
    "cancel_order": "Cancel an order that has not been sent.",
    "request_refund": "Ask for the money of an order back.",
}
_ASKED = [
    "What is in order {}?",
    "Where is the parcel of order {}?",
    "Cancel order {}.",
    "I want a refund for order {}.",
]
_CALL = {
    "type": "object",
    "properties": {"tool": {"type": "string", "enum": list(TOOLS)}, "order_id": {"type": "string"}},
    "required": ["tool", "order_id"],
    "additionalProperties": False,
}


def conversations(count: int, turns: int) -> Rounds:
    """An agent's turns. The history is fixed beforehand, so that every contender reads the same tokens."""
    chance = random.Random(count * turns)
    system = "You are a support agent. Answer each message with one tool call, as JSON with tool and order_id.\n"
    system += "\n".join(f"- {name}: {about}" for name, about in TOOLS.items())
    rounds: Rounds = [[] for _ in range(turns)]
    for _ in range(count):
        history, result = [{"role": "system", "content": system}], ""
        for tasks in rounds:
            kind, order = chance.randrange(len(TOOLS)), f"A{chance.randrange(10_000, 99_999)}"
            call, text = {"tool": list(TOOLS)[kind], "order_id": order}, _ASKED[kind].format(order)
            history = [*history, {"role": "user", "content": result + text}]
            tasks.append(Task(text, _CALL, call, history, is_turn=True))
            history = [*history, {"role": "assistant", "content": json.dumps(call)}]
            items = [{"sku": chance.randrange(9999), "quantity": chance.randrange(1, 5)} for _ in range(3)]
            result = f"Tool result: {json.dumps({'order': order, 'state': 'packed', 'items': items})}\n\n"
    return rounds
