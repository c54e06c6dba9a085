"""Time the reply parser on clean and on hostile replies, at two sizes: python scripts/benchmarks/parsing.py"""

import time
from contextlib import suppress

from workflows.parse import ReplyError, parse_reply, parse_tool_reply

OPENINGS = ["", '{"a": "', '{"a": x ', "[1, "]
UNITS = [
    "{",
    "{a",
    "[",
    "[1]",
    "[x",
    '"',
    '"{\\"',
    "\\",
    " ",
    "\n",
    "/*",
    "{/*",
    "1,",
    "“",
    'a "b" ',
    "} ",
    "</think>",
    "x<tool_call> x",
]


def seconds(reply: str) -> float:
    started = time.process_time()
    with suppress(ReplyError):
        parse_reply(reply)
    with suppress(ReplyError):
        parse_tool_reply(reply, [])
    return time.process_time() - started


if __name__ == "__main__":
    schema = {"properties": {"name": {"type": "string"}, "age": {"type": "integer"}}}
    started = time.process_time()
    for _ in range(2000):
        parse_reply('{"name": "Rex", "age": 3}', schema)
    print(f"clean reply: {(time.process_time() - started) * 500:.0f} µs")
    rows = [
        (*(seconds(opening + unit * (size // len(unit)) + ".") for size in (990_000, 99_000)), opening, unit)
        for opening in OPENINGS
        for unit in UNITS
    ]
    for large, small, opening, unit in sorted(rows, reverse=True)[:5]:
        print(f"{opening!r} then {unit!r} repeated: {small:.2f} s at 99,000 characters, {large:.2f} s at 990,000")
