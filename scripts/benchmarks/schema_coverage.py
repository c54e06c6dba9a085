"""Grammars and validation on real schemas: python scripts/benchmarks/schema_coverage.py schemas.jsonl

Each line is {"schema", "valid", "invalid"}, the last two being lists of instances.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from llguidance import LLMatcher, LLTokenizer

from workflows.core.errors import ReplyError
from workflows.core.pointer import to_json
from workflows.engine.grammar.values import value_grammar
from workflows.shape.kinds import shape_of
from workflows.shape.shape import Shape

BYTES = LLTokenizer("byte")


def validates(shape: Shape[Any], instance: Any) -> bool:
    try:
        shape.validate(instance)
    except ReplyError:
        return False
    return True


def accepts(matcher: LLMatcher, written: Any) -> bool:
    tokens = BYTES.tokenize_str(to_json(written))
    return matcher.try_consume_tokens(tokens) == len(tokens) and matcher.is_accepting()


def main(file: Path) -> None:
    counts: Counter[str] = Counter()
    for case in map(json.loads, file.read_bytes().splitlines()):
        shape = shape_of(case["schema"])
        matcher = LLMatcher(BYTES, value_grammar(shape), log_level=0)
        counts.update({"schemas": 1, "schemas with a grammar": not matcher.is_error()})
        for label in ("valid", "invalid"):
            for instance in case[label]:
                counts[f"{label} instances"] += 1
                counts[f"{label} instances that pass validation"] += validates(shape, instance)
                written = shape.outline.as_written(instance)
                counts[f"{label} instances that the grammar accepts"] += accepts(matcher.deep_copy(), written)
    print("\n".join(f"{count:5} {name}" for name, count in counts.items()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
