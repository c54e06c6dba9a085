"""The path that a run took through its graph."""

from collections import Counter
from dataclasses import dataclass

from workflows.core.graph import Edge, Graph, Node, NodeKind
from workflows.core.trace import Trace
from workflows.render.verdicts import is_rejection, ran_out_of_attempts, rejection_by

_SMALL_GRAPH = 20


@dataclass(frozen=True)
class RunPath:
    """How often each node and each (source, target) was passed. `graph` also has whatever the run did undeclared."""

    graph: Graph
    nodes: Counter[str]
    edges: Counter[tuple[str, str]]
    failed: set[str]
    """The steps that raised an error, and the one whose rejection the run could not get past."""
    rejected: Counter[str]
    """How often each step rejected a reply or a call."""
    running: set[str]

    @property
    def outline(self) -> Graph:
        """The graph; or, of one too large to read beside the run, only the part that the run reached."""
        nodes = [node for node in self.graph.nodes if self.nodes[node.name]]
        if len(self.graph.nodes) <= _SMALL_GRAPH or len(nodes) in (0, len(self.graph.nodes)):
            return self.graph
        edges = [edge for edge in self.graph.edges if self.edges[edge.source, edge.target]]
        return self.graph.model_copy(update={"nodes": nodes, "edges": edges})


def path_of(run: Trace) -> RunPath:
    graph = run.graph or Graph(name=run.workflow)
    kinds: dict[str, NodeKind] = {run.input.name: "start"} if run.input else {}
    edges: Counter[tuple[str, str]] = Counter()
    steps: Counter[str] = Counter()
    made = Counter(event.name for event in (run.input, *run.received) if event)
    waiting: Counter[str] = Counter()
    raised: list[str] = []
    for step in run.steps:
        kinds[step.name] = "step"
        # A step that waited runs again on the same event, which is still one visit.
        if step.status != "waiting" and waiting[step.name]:
            waiting[step.name] -= 1
        else:
            steps[step.name] += 1
            edges[step.input.name, step.name] += 1
        waiting[step.name] += step.status == "waiting"
        made.update(event.name for event in step.outputs)
        edges.update((step.name, event.name) for event in step.outputs)
        if step.input.name == "StepFailedEvent" and raised:  # The library sends it for a step that raised.
            edges[raised.pop(), step.input.name] += 1
        raised += [step.name] if step.status == "failed" else []

    names = {node.name for node in graph.nodes}
    made |= Counter(event.name for event in run.streamed if event.name in names)
    people = {node.name for node in graph.nodes if node.kind == "person"}
    nodes = steps + made
    for edge in graph.edges:
        if edge.wait and (passed := made[edge.source] or made[edge.target]):
            edges[edge.source, edge.target] = passed
            nodes[edge.target] += passed if edge.target in people else 0
    for ends, count in edges.items():
        for name in ends:
            nodes[name] = nodes[name] or count

    declared = {(edge.source, edge.target) for edge in graph.edges}
    new_edges = [Edge(source=source, target=target) for source, target in edges if (source, target) not in declared]
    new_names = dict.fromkeys(name for edge in new_edges for name in (edge.source, edge.target) if name not in names)
    new_nodes = [Node(name=name, kind=kinds.get(name, "event")) for name in new_names]
    whole = graph.model_copy(update={"nodes": graph.nodes + new_nodes, "edges": graph.edges + new_edges})
    rejected = Counter(step.name for step in run.steps if rejection_by(step))
    running = {step.name for step in run.steps if step.status == "running"}
    return RunPath(whole, nodes, edges, _failed_steps(run), rejected, running)


def _failed_steps(run: Trace) -> set[str]:
    failed = {step.name for step in run.steps if step.status == "failed" and not ran_out_of_attempts(step)}
    last = run.steps[-1] if run.steps else None
    gave_up = last is not None and last.status == "failed" and is_rejection(last.input) and not last.calls
    if gave_up or (run.outcome and run.outcome.reason in ("blocked", "false_claim", "no_output")):
        failed.update([step.name for step in run.steps if rejection_by(step)][-1:])
    return failed
