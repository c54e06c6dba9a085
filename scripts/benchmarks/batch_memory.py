"""Peak memory of a batch at two sizes, with a scripted model. Exits with 1 if it grows by more than a tenth.

python scripts/benchmarks/batch_memory.py [ROWS...]
python scripts/benchmarks/batch_memory.py extract_many|command|parquet ROWS
"""

import csv
import itertools
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

WAYS = ("extract_many", "command", "parquet")
FIELDS = "city:verbatim, urgency:int"
REPLY = '{"city": "成都市", "urgency": 3}'
MAX_GROWTH = 1.1


def texts(rows: int, sentences: int = 20) -> Iterator[str]:
    return (f"订单{number}：" + "我在成都市，下单两周还没有发货，请尽快处理。" * sentences for number in range(rows))


def write_parquet(path: Path, rows: int) -> None:
    """As one row group, which is how pandas writes up to a million rows."""
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table({"id": range(rows), "text": list(texts(rows, 1))}), path)


def run(way: str, rows: int, folder: Path) -> None:
    from workflows.cli.extract import main
    from workflows.extract import extract_many
    from workflows.llm import ScriptedLLM
    from workflows.llm.registry import wrapping_backends

    llm = ScriptedLLM(itertools.repeat(REPLY))
    if way == "extract_many":
        batch = extract_many(texts(rows), FIELDS, llm=llm, checkpoint=folder / "out.jsonl")
        assert sum(row.error is None for row in batch) == rows
        return
    if way == "parquet":
        # In another process, so that making the input does not count towards the peak.
        writer = multiprocessing.get_context("spawn").Process(target=write_parquet, args=[folder / "in.parquet", rows])
        writer.start()
        writer.join()
        files = [f"{folder}/in.parquet", f"--out={folder}/out.parquet", "--no-record"]
    else:
        with (folder / "in.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerow(["text"])
            csv.writer(file).writerows([text] for text in texts(rows))
        files = [
            f"{folder}/in.csv",
            f"--out={folder}/out.xlsx",
            f"--store={folder}/runs.db",
            f"--flow={folder}/out.html",
        ]
    with wrapping_backends(lambda named: llm.backend):  # No flag names a scripted model.
        assert main([*files, "--fields", FIELDS]) == 0


def measure(way: str, rows: int) -> float:
    """Megabytes, in a process of its own."""
    started = time.monotonic()
    megabytes = float(subprocess.check_output([sys.executable, __file__, way, str(rows)]))
    print(f"{way:<13}{rows:>8,} rows {megabytes:6.0f} MB {time.monotonic() - started:6.1f} s", flush=True)
    return megabytes


if __name__ == "__main__":
    if len(sys.argv) == 3 and sys.argv[1] in WAYS:
        with tempfile.TemporaryDirectory() as scratch:
            run(sys.argv[1], int(sys.argv[2]), Path(scratch))
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
    else:
        sizes = [int(size) for size in sys.argv[1:]] or [1_000, 10_000]
        peaks = [[measure(way, rows) for rows in sizes] for way in WAYS]
        sys.exit(any(max(peak) > MAX_GROWTH * peak[0] for peak in peaks))
