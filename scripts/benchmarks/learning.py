"""What learning gives and costs: python scripts/benchmarks/learning.py SET... --adapters FOLDER [--plain]

Each set's examples train an adapter with the defaults, unless FOLDER has it already, and its cases score it. Times are
CPU seconds, so run it with OMP_NUM_THREADS=1. Training's time is the whole of `learn`, with its own scoring.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model

from workflows.core.scores import Counts, by_field, judge
from workflows.engine.config import load_catalog
from workflows.engine.model.loading import read_weights
from workflows.extract import extract_many
from workflows.learn import learn

PLAIN_EPOCHS = 4


def lines(file: Path) -> list[Any]:
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def plain_loop_seconds(name: str, examples: list[Any]) -> float:
    """Rank 16 on all linear layers, two examples a step, no schema in the prompt. One epoch is timed."""
    model, tokenizer = read_weights(load_catalog().find(name))
    model = get_peft_model(model, LoraConfig(r=16, target_modules="all-linear", task_type="CAUSAL_LM")).train()
    optimizer = torch.optim.AdamW([one for one in model.parameters() if one.requires_grad], 1e-3)
    turns = [(one["text"], json.dumps(one["expected"], ensure_ascii=False)) for one in examples]
    chats = [[{"role": "user", "content": text}, {"role": "assistant", "content": reply}] for text, reply in turns]
    began = time.process_time()
    for start in range(0, len(chats), 2):
        batch = tokenizer.apply_chat_template(chats[start : start + 2], padding=True, return_tensors="pt")
        model(**batch, labels=batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return PLAIN_EPOCHS * (time.process_time() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--adapters", type=Path, required=True)
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--plain", action="store_true", help=f"also time a plain peft loop of {PLAIN_EPOCHS} epochs")
    args = parser.parse_args()
    for folder in args.sets:
        figures: dict[str, Any] = {"set": folder.name}
        out, examples = args.adapters / folder.name, lines(folder / "examples.jsonl")
        if not out.exists():
            began = time.process_time()
            learn(examples, json.loads((folder / "schema.json").read_bytes()), llm=args.model, out=out)
            figures["learn_seconds"] = time.process_time() - began
        if args.plain:
            figures["plain_seconds"] = plain_loop_seconds(args.model, examples)
        cases, began = lines(folder / "cases.jsonl"), time.process_time()
        rows = extract_many([case["text"] for case in cases], llm=out)
        figures["seconds_a_text"] = (time.process_time() - began) / len(cases)
        judged = [judge(row.value, case["expected"])[1] for row, case in zip(rows, cases, strict=True)]
        for name, some in (("f1", judged), ("f1_first_40", judged[:40])):
            figures[name] = sum(by_field(some).values(), Counts()).figures()["f1"]
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
