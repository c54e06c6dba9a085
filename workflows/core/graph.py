"""A workflow's shape as plain data, so that a stored run can be drawn after its code has changed."""

from typing import Literal

from pydantic import BaseModel

NodeKind = Literal["step", "event", "start", "stop", "person"]


class EventField(BaseModel):
    name: str
    type: str
    required: bool = True
    description: str = ""


class Node(BaseModel):
    """A step, an event, or the person whom a run waits for. `name` is the step's name or the event's class name."""

    name: str
    kind: NodeKind
    doc: str = ""
    fields: list[EventField] = []


class Edge(BaseModel, frozen=True):
    """From one node's name to another's. `wait` marks the way out to a person and back."""

    source: str
    target: str
    wait: bool = False


class Graph(BaseModel):
    name: str
    doc: str = ""
    nodes: list[Node] = []
    edges: list[Edge] = []
