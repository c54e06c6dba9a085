"""Where a graph's nodes and edges go. Graphviz places boxes of a given size; the drawing is our own."""

import threading
from dataclasses import dataclass

from workflows.core.graph import Edge, Graph, Node
from workflows.render.formatting import display_width

_MARGIN = 22
_WIDEST = 1100
_POINTS_PER_INCH = 72
_graphviz = threading.Lock()  # It keeps global state.


@dataclass(frozen=True)
class Box:
    """A node's centre and size, in pixels."""

    node: Node
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Curve:
    """An edge as an SVG path. `back` means that it leads to an earlier step, and so closes a loop."""

    edge: Edge
    path: str
    back: bool


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    boxes: list[Box]
    curves: list[Curve]


def lay_out(graph: Graph) -> Layout:
    """Top to bottom. If many parallel steps make that too wide to read, left to right."""
    tall = _layers(graph, "TB")
    if tall.width <= _WIDEST:
        return tall
    wide = _layers(graph, "LR")
    return wide if wide.width < tall.width else tall


def _layers(graph: Graph, direction: str) -> Layout:
    """In layers, with the start first and every loop's way back beside its way forward."""
    from pygraphviz import AGraph

    # Graphviz sees numbers only, so no name needs quoting and no font is looked up.
    ids = {node.name: str(number) for number, node in enumerate(graph.nodes)}
    back = _ways_back(graph)
    with _graphviz:
        dot = AGraph(directed=True, strict=False, rankdir=direction, nodesep=0.28, ranksep=0.34, mclimit=4)
        dot.graph_attr.update({"ranksep": 0.55} if direction == "LR" else {})
        dot.node_attr.update(shape="box", fixedsize="true", label="")
        dot.edge_attr.update(arrowhead="none")
        for node in graph.nodes:
            width, height = _size(node)
            dot.add_node(ids[node.name], width=width / _POINTS_PER_INCH, height=height / _POINTS_PER_INCH)
        for number, edge in enumerate(graph.edges):
            ends = (ids[edge.source], ids[edge.target])
            aside = edge in back or edge.wait
            dot.add_edge(*(ends[::-1] if edge in back else ends), key=str(number), id=number, weight=1 if aside else 4)
        dot.layout("dot")
        _, _, right, top = map(float, dot.graph_attr["bb"].split(","))
        centres = {str(node): str(node.attr["pos"]) for node in dot.nodes()}
        splines = {int(edge.attr["id"]): str(edge.attr["pos"]) for edge in dot.edges()}
        dot.close()

    def point(text: str) -> tuple[float, float]:
        x, y = map(float, text.split(","))
        return round(x + _MARGIN, 1), round(top - y + _MARGIN, 1)

    curves = []
    for number, edge in enumerate(graph.edges):
        points = ["{},{}".format(*point(text)) for text in splines[number].split()][:: -1 if edge in back else 1]
        curves.append(Curve(edge, f"M{points[0]} C{' '.join(points[1:])}", edge in back))
    boxes = [Box(node, *point(centres[ids[node.name]]), *_size(node)) for node in graph.nodes]
    return Layout(round(right + 2 * _MARGIN), round(top + 2 * _MARGIN), boxes, curves)


def _size(node: Node) -> tuple[float, float]:
    """Labels are monospaced, so their width is known without the reader's fonts."""
    columns = display_width(node.name)
    if node.kind in ("step", "person"):
        return max(round(columns * 7.9) + (58 if node.kind == "person" else 34), 104), 38
    return round(columns * 6.7) + 24, 24


def _ways_back(graph: Graph) -> set[Edge]:
    """The edges to draw upwards. Without them the graph has no loop."""
    leaving: dict[str, list[Edge]] = {node.name: [] for node in graph.nodes}
    for edge in graph.edges:
        leaving[edge.source].append(edge)
    back: set[Edge] = set()
    seen: set[str] = set()
    for root in sorted(graph.nodes, key=lambda node: node.kind != "start"):
        trail = {} if root.name in seen else {root.name: iter(leaving[root.name])}
        seen.add(root.name)
        while trail:
            onward = next(next(reversed(trail.values())), None)
            if onward is None:
                trail.popitem()
            elif onward.target in trail:
                back.add(onward)
            elif onward.target not in seen:
                seen.add(onward.target)
                trail[onward.target] = iter(leaving[onward.target])
    # An event that only leads back is itself part of the way back, unless it returns to the step that sent it.
    for node in graph.nodes:
        if node.kind == "event" and leaving[node.name] and back.issuperset(leaving[node.name]):
            takers = {edge.target for edge in leaving[node.name]}
            back.update(edge for edge in graph.edges if edge.target == node.name and edge.source not in takers)
    return back
