"""DOT, laid out by Graphviz. As a program, it turns stdin into the more compact of two layouts."""

import re
import sys

from nextspeaker.api.hosting import needing


def svg(dot: str, direction: str = "LR") -> str:
    with needing("svg", "SVG"):
        import pygraphviz
    graph = pygraphviz.AGraph(string=dot)
    graph.graph_attr["rankdir"] = direction
    return str(graph.draw(format="svg", prog="dot").decode())


def _longer_side(picture: str) -> int:
    return max(map(int, re.findall(r'(?:width|height)="(\d+)pt"', picture)[:2]))


if __name__ == "__main__":
    source = sys.stdin.buffer.read().decode()
    sys.stdout.buffer.write(min(svg(source), svg(source, "TB"), key=_longer_side).encode())
