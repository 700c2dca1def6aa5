"""`check`, `replay`, `stats`, `draw` and `export`."""

import json
from functools import reduce
from pathlib import Path

import pytest

from nextspeaker import Engine, Reply
from nextspeaker.analysis.replay import Replay
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker.conversation.fold import apply
from nextspeaker.conversation.state import Address, blank_state
from support.conversations import graph_of, human, play, settle, yaml_of
from support.model_server import Gate, calls, says
from support.processes import nextspeaker

SPEAKERS = {"a": {"tools": "t"}, "b": ["Bee."], "c": ["Sea."], "me": human(timeout="1h")}
KEYS = {
    "transitions": {"a": ["b", {"to": "c", "when": "vars.n > 0"}, "me"], "me": ["b", "c"]},
    "variables": {"n": 1},
    "tools": {"t": "os:getcwd"},
}


def write(text, name="g.yaml"):
    Path(name).write_text(text)


async def test_check_reports_an_orphan_a_misspelling_and_a_loop_at_once():
    write("speakers:\n  a:\n  b:\n  orphan:\ntransitions:\n  a: [b, orfan]\n  b: a\n  orphan: END")
    result = await nextspeaker("check", "g.yaml", "--json")
    found = [json.loads(line) for line in result.out.splitlines()]
    assert result.code == 1
    assert [(it["line"], it["code"], it["severity"]) for it in found] == [
        (4, "isolated_speaker", "warning"),
        (6, "unknown_speaker", "error"),
        (6, "no_exit", "warning"),
    ]


async def test_strict_fails_on_a_warning():
    write("speakers: {a: , b: }\ntransitions: {a: END}")
    assert [(await nextspeaker("check", "g.yaml", *it)).code for it in ([], ["--strict"])] == [0, 1]


@pytest.fixture
async def recorded(model):
    model.will(
        calls(("t", {}), text="NEXT: c"),
        "NEXT: b",
        "NEXT: c",
        "NEXT: <nobody>",
        '{"next": "c"}',
        "NEXT: me",
    )
    async with Engine() as engine:
        for name in ("to-b", "to-c", "selected", "person"):
            await play(engine, graph_of(SPEAKERS, **KEYS), conversation_id=name)
        await engine.post("person", "# <b>Hi</b>\n  1. x", author="*Ada*", next="b", audience="b")
        await settle(engine, "person")


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({}, []),
        ({"forbidden": {"a": "c"}}, ["selected", "to-c"]),
        ({"forbidden": {"me": "b"}}, ["person"]),
        ({"forbidden": {"me": "c"}}, []),
        ({"variables": {"n": 0}}, ["selected", "to-c"]),
        ({"routing": {"on_illegal": "round_robin"}}, ["selected"]),
        ({"limits": {"max_turns": 2}}, ["person"]),
        ({"start": "me"}, ["person", "selected", "to-c", "to-b"]),
    ],
    ids=str,
)
async def test_replay(recorded, model, edit, expected):
    write(yaml_of(SPEAKERS, **KEYS | edit))
    stored = Path("nextspeaker.db").read_bytes
    before, made = stored(), len(model.requests)
    result = await nextspeaker("replay", "g.yaml", "--json")
    assert [json.loads(line)["conversation_id"] for line in result.out.splitlines()] == expected
    assert result.code == bool(expected)
    assert f"{len(expected)} of 4 conversations" in result.err
    assert (stored(), len(model.requests)) == (before, made)


async def test_stats_leave_out_what_a_fork_copied(recorded):
    assert (await nextspeaker("fork", "to-c", "--after-seq", "3", "--fork-id", "f")).out == "f\n"
    report = json.loads((await nextspeaker("stats", "test", "--json")).out)
    assert {it["speaker"]: it for it in report["speakers"]}["a"] == {
        "speaker": "a",
        "turns": 4,
        "legal_hints": 3,
        "refused_hints": 1,
        "missing_hints": 0,
        "tokens": 90,
        "selection_tokens": 15,
        "cost": 0,
    }
    assert {"speaker": "a", "next": "c", "count": 2} in report["edges"]
    assert [it["reason"] for it in report["refusals"]] == ["unknown_speaker"]
    assert "3 (75%)" in (await nextspeaker("stats")).out


async def test_a_drawing_shows_the_path_and_the_refusals(recorded):
    drawing = (await nextspeaker("draw", "--conversation", "selected")).out
    assert '-.->|"refused ×1"|' in drawing
    assert 'n0 -->|"vars.n #62; 0, ×1"| n2' in drawing


async def test_exports_keep_text_as_text_and_secrets_secret(recorded):
    markdown = (await nextspeaker("export", "person")).out
    assert "### me (\\*Ada\\*)" in markdown
    assert "> \\# \\<b\\>Hi\\</b\\>  \n> &nbsp;&nbsp;1\\. x  \n" in markdown
    assert "Hi" not in (await nextspeaker("export", "person", "--viewer", "c")).out
    lines = (await nextspeaker("export", "person", "--format", "jsonl")).out.splitlines()
    said = [(it["speaker"], it["author"], it["role"]) for it in map(json.loads, lines)]
    assert said == [("a", "", "ai"), ("me", "*Ada*", "human"), ("b", "", "ai")]


async def test_init_points_editors_at_the_schema():
    await nextspeaker("init")
    modeline = Path("graph.yaml").read_text().splitlines()[0]
    assert modeline == "# yaml-language-server: $schema=graph.schema.json"
    assert Path("graph.schema.json").read_text() == (await nextspeaker("schema")).out


@pytest.mark.parametrize(
    ("speaker", "replies", "limits"),
    [
        ({}, ["Hm.", says(Gate())], {"max_duration": "2s"}),
        ({"model": {"starts_in_reasoning": True}}, ["NEXT: c. In <think>.</think>Hi", "b"], {}),
        (lambda _: Reply("TERMINATE", next="b"), [], {"max_turns": 1}),
    ],
    ids=["time runs out in a selection", "reasoning", "a next that is not logged"],
)
async def test_odd_endings_are_no_difference(engine, model, speaker, replies, limits):
    model.will(*replies)
    graph = graph_of({"a": speaker, "b": ["TERMINATE"], "c": ["x"]}, limits=limits)
    events = await play(engine, graph, skip_deltas=True)
    start = blank_state(Address("default", "c"), events[0].time)
    replay = Replay(reduce(apply, events, start), plan_of(graph), plan_of(graph))
    assert list(filter(None, map(replay.feed, events))) == []
