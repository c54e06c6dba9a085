"""Review items as text for a terminal."""

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from workflows.runs.review_entries import NEEDS_REVIEW, OUT_OF_ATTEMPTS, QUESTION
from workflows.runs.text import brief, escape_controls, field_error, local_time, table

if TYPE_CHECKING:
    from workflows.runs.store.review import ReviewItem


def item_table(items: Iterable["ReviewItem"]) -> str | None:
    rows = []
    for item in items:
        about = next((item.payload[key] for key in ("text", "path", "question", "tool") if key in item.payload), "")
        facts = [brief(item.id), local_time(item.created_at), item.kind, item.status]
        rows.append([*facts, brief(about, 32), brief(item.reason, 90)])
    return table([["ID", "QUEUED", "KIND", "STATUS", "ABOUT", "REASON"], *rows]) if rows else None


def item_lines(item: "ReviewItem") -> Iterator[str]:
    payload = item.payload
    yield f"{brief(item.id)}  {item.kind}  {item.status}  {local_time(item.created_at)}"
    facts = {"reason": item.reason, "run": item.run_id, "user": item.user, "settled by": item.settled_by}
    yield from (f"{name}: {brief(value, 2000)}" for name, value in facts.items() if value)
    if item.kind in (NEEDS_REVIEW, OUT_OF_ATTEMPTS):
        yield from _block("text", payload["text"])
        if "value" in payload:
            yield from _block("value", payload["value"])
            known = {place: score for place, score in payload["confidence"].items() if score is not None}
            if known:
                lines = [f"{known[place]:.2f}  {place}" for place in sorted(known, key=known.__getitem__)]
                yield from _block("confidence", "\n".join(lines))
            if changes := payload.get("adjustments"):
                lines = [f"{one['pointer']}  {one['rule']}  was: {brief(one['old'])}" for one in changes]
                yield from _block("adjustments", "\n".join(lines))
        else:
            for attempt in payload["attempts"]:
                errors = [f"invalid: {field_error(error)}" for error in attempt["errors"]]
                yield from _block(f"attempt {attempt['number']}", "\n".join([attempt["text"], *errors]))
    elif item.kind == QUESTION:
        yield from _block("text", payload["text"])
        yield from _block("about", payload["about"])
        yield from _block("answer with", item.options["schema"]["properties"])
    else:
        yield from _block("payload", {name: value for name, value in payload.items() if value is not None})
    if (settled := item.resolution) is not None:
        yield from _block("settled on", settled.get("value") if isinstance(settled, dict) else settled)


def _block(title: str, value: Any) -> Iterator[str]:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    yield f"{title}:"
    yield from (f"  {line}" for line in escape_controls(text).splitlines())
