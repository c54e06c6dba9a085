"""The same table through the command's batch and as a job on the server, with a scripted model and recording on.

Start-up is not counted on either side. Each runs in a process of its own, with a new store.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest import mock

import httpx
import psutil

FIELDS = "name:verbatim"


def scripted_model():
    from workflows.llm import ScriptedLLM

    return ScriptedLLM(lambda messages: '{"name": "Ada"}')


def run_command(folder, results):
    from workflows.cli import extract

    model = scripted_model()

    def parse_with_the_model(parser, argv):
        arguments = argparse.ArgumentParser.parse_intermixed_args(parser, argv)
        arguments.model = model
        return arguments

    def run(table):
        with mock.patch.object(extract.Parser, "parse_intermixed_args", parse_with_the_model):
            assert extract.main([f"{folder}/{table}", "--fields", FIELDS, "--out", f"{folder}/out-{table}"]) == 0

    run("first.csv")
    began, cpu = time.perf_counter(), time.process_time()
    run("rows.csv")
    results.put((time.perf_counter() - began, time.process_time() - cpu))


def run_server(port):
    from workflows.serve.server import serve
    from workflows.serve.settings import Settings

    serve(Settings(port=port, llm=scripted_model()))


def is_ready(client):
    with suppress(httpx.TransportError):
        return client.get("/health").is_success


def time_job(client, table, process):
    began, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
    job = client.post("/v1/jobs", files={"file": (table.name, table.read_bytes())}, data={"schema": FIELDS}).json()
    while job["status"] == "running":
        time.sleep(0.2)
        job = client.get(f"/v1/jobs/{job['id']}").json()
    assert job["succeeded"] == job["total"], job
    return time.perf_counter() - began, sum(process.cpu_times()[:2]) - cpu


def measure(folder, rows, port):
    from workflows.serve.http.owner import owner_key

    for name, count in (("first.csv", 5), ("rows.csv", rows)):
        (folder / name).write_text("text\n" + "".join(f"Ada paid order {number}.\n" for number in range(count)))
    context = multiprocessing.get_context("spawn")
    os.environ["TENON_HOME"] = str(folder / "command")
    results = context.Queue()
    command = context.Process(target=run_command, args=(folder, results))
    command.start()
    command.join()
    figures = {"command": results.get(timeout=1)}
    os.environ["TENON_HOME"] = str(folder / "server")
    server = context.Process(target=run_server, args=(port,))
    server.start()
    try:
        headers = {"Authorization": f"Bearer {owner_key()}"}
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False) as client:
            while server.is_alive() and not is_ready(client):
                time.sleep(0.2)
            for name in ("first.csv", "rows.csv"):
                figures["server"] = time_job(client, folder / name, psutil.Process(server.pid))
    finally:
        server.terminate()
        server.join()
    for name, (seconds, cpu) in figures.items():
        print(f"{name}: {rows / seconds:.0f} rows a second, {1000 * cpu / rows:.1f} ms of CPU time a row")
    print(f"The server's speed is {figures['command'][0] / figures['server'][0]:.2f} of the command's.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--port", type=int, default=8766)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        measure(Path(temporary), args.rows, args.port)
