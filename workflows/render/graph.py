"""A Workflow → its Graph.

The library's own representation fails on an event whose fields have no JSON Schema, and misses the steps
that wait with `ctx.wait_for_event`. So this reads the steps itself.
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from workflows import Workflow
from workflows.core.errors import UsageError
from workflows.core.graph import Edge, EventField, Graph, Node, NodeKind
from workflows.events import Event, HumanResponseEvent, InputRequiredEvent, StartEvent, StopEvent


def graph_of(workflow: Workflow | type[Workflow]) -> Graph:
    """The steps, events and waits of a workflow or of its class. Nothing is run or loaded."""
    cls = workflow if isinstance(workflow, type) else type(workflow)
    if not issubclass(cls, Workflow):
        raise UsageError(f"{cls.__name__} is not a LlamaIndex Workflow.")
    return _graph(cls, tuple(cls._step_functions))


@lru_cache(maxsize=64)  # A recorder asks once for every run.
def _graph(cls: type[Workflow], _added_steps: tuple[str, ...]) -> Graph:
    steps: list[tuple[str, Any]] = list(cls._get_steps_from_class().items())
    nodes: list[Node] = []
    edges: list[Edge] = []
    events: dict[type[Event], None] = {}
    for name, function in sorted(steps, key=lambda step: inspect.unwrap(step[1]).__code__.co_firstlineno):
        config = function._step_config
        nodes.append(Node(name=name, kind="step", doc=_step_doc(function)))
        events |= dict.fromkeys([*_events(config.accepted_events), *_events(config.return_types)])
        edges += [Edge(source=name, target=event.__name__) for event in _events(config.return_types)]
        for question, answer in _waits(function):
            events |= dict.fromkeys(_events([question, answer]))
            if question:
                edges.append(Edge(source=name, target=question.__name__, wait=True))
            if answer:
                edges.append(Edge(source=answer.__name__, target=name, wait=True))
    for name, function in steps:
        edges += [Edge(source=event.__name__, target=name) for event in events if _takes(function._step_config, event)]
    nodes += map(_event_node, events)
    people, waits = _people(list(events), edges)
    return Graph(name=cls.__name__, doc=_doc(cls), nodes=nodes + people, edges=list(dict.fromkeys(edges + waits)))


def _step_doc(function: Any) -> str:
    """An arrow from every step to an error handler would hide the flow, so its card names them instead."""
    config, doc = function._step_config, inspect.getdoc(function) or ""
    if config.role != "catch_error":
        return doc
    return f"{doc}\n\nCatches the errors of {', '.join(config.catch_error_for_steps or ['any other step'])}.".strip()


def _events(types: list[Any]) -> list[type[Event]]:
    return [kind for kind in types if isinstance(kind, type) and issubclass(kind, Event)]


def _takes(config: Any, event: type[Event]) -> bool:
    if event in config.accepted_events:
        return True
    accepted = tuple(_events(config.accepted_events))
    return bool(config.accept_event_subclasses) and issubclass(event, accepted) and not issubclass(event, StopEvent)


def _people(events: list[type[Event]], edges: list[Edge]) -> tuple[list[Node], list[Edge]]:
    """The person who sees the questions and sends the answers, if the workflow has either."""
    person = "a person"  # No step or event can have this name.
    produced = {edge.target for edge in edges}
    waited = {name for edge in edges if edge.wait for name in (edge.source, edge.target)}
    consumed = {edge.source for edge in edges}
    waits = []
    for event in events:
        name = event.__name__
        if issubclass(event, InputRequiredEvent) or (name in waited and name not in consumed):
            waits.append(Edge(source=name, target=person, wait=True))
        elif (issubclass(event, HumanResponseEvent) or name in waited) and name not in produced:
            waits.append(Edge(source=person, target=name, wait=True))
    node = Node(name=person, kind="person", doc="The run waits here until someone outside it answers.")
    return [node] if waits else [], waits


def _waits(function: Any) -> Iterator[tuple[type[Event] | None, type[Event] | None]]:
    """The event sent and the event awaited by each `wait_for_event` call in a step's own source."""
    function = inspect.unwrap(function)
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
        names = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
    except (OSError, SyntaxError, ValueError):
        return  # Typed at a prompt, with no source to read.
    assigned = {ast.unparse(node.targets[0]): node.value for node in ast.walk(tree) if isinstance(node, ast.Assign)}

    def event_in(node: ast.expr | None) -> type[Event] | None:
        node = assigned.get(ast.unparse(node), node) if node else None
        found: Any = None
        for part in re.split(r"[(\[]", ast.unparse(node))[0].split(".") if node else ():
            found = names.get(part) if found is None else getattr(found, part, None)
            if _events([found]):
                return _events([found])[0]
        return None

    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and getattr(call.func, "attr", None) == "wait_for_event":
            given = dict(zip(("event_type", "waiter_event"), call.args, strict=False))
            given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
            yield event_in(given.get("waiter_event")), event_in(given.get("event_type"))


def _event_node(event: type[Event]) -> Node:
    kind: NodeKind = "start" if issubclass(event, StartEvent) else "stop" if issubclass(event, StopEvent) else "event"
    fields = [
        EventField(
            name=field.alias or name,
            type=_type_name(field.annotation),
            required=field.is_required(),
            description=field.description or "",
        )
        for name, field in event.model_fields.items()
    ]
    return Node(name=event.__name__, kind=kind, doc=_doc(event), fields=fields)


def _type_name(annotation: Any) -> str:
    written = annotation.__name__ if type(annotation) is type else inspect.formatannotation(annotation)
    return re.sub(r"\b(?:[A-Za-z_]\w*\.|<locals>\.)+(?=[A-Za-z_])", "", written)


def _doc(cls: type) -> str:
    """A class's own docstring. The library's are manuals of its API, which say nothing of this workflow."""
    return "" if cls.__module__ == Event.__module__ else inspect.cleandoc(cls.__doc__ or "")
