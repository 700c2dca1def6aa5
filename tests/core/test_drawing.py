import re
from xml.etree import ElementTree

import pygraphviz
import pytest

from nextspeaker import Graph
from nextspeaker.analysis import notations
from nextspeaker.analysis.diagram import diagram_of
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker_service.doors.console.svg import svg
from support.conversations import EXAMPLE_GRAPHS, graph_of, human, models
from support.group_graphs import group

AWKWARD = [
    '"]; x -> y',
    "<script>alert(1)</script>",
    "a\\N&amp;b\\",
    "`**end**`",
    "%%{init}%%",
    "审稿人",
]


@pytest.mark.parametrize("path", EXAMPLE_GRAPHS, ids=lambda path: path.stem)
def test_the_arrows_are_the_machines_edges(path):
    graph = Graph.load(path)
    drawn = pygraphviz.AGraph(string=notations.dot(diagram_of(plan_of(graph))))
    arrows = set()
    for edge in drawn.edges():
        pair = tuple(drawn.get_node(end).attr["label"] for end in edge)
        if not (edge.attr["label"] or "").startswith(("approval of", "searches", "recalls")):
            arrows |= {pair, pair[::-1]} if edge.attr["dir"] == "both" else {pair}
    edges = {
        (source, target)
        for source in plan_of(graph).edges
        for target in plan_of(graph).edges[source]
    }
    never_taken = {("approver", "END")} if path.stem == "support_desk" else set()
    groups = {name: it.members for name, it in plan_of(graph).speakers.items() if it.members}
    to_members = {(name, member) for name, members in groups.items() for member in members}
    assert arrows == edges - never_taken | to_members | {("", graph.start)}
    outside_teams = set(groups).difference(*plan_of(graph).teams.values())
    assert len(drawn.subgraphs()) == len(plan_of(graph).teams or ()) + len(outside_teams)


def test_kinds_look_different_and_guards_label_their_edges():
    speakers = {"customer": {"kind": "human"}, "triage": {}, "refund": lambda _: "Paid."}
    edges = {"triage": {"to": "refund", "when": "vars.amount > 0", "max": 3}}
    graph = graph_of(speakers, transitions=edges, variables={"amount": 0})
    text = notations.mermaid(diagram_of(plan_of(graph)))
    for part in [
        'n0(["customer"])',
        'n1("triage")',
        'n2[["refund"]]',
        '|"vars.amount #62; 0, max 3"|',
    ]:
        assert part in text


def test_searches_are_drawn_apart_from_speakers_of_the_same_name():
    speakers = {
        "help": {"knowledge": ["help", "notes"], "memory": {"recall": {"by": "customer"}}},
        "b": {"knowledge": "help"},
        "me": {"kind": "human"},
    }
    keys = {"knowledge": {"help": {}, "notes": {}}, "memory": {"recall": True}}
    diagram = diagram_of(plan_of(graph_of(speakers, **keys)))
    drawn = pygraphviz.AGraph(string=notations.dot(diagram))
    searches = [
        (drawn.get_node(edge[0]).attr["label"], edge.attr["label"], target.attr["label"])
        for edge in drawn.edges()
        if (target := drawn.get_node(edge[1])).attr["shape"] == "cylinder"
    ]
    assert sorted(searches) == [
        ("b", "recalls", "older messages"),
        ("b", "searches", "help"),
        ("help", "recalls", "messages by customer"),
        ("help", "searches", "help"),
        ("help", "searches", "notes"),
    ]
    assert notations.mermaid(diagram).count('[("help")]') == 1


def boxes_in(drawn):
    return {
        box.graph_attr["label"]: ([node.attr["label"] for node in box.nodes()], boxes_in(box))
        for box in drawn.subgraphs()
    }


def test_a_group_is_a_box_around_its_members_even_those_that_another_has():
    speakers = {
        "panel": group("a", "b", "c", join=2),
        "race": group("a", "b", join="any"),
        "board": group("c"),
        **models("a", "b", "c"),
    }
    diagram = diagram_of(plan_of(graph_of(speakers, teams={"desk": ["board", "a"]})))
    assert boxes_in(pygraphviz.AGraph(string=notations.dot(diagram))) == {
        "waits for 2 of 3": (["panel", "a", "b", "c"], {}),
        "waits for any": (["race", "a", "b"], {}),
        "desk": (["board", "c"], {"waits for all": (["board", "c"], {})}),
    }


def test_a_group_in_mermaid():
    graph = graph_of({"panel": group("a", "b"), "a": {}, "b": human()})
    assert notations.mermaid(diagram_of(plan_of(graph))).splitlines()[2:13] == [
        '  subgraph box_n0["waits for all"]',
        '    n0[/"panel"\\]:::is_parallel',
        '    n1("a"):::is_llm',
        '    n2(["b"]):::is_human',
        "  end",
        "  style box_n0 fill:#f0fdfa,stroke:#0d9488,color:#1f2937",
        '  n3((("END"))):::is_end',
        "  start --> n0",
        "  n0 --> n3",
        "  n0 -.-> n1",
        "  n0 -.-> n2",
    ]


def test_any_name_stays_text():
    diagram = diagram_of(plan_of(graph_of(models(*AWKWARD), teams={AWKWARD[1]: AWKWARD})))
    picture = ElementTree.fromstring(svg(notations.dot(diagram)))
    assert {it.text for it in picture.iterfind(".//{*}text")} == {*AWKWARD, "END"}
    assert picture.find(".//{*}script") is None

    labels = re.findall('"(.*)"', notations.mermaid(diagram))
    assert not any(re.search(r'["<>`*%&\\]', label) for label in labels)
    decoded = {re.sub(r"#(\d+);", lambda it: chr(int(it[1])), label) for label in labels}
    assert decoded == {*AWKWARD, "END", " "}
