"""Labelled numbers and dates, read through `extract`: python scripts/benchmarks/values.py values.jsonl [--show]

Each line is {"kind", "text", "quote", "value"}, and "on" for a date. A scripted model writes the labelled quote.
The reader was developed on the odd lines.
"""

import argparse
import json
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any

from workflows.extract import ExtractionError, extract
from workflows.llm import ScriptedLLM

OUTCOMES = ("right", "reviewed", "refused", "wrong")


def outcome(case: dict[str, Any]) -> tuple[str, str]:
    """One of OUTCOMES, and what Tenon said."""
    is_date = case["kind"] == "date"
    schema = "value:quoted[date]" if is_date else "value:quoted[decimal]"
    llm = ScriptedLLM([json.dumps({"value": case["quote"]})])
    try:
        result = extract(case["text"], schema, llm=llm, on=case.get("on"), max_attempts=1)
    except ExtractionError as error:
        return "refused", str(error)
    value = result.value["value"]
    if result.needs_review:
        return "reviewed", f"{value}: {result.review_reasons[0].message}"
    is_right = value == case["value"] if is_date else Decimal(value) == Decimal(case["value"])
    return "right" if is_right else "wrong", value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--show", action="store_true", help="print each phrase that is not read rightly")
    arguments = parser.parse_args()
    counts: dict[str, Counter[str]] = {}
    for number, case in enumerate(map(json.loads, arguments.file.read_bytes().splitlines()), 1):
        result, said = outcome(case)
        for group in ("all", "odd lines" if number % 2 else "even lines", case["kind"]):
            counts.setdefault(group, Counter())[result] += 1
        if arguments.show and result != "right":
            print(f"line {number}, {result}: {case['quote']!r} is {case['value']}. {said}")
    for group, count in sorted(counts.items()):
        shares = ", ".join(f"{count[name]} {name} ({count[name] / count.total():.1%})" for name in OUTCOMES)
        print(f"{group:10} {count.total():4}: {shares}")


if __name__ == "__main__":
    main()
