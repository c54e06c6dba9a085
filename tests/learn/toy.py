"""A job that a tiny model with random weights can learn."""

import itertools

SCHEMA = {
    "type": "object",
    "properties": {
        "kind": {"enum": ["red", "green"]},
        "name": {"type": ["string", "null"], "x-verbatim": True},
    },
    "required": ["kind", "name"],
}
EXAMPLES = [
    {"text": f"{name or 'nobody'} {verb} {kind}", "expected": {"kind": kind, "name": name}}
    for name, verb, kind in itertools.product(
        ["Ada", "fox", None], ["writes", "lives in", "the old", "and", "of the", "to"], ["red", "green"]
    )
]
