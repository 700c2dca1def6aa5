"""What a graph with groups compiles to."""

import pytest

from nextspeaker import Graph
from nextspeaker.authoring.graph import compiled_of
from support.conversations import graph_of, human, models
from support.group_graphs import group, plan_of


def targets(plan):
    return {source: list(row) for source, row in plan.edges.items()}


@pytest.mark.parametrize(
    ("join", "count"), [("", 3), ("join: all", 3), ("join: Any", 1), ("join: 2", 2)]
)
def test_a_join_becomes_a_count(join, count):
    yaml = f"speakers:\n a:\n b:\n c:\n panel: {{kind: parallel, speakers: [C, a, b], {join}}}"
    panel = compiled_of(Graph.parse(yaml)).plan.speakers["panel"]
    assert (panel.members, panel.join) == (("c", "a", "b"), count)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"transitions": {"*": "*"}},
        {"teams": {"all": "*"}},
        {"teams": {"desk": ["a", "writer", "panel"]}},
    ],
)
def test_members_get_no_edges_and_do_not_start(keys):
    graph = graph_of({**models("a", "b", "writer"), "panel": group("a", "b")}, **keys)
    assert targets(compiled_of(graph).plan) == {
        "a": [],
        "b": [],
        "writer": ["panel", "END"],
        "panel": ["writer", "END"],
    }
    assert (graph.start, graph.warnings) == ("writer", ())


def test_neither_a_group_nor_its_members_give_hints():
    plan = plan_of({**models("writer", "a"), "panel": group("a")}, routing={"hints": True})
    assert [name for name, it in plan.speakers.items() if it.routing.hints] == ["writer"]


def test_a_member_is_still_in_its_team_as_an_audience():
    speakers = {"writer": {"audience": "desk"}, "a": {}, "panel": group("a")}
    assert plan_of(speakers, teams={"desk": ["a", "panel"]}).audiences["writer"] == ("a", "panel")


def test_a_group_in_an_audience_stands_for_its_members_too():
    plan = plan_of({"writer": {"audience": "Panel"}, **models("a", "b"), "panel": group("B")})
    assert plan.audiences == {"writer": ("panel", "b")}
    assert plan.roster.audience(["panel"]) == ("panel", "b")  # as a post's is read


def test_a_renamed_member_stays_in_its_groups():
    graph = graph_of({"one": group("A", "b"), "two": group("a"), **models("a", "b")})
    speakers = compiled_of(graph.with_speaker("a", name="z")).plan.speakers
    assert (speakers["one"].members, speakers["two"].members) == (("z", "b"), ("z",))


def test_a_member_may_be_of_any_other_kind():
    members = {
        "model": {},
        "script": ["Yes."],
        "function": lambda _: "Yes.",
        "remote": {"kind": "remote", "call": "far"},
        "seat": human(timeout="1h", when_busy="reject", audience="model"),
        "child": graph_of(models("inner")),
    }
    graph = graph_of({**members, "panel": group(*members)})
    assert (compiled_of(graph).plan.members, graph.warnings) == (set(members), ())


def test_a_member_seat_is_a_seat_but_does_not_start():
    plan = plan_of({"signer": human(), "board": group("signer")})
    assert (plan.start, plan.seats, plan.starting_seat) == ("board", ("signer",), "")


def test_when_busy_and_parallel_tools_reach_the_plan():
    plan = plan_of({"user": human(when_busy="Interrupt"), "bot": {"parallel_tools": True}})
    user, bot = plan.speakers.values()
    assert (user.when_busy, bot.parallel_tools) == ("interrupt", True)


def test_the_defaults_written_out_change_no_version():
    spelt_out = {"user": human(when_busy="note"), "bot": {"parallel_tools": False}}
    assert graph_of(spelt_out).version == graph_of({"user": human(), "bot": {}}).version
