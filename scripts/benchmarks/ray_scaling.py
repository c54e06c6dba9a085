"""Rows a second through extract_dataset with one actor and with two. Exits with 1 unless two are 1.6 times as fast.

python scripts/benchmarks/ray_scaling.py [ROWS]

The model is scripted. The clock runs from when every actor has its first row until the last row has been written.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from batch_memory import FIELDS, REPLY, write_parquet
from local_ray import local_ray

LEAST_RATIO = 1.6


def rows_a_second(folder: Path, rows: int, actors: int) -> float:
    import pyarrow.parquet
    import ray

    from workflows.extract import extract_dataset
    from workflows.llm import ScriptedLLM

    marks, out, has_begun = folder / f"began-{actors}", folder / f"out-{actors}", False
    marks.mkdir()

    async def reply(messages: object) -> str:
        nonlocal has_begun
        if not has_begun:
            (marks / str(os.getpid())).touch()
            while len(list(marks.iterdir())) < actors:
                time.sleep(0.01)  # noqa: ASYNC251 (The actor's other rows have to wait too.)
            has_begun = True
        return REPLY

    texts = ray.data.read_parquet(str(folder / "in.parquet"))
    extract_dataset(texts, FIELDS, llm=ScriptedLLM(reply), actors=actors).write_parquet(str(out))
    seconds = time.time() - max(mark.stat().st_mtime for mark in marks.iterdir())
    table = pyarrow.parquet.read_table(out, columns=["id", "tenon_error"])
    assert sorted(table["id"].to_pylist()) == list(range(rows)) and table["tenon_error"].null_count == rows
    print(f"{actors} × actor {rows:>9,} rows {seconds:7.1f} s {rows / seconds:6.0f} rows/s", flush=True)
    return rows / seconds


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    with tempfile.TemporaryDirectory() as scratch, local_ray(cpus=2):
        write_parquet(Path(scratch) / "in.parquet", count)
        one, two = (rows_a_second(Path(scratch), count, actors) for actors in (1, 2))
    print(f"Two actors are {two / one:.2f} times as fast as one.")
    sys.exit(two < LEAST_RATIO * one)
