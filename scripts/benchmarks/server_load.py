"""Locust against a real server whose scripted model takes 200 ms, with keys, recording and durability on.

It needs Locust (`pip install locust`), and prints Locust's figures and the server's memory minute by minute.
"""

import argparse
import csv
import json
import multiprocessing
import os
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from workflows.runs import open_store

LOCUSTFILE = Path(__file__).resolve().parents[1] / "locustfile.py"


def run_server(store, port):
    from workflows.llm import ScriptedLLM
    from workflows.serve.server import serve
    from workflows.serve.settings import Settings

    async def reply(messages):
        order = re.search(r"[0-9a-f]{32}", messages[-1].content)
        return json.dumps({"order_id": order and order[0]})

    serve(Settings(port=port, store=store, llm=ScriptedLLM(reply, delay=0.2)))


def is_ready(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).is_success


def measure(args, folder):
    store, url = args.store or f"{folder}/tenon.db", f"http://127.0.0.1:{args.port}"
    keys = [open_store(store).keys.add(f"user{number}")[1] for number in range(args.users)]
    server = multiprocessing.get_context("spawn").Process(target=run_server, args=(store, args.port), daemon=True)
    server.start()
    while not is_ready(url):
        if not server.is_alive():
            raise SystemExit("The server did not start.")
        time.sleep(0.5)
    command = [args.locust, "-f", LOCUSTFILE, "--headless", "--only-summary", "--loglevel", "ERROR", "-H", url]
    command += ["-u", str(args.users), "-r", "20", "-t", f"{args.minutes * 60:.0f}s", "--csv", f"{folder}/load"]
    locust = subprocess.Popen(command, env=os.environ | {"TENON_KEYS": " ".join(keys)})
    process, memory = psutil.Process(server.pid), []
    idle = sum(process.cpu_times()[:2])
    while locust.poll() is None:
        with suppress(subprocess.TimeoutExpired):
            locust.wait(60)
        memory.append(round(process.memory_info().rss / 2**20, 1))
    seconds = sum(process.cpu_times()[:2]) - idle
    server.terminate()
    server.join()
    *_, total = csv.DictReader(Path(f"{folder}/load_stats.csv").read_text().splitlines())
    count = int(total["Request Count"])
    print(f"{count:,} requests, {total['Failure Count']} failed; P50 {total['50%']} ms, P95 {total['95%']} ms")
    print(f"The server's CPU time: {1000 * seconds / count:.1f} ms a request. Its MiB after each minute: {memory}")
    print(f"Runs in the store: {len(open_store(store).runs.summaries(limit=None)):,}")
    return locust.returncode


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--port", type=int, default=8765)
    parser.add_argument("--store", help="an empty PostgreSQL database, in place of a temporary SQLite file")
    parser.add_argument("--locust", default="locust", help="the program")
    with tempfile.TemporaryDirectory() as temporary:
        raise SystemExit(measure(parser.parse_args(), temporary))
