"""Prometheus metrics. No label holds a user or any text of theirs."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics

from workflows.agent.turn import Action, has_run
from workflows.runs.run_record import RunRecord

_GAPS = (0.001, 0.005, 0.025, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 10)
_RUNS = (0.1, 0.25, 0.5, 0.8, 1.2, 2.5, 5, 10, 30, 60, 180, 600)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, about: str, label: str, *values: str) -> Counter:
            made = Counter(f"tenon_{name}", about, [label], registry=registry)
            for value in values:  # A series that starts at 1 has no increase to alert on.
                made.labels(value)
            return made

        self.requests = Counter("tenon_http_requests", "Answers sent", ["route", "status"], registry=registry)
        self.tools = counter("tool_calls", "Tool calls that ran", "outcome", "done", "declined", "failed", "unknown")
        self.first_tries = counter("first_tries", "Extractions, by their first reply", "outcome", "valid", "invalid")
        self.cache = counter("cache_lookups", "Lookups of extractions and answers", "outcome", "hit", "miss")
        self.tokens = counter("tokens", "Tokens of finished runs", "kind", "prompt", "completion")
        self.fallbacks = Counter("tenon_fallbacks", "Calls handed to a tool's fallback", registry=registry)
        self.adopted = Counter("tenon_adopted_tasks", "Tasks taken from a dead replica", registry=registry)
        self.gaps = Histogram(
            "tenon_step_gap_seconds",
            "From the end of a step to the start of the next",
            buckets=_GAPS,
            registry=registry,
        )
        self.seconds = Histogram("tenon_run_seconds", "A run's time", ["workflow"], buckets=_RUNS, registry=registry)
        self.queue = Gauge("tenon_queue_depth", "Requests here, and all jobs' rows", ["queue"], registry=registry)
        self.running = Gauge("tenon_runs_in_progress", "Runs that hold a slot", registry=registry)
        self.ready = Gauge("tenon_ready", "1 while /health answers 200", registry=registry)

    def observe_run(self, run: RunRecord) -> None:
        usage = run.usage
        self.tokens.labels("prompt").inc(usage.prompt_tokens)
        self.tokens.labels("completion").inc(usage.completion_tokens)
        self.seconds.labels(run.workflow).observe(run.seconds)
        ends = [step.started_at + step.seconds for step in run.steps]
        for number, step in enumerate(run.steps):
            if earlier := [end for end in ends[:number] if end <= step.started_at]:
                self.gaps.observe(step.started_at - max(earlier))

    def observe_call(self, call: Action) -> None:
        if call.fallback_for is not None:
            self.fallbacks.inc()
        if has_run(call):
            self.tools.labels("declined" if call.cause == "declined" else call.status).inc()
