"""The metrics, and the files in deploy/ as far as they can be tried without Docker."""

import json
import re
import shutil
import socket
import subprocess

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.serve.servers import ROOT, Client, unique, until

DEPLOY = ROOT / "deploy"


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not installed")


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


def promtool(*arguments, **options):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_metrics_count_what_happened(ana):
    before = samples(ana)
    for text in ("in Oslo", "in Oslo", "nonsense"):
        ana.extract(text)
    ana.chat("!track A1 !query_order A1")
    after = samples(ana)
    expected = {
        ("tenon_cache_lookups_total", "hit"): 1,
        ("tenon_cache_lookups_total", "miss"): 2,
        ("tenon_first_tries_total", "valid"): 1,
        ("tenon_first_tries_total", "invalid"): 1,
        ("tenon_tool_calls_total", "failed"): 1,
        ("tenon_tool_calls_total", "done"): 1,
        ("tenon_tool_calls_total", "declined"): 1,
        ("tenon_fallbacks_total",): 1,
        ("tenon_tokens_total", "completion"): 6 * 5,
        ("tenon_http_requests_total", "/v1/extract", "422"): 1,
    }
    assert {name: after[name] - before.get(name, 0) for name in expected} == expected
    assert after["tenon_step_gap_seconds_count",] >= before["tenon_step_gap_seconds_count",] + 4
    promtool("check", "metrics", input=ana.get("/metrics").text)


def test_the_rules_and_the_dashboard_ask_only_for_what_the_server_gives(ana, tmp_path):
    ana.extract("in Oslo")
    rules = [
        rule for group in yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"] for rule in group["rules"]
    ]
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    known = {name for name, *_ in samples(ana)} | {rule.get("record") for rule in rules}
    asked = set(re.findall(r"\b(?:tenon[_:]|process_)[\w:]+", " ".join([*queries, *(rule["expr"] for rule in rules)])))
    assert len(asked) > 15 and asked - known == set()
    as_rules = [{"record": f"panel{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "panels.yaml").write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": as_rules}]}))
    promtool("check", "rules", DEPLOY / "alerts.yaml", tmp_path / "panels.yaml")
    promtool("check", "config", "--syntax-only", DEPLOY / "prometheus.yaml")


def traffic(failed=0, invalid=0, slow="0.1", hits=90, fallbacks=0, waiting=0, tokens=6000, ready=1):
    """Two hours of series, each given by what it gains in a minute."""
    gains = {
        'tenon_tool_calls_total{outcome="done"}': 100,
        'tenon_tool_calls_total{outcome="declined"}': 50,
        'tenon_tool_calls_total{outcome="failed"}': failed,
        'tenon_first_tries_total{outcome="valid"}': 100 - invalid,
        'tenon_first_tries_total{outcome="invalid"}': invalid,
        'tenon_cache_lookups_total{outcome="hit"}': hits,
        'tenon_cache_lookups_total{outcome="miss"}': 100 - hits,
        "tenon_fallbacks_total": fallbacks,
        'tenon_tokens_total{kind="completion"}': tokens,
    }
    for edge in ("0.1", "0.8", "1.6", "3.2", "+Inf"):
        gains[f'tenon_step_gap_seconds_bucket{{le="{edge}"}}'] = 100 * (float(edge) >= float(slow))
    levels = {'tenon_queue_depth{queue="requests"}': waiting, "tenon_runs_in_progress": 1, "tenon_ready": ready}
    values = {name: f"0+{gain}x120" for name, gain in gains.items()} | {
        name: f"{at}+0x120" for name, at in levels.items()
    }
    return [{"series": name, "values": value} for name, value in values.items()]


def test_each_alert_fires_at_its_tier_and_none_on_a_healthy_server(tmp_path):
    cases = [
        ({}, 0, 0),
        ({"failed": 1, "invalid": 10, "slow": "1.6", "hits": 50, "fallbacks": 0.1, "waiting": 20, "tokens": 60}, 7, 0),
        (
            {
                "failed": 5,
                "invalid": 30,
                "slow": "3.2",
                "hits": 9,
                "fallbacks": 1,
                "waiting": 150,
                "tokens": 0,
                "ready": 0,
            },
            8,
            8,
        ),
    ]
    tests = [
        {
            "interval": "1m",
            "input_series": traffic(**faults),
            "promql_expr_test": [
                {
                    "expr": f'count(ALERTS{{alertstate="firing", severity="{tier}"}}) or vector(0)',
                    "eval_time": "100m",
                    "exp_samples": [{"labels": "{}", "value": count}],
                }
                for tier, count in zip(("warning", "critical"), counts, strict=True)
            ],
        }
        for faults, *counts in cases
    ]
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": [str(DEPLOY / "alerts.yaml")], "tests": tests}))
    promtool("test", "rules", tmp_path / "test.yaml")


def test_compose_and_the_dockerfile_name_files_that_exist():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"].values()
    mounted = [DEPLOY / volume.split(":")[0] for one in services for volume in one["volumes"] if volume[0] == "."]
    copied = [
        name
        for line in re.findall(r"^COPY (.*) \S+$", (DEPLOY / "Dockerfile").read_text(), re.M)
        for name in line.split()
    ]
    assert (
        len(mounted) > 6 and [file for file in [*mounted, *(ROOT / name for name in copied)] if not file.exists()] == []
    )
    assert set(copied) == set(re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.M))


@pytest.fixture
def proxied(server, ana, tmp_path):
    """A client behind a real nginx, whose configuration differs from deploy/'s in its addresses alone."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    site = (DEPLOY / "nginx.conf").read_text().replace("listen 8080", f"listen 127.0.0.1:{port}")
    site = site.replace("tenon:8000", server.url.removeprefix("http://"))
    folders = "".join(f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    own = f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ access_log off; {folders} {site} }}"
    (tmp_path / "nginx.conf").write_text(own)
    with subprocess.Popen([program("nginx"), "-e", "stderr", "-c", tmp_path / "nginx.conf"]) as nginx:
        try:
            until(lambda: (tmp_path / "pid").exists(), 20)
            url = f"http://127.0.0.1:{port}"
            yield Client(base_url=url, headers={**ana.headers, "Origin": url}, timeout=30, trust_env=False)
        finally:
            nginx.terminate()


def test_nginx_passes_a_stream_on_as_it_comes_and_a_hang_up_too(server, proxied):
    with proxied.streaming("/v1/chat/stream", {"message": f"hold:{(gate := unique())}"}) as events:
        assert next(events)["type"] == "start" and next(events)["content"].startswith("很抱歉")
    server.wait_for(f"stopped {gate}")
    assert proxied.extract("x " * 10, instructions="很" * 9000).status_code == 200
    assert proxied.get("/metrics").status_code == 404
