"""A diagram, laid out by Graphviz."""

import re

from nextspeaker.analysis import notations
from nextspeaker.analysis.diagram import Diagram
from nextspeaker.extras import needing


def svg(diagram: Diagram, direction: str = "LR") -> str:
    with needing("svg", "SVG"):
        import pygraphviz
    graph = pygraphviz.AGraph(string=notations.dot(diagram))
    graph.graph_attr["rankdir"] = direction
    return str(graph.draw(format="svg", prog="dot").decode())


def compact_svg(diagram: Diagram) -> str:
    """Left to right or top to bottom, whichever comes out larger in a square."""

    def longer_side(picture: str) -> int:
        return max(map(int, re.findall(r'(?:width|height)="(\d+)pt"', picture)[:2]))

    return min((svg(diagram, direction) for direction in ("LR", "TB")), key=longer_side)
