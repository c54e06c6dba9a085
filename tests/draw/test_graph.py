import threading
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.draw.samples import Answer, Checked, Draft, Letter, Question
from workflows import Workflow, step
from workflows.core.errors import UsageError
from workflows.core.graph import Edge, Graph, Node
from workflows.events import Event, StartEvent, StopEvent
from workflows.render.graph import graph_of
from workflows.render.layout import lay_out


def pairs(edges):
    return {(edge.source, edge.target) for edge in edges}


def test_steps_events_docstrings_and_fields():
    graph = graph_of(Letter())
    nodes = {node.name: node for node in graph.nodes}
    assert graph == graph_of(Letter) == Graph.model_validate_json(graph.model_dump_json())
    assert [node.name for node in graph.nodes if node.kind == "step"] == ["write", "check", "send"]
    assert (nodes["write"].doc, nodes["Draft"].doc) == ("Write the letter, or correct it.", "A reply, not yet checked.")
    assert (nodes["StartEvent"].kind, nodes["StopEvent"].kind, nodes["StopEvent"].doc) == ("start", "stop", "")
    assert [(field.name, field.type, field.required) for field in nodes["Rejected"].fields] == [
        ("invalid_text", "str", True),
        ("errors", "list[FieldError]", False),
    ]


def test_a_wait_inside_a_step_goes_by_a_person():
    assert pairs(edge for edge in graph_of(Letter).edges if edge.wait) == {
        ("send", "Question"),
        ("Question", "a person"),
        ("a person", "Answer"),
        ("Answer", "send"),
    }


def test_a_wait_between_steps_goes_by_a_person():
    class Asks(Workflow):
        @step
        async def ask(self, ev: StartEvent) -> Question: ...

        @step
        async def feed(self, ev: Answer) -> StopEvent: ...

    waits = pairs(edge for edge in graph_of(Asks).edges if edge.wait)
    assert waits == {("Question", "a person"), ("a person", "Answer")}


def test_an_event_needs_no_json_schema():
    class Holds(Event):
        thread: threading.Thread

    class Odd(Workflow):
        @step
        async def first(self, ev: StartEvent) -> Holds: ...

        @step
        async def last(self, ev: Holds) -> StopEvent: ...

    assert [field.type for node in graph_of(Odd).nodes for field in node.fields] == ["Thread"]


def test_fan_out_and_fan_in():
    class Fans(Workflow):
        @step
        async def split(self, ev: StartEvent) -> list[Draft]: ...

        @step
        async def work(self, ev: Draft) -> Checked: ...

        @step
        async def join(self, events: list[Checked]) -> StopEvent: ...

    assert {("split", "Draft"), ("Checked", "join")} <= pairs(graph_of(Fans).edges)


def test_something_else_is_refused():
    with pytest.raises(UsageError, match="dict is not a LlamaIndex Workflow"):
        graph_of({})


def test_the_way_forward_runs_down_and_the_loop_runs_up_beside_it(capfd):
    layout = lay_out(graph_of(Letter))
    y = {box.node.name: box.y for box in layout.boxes}
    assert y["StartEvent"] < y["write"] < y["Draft"] == y["Rejected"] < y["check"] < y["send"] < y["StopEvent"]
    loop = pairs(curve.edge for curve in layout.curves if curve.back and not curve.edge.wait)
    assert loop == {("check", "Rejected"), ("Rejected", "write")}
    assert capfd.readouterr() == ("", "")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 8), st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7), st.booleans()), max_size=20))
def test_no_boxes_overlap_in_any_graph(size, links):
    nodes = [Node(name=f"{kind}步骤{number}", kind=kind) for number in range(size) for kind in ("step", "event")]
    ends = [(f"step步骤{a}", f"event步骤{b}")[:: 1 if sends else -1] for a, b, sends in links if max(a, b) < size]
    layout = lay_out(Graph(name="any", nodes=nodes, edges=[Edge(source=a, target=b) for a, b in ends]))
    assert len(layout.curves) == len(ends)
    for a, b in combinations(layout.boxes, 2):
        assert abs(a.x - b.x) >= (a.width + b.width) / 2 or abs(a.y - b.y) >= (a.height + b.height) / 2
