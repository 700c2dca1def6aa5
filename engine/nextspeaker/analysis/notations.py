"""A diagram as Mermaid, and as Graphviz's DOT."""

import re

from nextspeaker.analysis.diagram import Arrow, Diagram, Node
from nextspeaker.base.text import printable

_INK = "#1f2937"
_GROUP_FILL, _GROUP_OUTLINE = "#f0fdfa", "#0d9488"
# By kind: Mermaid's brackets, Graphviz's shape and style, the fill, and the outline.
_LOOKS = {
    "llm": ("()", "box", "rounded,filled", "#e0e7ff", "#4f46e5"),
    "human": ("([])", "ellipse", "filled", "#dcfce7", "#16a34a"),
    "function": ("[[]]", "component", "filled", "#fef3c7", "#d97706"),
    "remote": ("[[]]", "component", "filled", "#ffe4e6", "#e11d48"),
    "script": ("[]", "note", "filled", "#f3f4f6", "#6b7280"),
    "graph": ("{{}}", "box3d", "filled", "#fae8ff", "#a21caf"),
    "parallel": ("[/\\]", "trapezium", "filled", "#ccfbf1", _GROUP_OUTLINE),
    "start": ("(())", "point", "filled", _INK, _INK),
    "end": ("((()))", "doublecircle", "filled", "#ffffff", _INK),
    "stranger": ("[]", "box", "dashed", "#ffffff", "#dc2626"),
    "searched": ("[()]", "cylinder", "filled", "#cffafe", "#0891b2"),
}
# By style: the colour, the width, and whether it is dashed.
_STROKES = {
    "plain": ("#6b7280", 1, False),
    "faint": ("#d1d5db", 1, False),
    "taken": ("#2563eb", 2, False),
    "refused": ("#dc2626", 2, True),
    "approval": ("#16a34a", 1, True),
    "search": ("#0891b2", 1, True),
    "member": (_GROUP_OUTLINE, 1, True),
}


def mermaid(diagram: Diagram) -> str:
    lines, in_groups = ["flowchart LR"], diagram.members
    for index, (team, nodes) in enumerate(diagram.teams.items()):
        members = [line for node in nodes for line in _mermaid_part(node, in_groups.get(node.id))]
        if team:
            members = [f"subgraph t{index}[{_mermaid_text(team)}]", *_indented(members), "end"]
        lines += _indented(members)
    lines += _indented([_mermaid_arrow(arrow) for arrow in diagram.arrows])
    for kind in dict.fromkeys(node.kind for node in diagram.nodes):
        *_, fill, outline = _LOOKS[kind]
        lines.append(f"  classDef is_{kind} fill:{fill},stroke:{outline},color:{_INK}")
    lines += [f"  style {node.id} stroke-width:4px" for node in diagram.nodes if node.current]
    for style, (colour, width, _) in _STROKES.items():
        numbers = [str(n) for n, arrow in enumerate(diagram.arrows) if arrow.style == style]
        if numbers and style != "plain":
            lines.append(f"  linkStyle {','.join(numbers)} stroke:{colour},stroke-width:{width}px")
    return "\n".join(lines) + "\n"


def _mermaid_part(node: Node, members: list[Node] | None) -> list[str]:
    """A group keeps a node in its box, since arrows that end on a box are laid out badly."""
    if not members:
        return [_mermaid_node(node)]
    box, inside = f"box_{node.id}", _indented([_mermaid_node(it) for it in (node, *members)])
    look = f"style {box} fill:{_GROUP_FILL},stroke:{_GROUP_OUTLINE},color:{_INK}"
    return [f"subgraph {box}[{_mermaid_text(node.join)}]", *inside, "end", look]


def _mermaid_node(node: Node) -> str:
    brackets = _LOOKS[node.kind][0]
    half, label = len(brackets) // 2, _mermaid_text(node.label or " ")
    return f"{node.id}{brackets[:half]}{label}{brackets[half:]}:::is_{node.kind}"


def _mermaid_arrow(arrow: Arrow) -> str:
    line = "-.->" if _STROKES[arrow.style][2] else "<-->" if arrow.both_ways else "-->"
    label = f"|{_mermaid_text(arrow.label)}|" if arrow.label else ""
    return f"{arrow.source} {line}{label} {arrow.target}"


def _mermaid_text(text: str) -> str:
    """Within quotes Mermaid still reads HTML, Markdown and its own directives."""
    markup = r"[!-+/:-@\[-^`{-~]|(?<![^\W_])[-_]|_(?![^\W_])|(?<=\d)\.(?= )"
    return '"' + re.sub(markup, lambda found: f"#{ord(found[0])};", printable(text)) + '"'


def dot(diagram: Diagram) -> str:
    font = 'fontname="Helvetica,Arial,sans-serif"'
    lines = [
        f'graph [rankdir=LR, bgcolor="#ffffff", pad=0.2, nodesep=0.4, {font}, fontsize=12]',
        f'node [{font}, fontsize=12, fontcolor="{_INK}"]',
        f"edge [{font}, fontsize=10, arrowsize=0.7]",
    ]
    in_groups = diagram.members
    for index, (team, nodes) in enumerate(diagram.teams.items()):
        members = [line for node in nodes for line in _dot_part(node, in_groups.get(node.id))]
        if team:
            look = f'graph [label={_dot_text(team)}, style="rounded", color="#9ca3af"]'
            members = [f"subgraph cluster_{index} {{", *_indented([look, *members]), "}"]
        lines += members
    lines += map(_dot_arrow, diagram.arrows)
    return "\n".join(["digraph conversation {", *_indented(lines), "}"]) + "\n"


def _dot_part(node: Node, members: list[Node] | None) -> list[str]:
    if not members:
        return [_dot_node(node)]
    look = (
        f'graph [label={_dot_text(node.join)}, style="rounded,filled", '
        f'fillcolor="{_GROUP_FILL}", color="{_GROUP_OUTLINE}"]'
    )
    inside = _indented([look, *map(_dot_node, (node, *members))])
    return [f"subgraph cluster_{node.id} {{", *inside, "}"]


def _dot_node(node: Node) -> str:
    _, shape, style, fill, outline = _LOOKS[node.kind]
    more = {"start": ", width=0.12", "end": ", fontsize=9, margin=0.02"}.get(node.kind, "")
    return (
        f'{node.id} [label={_dot_text(node.label)}, shape={shape}, style="{style}", '
        f'fillcolor="{fill}", color="{outline}"{more}{", penwidth=3" * node.current}]'
    )


def _dot_arrow(arrow: Arrow) -> str:
    colour, width, dashed = _STROKES[arrow.style]
    looks = [f'color="{colour}"', f"penwidth={width}"]
    if arrow.label:
        ink = colour if width > 1 else _INK
        looks += [f"label={_dot_text(arrow.label)}", f'fontcolor="{ink}"']
    looks += ["dir=both"] * arrow.both_ways + ["style=dashed"] * dashed
    looks += ["constraint=false"] * (arrow.style == "refused")  # so that it moves no speaker
    return f"{arrow.source} -> {arrow.target} [{', '.join(looks)}]"


def _dot_text(text: str) -> str:
    """Graphviz reads both backslashes and HTML entities in a plain label."""
    escaped = printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"' + re.sub("[\ufffe\uffff]", "\ufffd", escaped) + '"'  # which XML cannot hold


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]
