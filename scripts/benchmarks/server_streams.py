"""Many streams at once on a real model, and how long /health takes meanwhile."""

import argparse
import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

NAMES = ["Ada", "Bo", "Chen", "Dana", "Emil", "Farah", "Gus", "Hana"]
CITIES = ["Oslo", "Lima", "Chengdu", "Nairobi"]


def body_of(kind, number):
    said = f"This is {NAMES[number % 8]} from {CITIES[number // 8 % 4]}. Order A{2000 + number} arrived broken."
    if kind == "chat":
        return {"message": said}
    return {"text": said, "schema": "name:verbatim, city:verbatim, order_id:verbatim"}


async def stream(client, kind, number):
    """The events' types."""
    async with client.stream("POST", f"/v1/{kind}/stream", json=body_of(kind, number)) as response:
        lines = [line async for line in response.raise_for_status().aiter_lines() if line.startswith("data: ")]
    return [json.loads(line[6:])["type"] for line in lines]


async def measure(url, key, kind, count):
    options = {"base_url": url, "timeout": 60, "trust_env": False, "limits": httpx.Limits(max_connections=None)}
    options["headers"] = {"Authorization": f"Bearer {key}"}
    async with httpx.AsyncClient(**options) as client, httpx.AsyncClient(**options) as prober:
        await prober.get("/health")
        started, waits = time.perf_counter(), []
        streams = asyncio.gather(*(stream(client, kind, number) for number in range(count)))
        while not streams.done():
            await asyncio.sleep(0.1)
            asked = time.perf_counter()
            (await prober.get("/health")).raise_for_status()
            waits.append(1000 * (time.perf_counter() - asked))
        kinds = await streams
    pieces = sum(one.count("token") + one.count("partial") for one in kinds)
    print(
        f"{kind}: {sum(one[-1] == 'done' for one in kinds)} of {count} done in {time.perf_counter() - started:.0f} s, "
        f"{pieces:,} pieces; /health {len(waits):,} times: median {statistics.median(waits):.0f} ms, "
        f"P99 {statistics.quantiles(waits, n=100, method='inclusive')[-1]:.0f} ms, longest {max(waits):.0f} ms, "
        f"{sum(wait >= 100 for wait in waits)} of 100 ms or more"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-135m")
    parser.add_argument("--streams", type=int, default=32)
    parser.add_argument("--kinds", nargs="+", choices=["extract", "chat"], default=["extract", "chat"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-m", "workflows.serve", "--port", "0", "--model", args.model]
        server = subprocess.Popen(command, env=os.environ | {"TENON_HOME": home}, stderr=subprocess.PIPE, text=True)
        try:
            said = ""
            while "Ready" not in said:
                said += server.stderr.readline() or sys.exit(said)
            key = Path(home, "owner.key").read_text().strip()
            for kind in args.kinds:
                asyncio.run(measure(re.search(r"Listening on (\S+)", said)[1], key, kind, args.streams))
        finally:
            server.terminate()
            print(server.communicate()[1], end="", file=sys.stderr)


if __name__ == "__main__":
    main()
