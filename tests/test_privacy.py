"""Nothing calls home, and no other account can read what Tenon writes."""

import ipaddress
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import yaml
from PIL import Image, ImageDraw, ImageFont

from tests.ask.library import FILES, WordEmbedding, write
from tests.llm.chat_server import chat_server, saying
from workflows.ask import build_index
from workflows.cli.extract import main
from workflows.engine.model.loading import fetch

ROOT = Path(__file__).parents[1]
SWITCHES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "LOCAL_KERNELS")
WITHOUT_A_NETWORK = ["unshare", "--map-root-user", "--net"]
CONTROL = "192.0.2.1"  # Reserved for documentation.

JOB = f"""
import socket, sys

from workflows.cli.extract import main

code = main(["scans", "--fields", "city:verbatim", "--model", sys.argv[1], "--out", "out.xlsx", "--flow", "out.html"])
import peft  # Learning does.

socket.socket().connect_ex(("{CONTROL}", 9))
sys.exit(code)
"""


def plain_environment():
    """As in a user's shell. A proxy on loopback would hide an attempt, and offline mode would prevent it."""
    hidden = re.compile("|".join([*SWITCHES, "_PROXY", "_OFFLINE", "DO_NOT_TRACK", "HF_ENDPOINT", "^CI$"]), re.I)
    return {name: value for name, value in os.environ.items() if not hidden.search(name)} | {"PYTHONPATH": str(ROOT)}


def test_a_job_with_ocr_attempts_no_connection(small_model, tmp_path):
    if not (shutil.which("strace") and shutil.which("unshare")):
        pytest.skip("strace or unshare is not installed")
    if subprocess.run([*WITHOUT_A_NETWORK, "strace", "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no network namespace, or no tracing")
    fetch(small_model)
    (tmp_path / "scans").mkdir()
    image = Image.new("RGB", (500, 90), "white")
    ImageDraw.Draw(image).text((20, 20), "Ada lives in Oslo", "black", ImageFont.load_default(36))
    image.save(tmp_path / "scans/a.png")
    trace = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=connect,sendto,sendmsg,sendmmsg", "--output=calls"]
    command = [*WITHOUT_A_NETWORK, *trace, sys.executable, "-c", JOB, small_model]
    done = subprocess.run(command, cwd=tmp_path, env=plain_environment(), capture_output=True, text=True)
    assert done.returncode == 0 and "Oslo" in (tmp_path / "out.html").read_text(encoding="utf-8"), done.stderr
    attempts = re.findall(r'port=htons\((\d+)\)[^"]*"([^"]+)"', (tmp_path / "calls").read_text())
    # Looking up a name counts, even where the resolver is on this machine.
    outward = {host for port, host in attempts if port == "53" or not ipaddress.ip_address(host).is_loopback}
    assert outward == {CONTROL}


@pytest.mark.parametrize(("own", "expected"), [({}, "1 True"), (dict.fromkeys(SWITCHES[:2], "0"), "0 False")])
def test_reporting_is_off_unless_the_user_has_turned_it_on(own, expected):
    program = "import os, huggingface_hub.constants as hub, workflows.extract\n"
    program += "print(os.environ['ORT_DISABLE_TELEMETRY'], hub.HF_HUB_DISABLE_TELEMETRY)"
    printed = subprocess.check_output([sys.executable, "-c", program], env=plain_environment() | own, text=True)
    assert printed.strip() == expected


@pytest.mark.slow
def test_rays_dashboard_process_would_not_ask_which_cloud_it_is_in(tmp_path, monkeypatch):
    """No process is started, and the request is a mock."""
    from ray._common.usage import usage_lib
    from ray._private import services

    import workflows.batch.ray  # noqa: F401

    def asks_with(environment):
        with (
            mock.patch.dict(os.environ, environment),
            mock.patch.object(usage_lib, "get_cloud_from_metadata_requests", return_value="unknown") as asking,
        ):
            usage_lib.get_cluster_config_to_report(str(Path("~/ray_bootstrap_config.yaml").expanduser()))
        return asking.called

    monkeypatch.setenv("HOME", str(tmp_path))
    with mock.patch.object(services, "ConsolePopen") as popen:
        services.start_ray_process(["dashboard.py"], "dashboard", fate_share=False)
    assert (asks_with({}), asks_with(popen.call_args.kwargs["env"])) == (True, False)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
def test_only_its_owner_can_read_a_result_a_report_or_an_index(suffix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("text\nIn Oslo.\n")
    write(Path("policies"), FILES)
    Path("out").mkdir()
    mask = os.umask(0)
    try:
        Path(f"out/a.{suffix}").touch()
        Path("out/a.html").touch()
        with chat_server() as model:
            model.answers.append(saying('{"city": "Oslo"}'))
            options = f"--fields city --model {model.url} --out out/a.{suffix} --flow out/a.html --overwrite"
            assert main(["in.csv", *options.split()]) == 0
        build_index("policies", out="./out", embedding=WordEmbedding())
    finally:
        os.umask(mask)
    modes = {file.name: file.stat().st_mode & 0o777 for file in Path("out").iterdir()}
    assert len(modes) == 4 and modes == dict.fromkeys(modes, 0o600)


def test_the_deployed_services_report_nothing():
    services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
    assert services["vllm"]["environment"]["VLLM_NO_USAGE_STATS"] == "1"
    assert services["grafana"]["environment"]["GF_ANALYTICS_REPORTING_ENABLED"] == "false"
