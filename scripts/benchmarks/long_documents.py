"""Whether time grows linearly with a document: python scripts/benchmarks/long_documents.py [--model NAME] [--clauses N]

It times a made-up contract and one ten times as long. With `--model scripted`, only Tenon's own work is timed.
"""

import argparse
import json
import random
import re
import time
from typing import Any

from workflows.extract import extract
from workflows.llm import ScriptedLLM
from workflows.llm.registry import bare_backend

FIELDS = "buyer:verbatim, invoice_numbers:list[verbatim]"


def contract(clauses: int) -> str:
    chance = random.Random(clauses)
    goods = ["steel beams", "copper wire", "glass panels", "oak boards", "roof tiles"]
    text = "This contract is made with the buyer, Northwind Traders.\n\n"
    for number in range(clauses):
        text += (
            f"The seller shall deliver the {chance.choice(goods)} within {chance.randrange(2, 90)} days of the order. "
        )
        text += (
            f"They are billed in invoice INV-{number}.\n\n" if number % 40 == 0 else "Delay is charged by the day.\n\n"
        )
    return text


def scripted(messages: list[Any]) -> str:
    text = messages[1].content
    buyer = "Northwind Traders" if "Northwind" in text else None
    return json.dumps({"buyer": buyer, "invoice_numbers": re.findall(r"INV-\d+", text)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--clauses", type=int, default=300)
    args = parser.parse_args()
    backend = bare_backend(ScriptedLLM(scripted) if args.model == "scripted" else args.model)
    extract(contract(1), FIELDS, llm=backend)
    for text in (contract(args.clauses), contract(10 * args.clauses)):
        began = time.perf_counter()
        result = extract(text, FIELDS, llm=backend)
        print(f"{len(text):,} characters, {result.usage.prompt_tokens:,} tokens: {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    main()
