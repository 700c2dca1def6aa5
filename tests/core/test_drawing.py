import re
from xml.etree import ElementTree

import pygraphviz
import pytest

from nextspeaker import Graph
from nextspeaker.analysis import notations
from nextspeaker.analysis.diagram import diagram_of
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker_service.doors.console.svg import svg
from support.conversations import EXAMPLES, graph_of, models

AWKWARD = [
    '"]; x -> y',
    "<script>alert(1)</script>",
    "a\\N&amp;b\\",
    "`**end**`",
    "%%{init}%%",
    "审稿人",
]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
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
    assert arrows == edges - never_taken | {("", graph.start)}
    assert len(drawn.subgraphs()) == len(plan_of(graph).teams or ())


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


def test_any_name_stays_text():
    diagram = diagram_of(plan_of(graph_of(models(*AWKWARD), teams={AWKWARD[1]: AWKWARD})))
    picture = ElementTree.fromstring(svg(notations.dot(diagram)))
    assert {it.text for it in picture.iterfind(".//{*}text")} == {*AWKWARD, "END"}
    assert picture.find(".//{*}script") is None

    labels = re.findall('"(.*)"', notations.mermaid(diagram))
    assert not any(re.search(r'["<>`*%&\\]', label) for label in labels)
    decoded = {re.sub(r"#(\d+);", lambda it: chr(int(it[1])), label) for label in labels}
    assert decoded == {*AWKWARD, "END", " "}
