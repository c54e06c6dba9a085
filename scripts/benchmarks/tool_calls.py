"""Tool calls with the grammar and without it, on the same prompt and through the same parser.

python scripts/benchmarks/tool_calls.py FOLDER --model smollm2-360m --out results.jsonl [--limit N]

Each reply is added to --out as it comes, and a second run does only the cases that are missing there.
"""

import argparse
import asyncio
import json
from dataclasses import replace
from pathlib import Path

from workflows.evaluate import tools
from workflows.evaluate.trial import Trial
from workflows.llm.seam import backend_for
from workflows.llm.tool_prompt import inline_tools


class Unconstrained:
    def __init__(self, model):
        self.backend = backend_for(model)
        self.info = self.backend.info

    def stream(self, request):
        return self.backend.stream(replace(request, messages=inline_tools(request.messages, request.tools), tools=[]))


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--limit", type=int)
    parser.add_argument("--only", choices=["constrained", "unconstrained"])
    args = parser.parse_args()
    cases = tools.read(args.folder, Trial())[: args.limit]
    ids = {case.id for case in cases}
    with args.out.open("a+", encoding="utf-8", buffering=1) as out:
        out.seek(0)
        saved = [json.loads(line) for line in out]
        for mode, model in {"constrained": args.model, "unconstrained": Unconstrained(args.model)}.items():
            if args.only not in (None, mode):
                continue
            run = {"mode": mode, "asked": args.model}
            records = [record for record in saved if run.items() <= record.items() and record["id"] in ids]

            def save(record, run=run, records=records):
                records.append(record)
                out.write(json.dumps(run | record, ensure_ascii=False) + "\n")

            done = {record["id"] for record in records}
            if missing := [case for case in cases if case.id not in done]:
                await tools.run(args.folder, missing, Trial(model, on_case=save))
            score = tools.score(records, [])
            errors = sum(not record["right"] for record in records if record["needs_call"])
            print(json.dumps(run | {"errors_where_a_call_is_needed": errors} | score.figures))
            for kind, figures in score.parts.items():
                print(" ", kind, json.dumps(figures))


if __name__ == "__main__":
    asyncio.run(main())
