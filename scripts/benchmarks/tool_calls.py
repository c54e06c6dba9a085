"""Tool calls with the constraints and without them, on the same prompt and through the same parser.

python scripts/benchmarks/tool_calls.py FOLDER --model smollm2-360m --out results.jsonl [--limit N]

Each case is added to --out as it comes, and a second run does only those that are missing there.
"""

import argparse
import asyncio
import copy
import json
import re
from contextlib import aclosing
from pathlib import Path

from workflows.evaluate import tools
from workflows.evaluate.scorer import EvalConfig
from workflows.llm.backend import Reply
from workflows.llm.registry import named_backend

MODES = ("constrained", "unconstrained")


class Unconstrained:
    """A local model with the same prompt and no grammar. The rules for where calls begin and end need a grammar.

    A reply that begins more calls than are expected is wrong however it goes on, so it is cut there to save time.
    """

    def __init__(self, backend, expected):
        if not hasattr(backend, "_grammar"):
            raise SystemExit("Only a model on the local engine can run without its grammar.")
        self.backend = copy.copy(backend)
        self.backend._grammar = lambda *_: None
        self.expected = expected
        self.info = self.backend.info

    async def stream(self, request):
        text = ""
        async with aclosing(self.backend.stream(request)) as items:
            async for item in items:
                yield item
                text += "" if isinstance(item, Reply) else item.text
                if len(re.findall(r"<tool_call>\s*\{", text)) > self.expected:
                    yield Reply(text=text, finish="length")
                    return


def report(pairs):
    errors = {}
    for mode in MODES:
        records = [pair[mode] for pair in pairs]
        score = tools.score(records, [])
        errors[mode] = sum(not record["right"] for record in records if record["needs_call"])
        print(mode, json.dumps({"errors_where_a_call_is_needed": errors[mode]} | score.figures))
        for kind, figures in score.parts.items():
            print(" ", kind, json.dumps(figures))
    if errors["unconstrained"]:
        print(f"{1 - errors['constrained'] / errors['unconstrained']:.1%} fewer errors where a call is needed")


async def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--limit", type=int)
    args = parser.parse_args(argv)
    cases = tools.read(args.folder, EvalConfig())[: args.limit]
    cases.sort(key=lambda case: not case.expected)  # The cases that need a call come first.
    with args.out.open("a+", encoding="utf-8", buffering=1) as out:
        out.seek(0)
        saved = {pair["id"]: pair for pair in map(json.loads, out) if pair["asked"] == args.model}

        async def both(case):
            """One after the other, so that the second finds the prompt in the cache."""
            if case.id in saved:
                return saved[case.id]
            pair = {"id": case.id, "asked": args.model}
            unconstrained = Unconstrained(await named_backend(args.model).resolved(), len(case.expected))
            for mode, model in zip(MODES, (args.model, unconstrained), strict=True):
                pair[mode] = await tools.attempt(case, EvalConfig(model))
            out.write(json.dumps(pair, ensure_ascii=False) + "\n")
            return pair

        report(await EvalConfig().each(cases, both))


if __name__ == "__main__":
    asyncio.run(main())
