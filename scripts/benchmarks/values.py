"""The reader of numbers and dates on labelled phrases: python scripts/benchmarks/values.py values.jsonl [--show]

Each line is {"kind", "text", "quote", "value"}, and "on" for a date. The reader was developed on the odd lines.
"""

import argparse
import json
from collections import Counter
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

from workflows.values import Conventions, read_date, read_number

OUTCOMES = ("right", "ambiguous", "refused", "wrong")


def outcome(case: dict[str, Any]) -> tuple[str, tuple[Any, ...]]:
    on = date.fromisoformat(case["on"]) if case.get("on") else None
    read, kind = (read_date, date.fromisoformat) if case["kind"] == "date" else (read_number, Decimal)
    readings = read(case["quote"], Conventions.of(case["text"], on=on))
    if len(readings) != 1:
        return "ambiguous" if readings else "refused", readings
    return "right" if readings[0] == kind(case["value"]) else "wrong", readings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--show", action="store_true", help="print each phrase that is not read rightly")
    arguments = parser.parse_args()
    counts: dict[str, Counter[str]] = {}
    for number, case in enumerate(map(json.loads, arguments.file.read_bytes().splitlines()), 1):
        result, readings = outcome(case)
        for group in ("all", "odd lines" if number % 2 else "even lines", case["kind"]):
            counts.setdefault(group, Counter())[result] += 1
        if arguments.show and result != "right":
            print(f"line {number}, {result}: {case['quote']!r} is {case['value']}, read as {[*map(str, readings)]}")
    for group, count in sorted(counts.items()):
        shares = ", ".join(f"{count[name]} {name} ({count[name] / count.total():.1%})" for name in OUTCOMES)
        print(f"{group:10} {count.total():4}: {shares}")


if __name__ == "__main__":
    main()
