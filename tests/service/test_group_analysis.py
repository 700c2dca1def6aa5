"""`replay`, `stats` and `export`, of groups and of people who cut in."""

import asyncio
import json
import re
from pathlib import Path

import pytest

from nextspeaker import Graph, Reply
from nextspeaker.api.hosting.archive import Archive
from nextspeaker.api.hosting.graphs import plan_of
from support.conversations import first, graph_of, human, models, play, settle, yaml_of
from support.group_graphs import ALL_AGREE, ONE_OBJECTS, VOTER, group
from support.model_server import Gate, Refusal, calls, says
from support.processes import nextspeaker

PANEL = {"panel": group("a", "b"), "a": VOTER, "b": VOTER, "yes": ["Yes."], "no": ["No."]}
VERDICT = {"panel": [{"to": "yes", "when": ALL_AGREE}, {"to": "no", "when": ONE_OBJECTS}]}
CHAT = {"me": "bot", "bot": ["me", "other"], "other": "me"}


def pay(amount: int):
    return "paid"


@pytest.fixture
def differences(store):
    async def replay(graph):
        async with Archive(store) as archive:
            found = [it async for it in archive.replay(plan_of(graph))]
        assert found
        return [f"{it.turn} {it.speaker}: {it.was}; {it.now}" for it in found if it]

    return replay


@pytest.fixture
def cli(store):
    async def run(*args):
        result = await nextspeaker(*args, "--store", store)
        assert (result.code, result.err) == (0, "")
        return result.out

    return run


def chat(when_busy="note", **keys):
    speakers = {"me": human(when_busy=when_busy), "bot": keys.pop("bot", {}), "other": ["Other."]}
    return graph_of(speakers, **{"transitions": CHAT, **keys})


async def speaking(engine, model, graph, *later_replies):
    model.will(says("One,", gate := Gate(), " two. NEXT: me"), *later_replies)
    await play(engine, graph)
    await engine.post("c", "Count.")
    await first(engine.watch("c"), "delta")
    return gate


@pytest.mark.parametrize(
    ("speakers", "edges", "expected"),
    [
        ({}, VERDICT, None),
        (
            {},
            {"panel": [{"to": "yes", "when": ONE_OBJECTS}, {"to": "no", "when": ALL_AGREE}]},
            "1 panel: hands off to no; hands off to yes",
        ),
        (
            {"panel": group("a", "b", join="any")},
            VERDICT,
            "1 panel: asks a, b and waits for 2; asks a, b and waits for 1",
        ),
        (
            {"panel": group("a", "c"), "b": None, "c": VOTER},
            VERDICT,
            "1 panel: asks a, b and waits for 2; asks a, c and waits for 2",
        ),
        ({"panel": {}}, {"panel": "no"}, "1 panel: asks a, b and waits for 2; speaks alone"),
        ({"no": group("a")}, VERDICT, "2 no: speaks alone; asks a and waits for 1"),
        ({"b": {"output": {"ok": "boolean", "why": "string"}}}, VERDICT, "1 b: replies; is rejec"),
    ],
    ids=["none", "guards", "join", "members", "no group", "a new group", "a member's output"],
)
async def test_an_edit_to_a_group(engine, model, differences, speakers, edges, expected):
    model.will_as("a", '{"ok": true}')
    model.will_as("b", '{"ok": false}')
    await play(engine, graph_of(PANEL, transitions=VERDICT))
    kept = {name: it for name, it in (PANEL | speakers).items() if it is not None}
    found = await differences(graph_of(kept, transitions=edges))
    assert [it[: len(expected or "")] for it in found] == [expected] * bool(expected)


@pytest.mark.parametrize(
    ("least", "expected"),
    [
        (5, []),
        (0, ["1 a: runs pay unasked; asks boss before it runs pay"]),
        (50, ["1 b: asks boss before it runs pay; runs pay unasked"]),
    ],
)
async def test_members_calls_are_replayed_though_their_ids_are_alike(
    engine, model, differences, least, expected
):
    def graph(least):
        approve = {"by": "boss", "when": f"args.amount > {least}"}
        speakers = {"panel": group("a", "b"), "a": {"tools": "pay"}, "b": {"tools": "pay"}}
        return graph_of(
            speakers | {"boss": human()}, tools={"pay": {"call": pay, "approve": approve}}
        )

    model.will_as("a", calls(("pay", {"amount": 1})), "Done.")
    model.will_as("b", calls(("pay", {"amount": 10})), "Done.")
    await play(engine, graph(5))
    await engine.decide_approval("c", (await engine.get("c")).waiting.approval.id, True)
    await settle(engine)
    assert await differences(graph(least)) == expected


async def test_a_members_timeout_is_replayed(engine, differences):
    def graph(**keys):
        return graph_of({"panel": group("me"), "me": human(**keys)})

    await play(engine, graph(timeout="1ms"))
    await settle(engine, follow=True)
    assert await differences(graph(timeout="1ms")) == []
    assert await differences(graph()) == ["1 me: times out; keeps waiting (it has no timeout)"]


@pytest.mark.parametrize("then", ["nothing", "cancel", "fork", "budget", "take over", "resume"])
async def test_a_group_that_is_stopped_is_no_difference(engine, model, differences, then):
    model.will_as("a", "Done. NEXT: z")
    model.will_as("b", Refusal(400), "Better.")
    limits = {"max_total_tokens": 1} if then == "budget" else {}
    speakers = {"panel": group("a", "b"), **models("a", "b"), "z": ["Zed."]}
    await play(engine, graph := graph_of(speakers, limits=limits))
    if then == "cancel":
        await engine.cancel("c")
    elif then == "fork":
        await engine.fork("c", 2)
    elif then == "take over":
        await engine.take_over("c", "Ada")
        await engine.post("c", "Mine.", speaker="b")
    elif then == "resume":
        await engine.resume("c")
    await settle(engine)
    assert await differences(graph) == []


async def test_members_that_are_graphs_are_no_difference(engine, differences):
    Path("kid.yaml").write_text(yaml_of({"x": ["X."]}, name="kid"))
    kid = {"kind": "graph", "graph": "kid.yaml"}
    Path("g.yaml").write_text(yaml_of({"panel": group("a", "b"), "a": kid, "b": kid}))
    await play(engine, Graph.load("g.yaml"))
    assert [await differences(Graph.load(it)) for it in ("g.yaml", "kid.yaml")] == [[], []]


@pytest.mark.parametrize("when_busy", ["note", "queue", "interrupt"])
async def test_a_post_that_cuts_in_is_no_difference(engine, model, differences, when_busy):
    gate = await speaking(engine, model, chat(when_busy), "NEXT: other")
    await engine.post("c", "Stop. NEXT: other")
    gate.open()
    await settle(engine)
    assert await differences(chat(when_busy)) == []


async def test_a_queued_turn_is_decided_again(engine, model, differences):
    gate = await speaking(engine, model, chat("queue"), "NEXT: me")
    await engine.post("c", "Stop.")
    gate.open()
    await settle(engine)
    once = CHAT | {"me": [{"to": "bot", "max": 1}, {"to": "other", "when": "turns > 1"}]}
    assert await differences(chat("queue", transitions=once)) == [
        "3 me: hands off to bot; hands off to other"
    ]
    assert await differences(chat("note")) == [
        "3 me: hands off to bot; keeps waiting (its post is not queued)"
    ]


async def test_what_an_interrupted_attempt_called_is_forgotten(engine, model, differences):
    started, may_end = asyncio.Event(), asyncio.Event()

    async def transfer():
        started.set()
        await may_end.wait()
        return Reply("Done.", next="other")

    graph = chat("interrupt", bot={"tools": "transfer"}, tools={"transfer": transfer})
    model.will(calls(("transfer", {}), text="A moment, while I transfer you."), "NEXT: me")
    await play(engine, graph)
    await engine.post("c", "Go.")
    await started.wait()
    await engine.post("c", "Stop.")
    may_end.set()
    assert [it.handoff.next for it in await settle(engine) if it.handoff] == ["bot", "me"]
    assert await differences(graph) == []


async def test_a_person_in_a_models_place_is_replayed_as_a_person(engine, model, differences):
    await speaking(engine, model, chat())
    await engine.take_over("c", "Ada")
    await engine.post("c", "They wrote NEXT: me", speaker="bot", next="other")
    await settle(engine)
    assert await differences(chat()) == []
    (found,) = await differences(chat(forbidden={"bot": "other"}))
    assert found.startswith("2 bot: hands off to other; is refused")


async def test_stats_count_each_member_once(engine, model, cli):
    slow, priced = Gate(), {"model": {"prices": {"input": 1e6, "output": 1e6}}}
    model.will_as("slow", says("So", slow))
    model.will_as("a", calls(("pay", {"amount": 1})), says(a := Gate(), "Done. NEXT: z"))
    speakers = {"panel": group("a", "slow", join=1), "a": {"tools": "pay", **priced}, "slow": {}}
    graph = graph_of(speakers | {"z": ["Zed."]}, transitions={"panel": "z"}, tools={"pay": pay})
    await engine.create(graph, conversation_id="c")
    await slow.reached.wait()
    a.open()
    total = (await settle(engine))[-1].ended.usage
    report = json.loads(await cli("stats", "--json"))
    counted = ("turns", "cancelled", "legal_hints", "missing_hints", "tokens", "cost")
    assert {it["speaker"]: [it[key] for key in counted] for it in report["speakers"]} == {
        "panel": [1, 0, 0, 0, total.total_tokens - 30, 0],
        "a": [1, 0, 0, 0, 30, 30],
        "slow": [0, 1, 0, 0, 0, 0],
        "z": [1, 0, 0, 0, 0, 0],
    }
    assert {"speaker": "panel", "next": "z", "count": 1} in report["edges"]


async def test_stats_count_an_interruption_as_no_turn(engine, model, cli):
    await speaking(engine, model, chat("interrupt"), "NEXT: me")
    await engine.post("c", "Stop.")
    await settle(engine)
    _, bot = json.loads(await cli("stats", "--json"))["speakers"]
    tokens = (await engine.get("c")).usage.total_tokens
    counted = ("turns", "interruptions", "legal_hints", "missing_hints", "tokens")
    assert [bot[key] for key in counted] == [1, 1, 1, 0, tokens]


async def exported(engine, cli):
    """The Markdown, without its times and empty lines. The JSON must be as ListMessages has it."""
    lines = map(json.loads, (await cli("export", "c", "--format", "jsonl")).splitlines())
    listed = [(it.speaker, it.turn, it.text) for it in await engine.list_messages("c")]
    assert [(it["speaker"], it["turn"], it["text"]) for it in lines] == listed
    markdown = re.sub(r"\*\d{4}-.*? UTC(\*|, )", "", await cli("export", "c"))
    return [line.strip("*> #") for line in markdown.splitlines() if line][1:]


async def test_exporting_a_group(engine, cli):
    speakers = {"*panel*": group("ann", "b", "cy", join=2), "ann": human(), "cy": human()}
    await play(engine, graph_of(speakers | {"b": ["Bee."]}))
    await engine.post("c", "Aside.", speaker="cy", keep_floor=True)
    asks, within = r"\*panel\* asks ann, b, cy at once, and waits for 2.", "in \\*panel\\"
    assert await exported(engine, cli) == [asks, "b", within, "Bee.", "cy", "Aside."]
    await engine.post("c", "Ann's.", speaker="ann")
    assert (await exported(engine, cli))[1:-2] == [
        *["ann", within, "Ann's.", "b", within, "Bee."],
        *[r"\*panel\* joined without cy.", "cy", "Aside."],
    ]


@pytest.mark.parametrize(
    ("when_busy", "expected"),
    [
        ("note", ["One, two.", "me", "Stop."]),
        ("queue", ["One, two.", "me", "queued", "Stop.", "bot", "Fine."]),
        ("interrupt", ["interrupted", "One,", "me", "Stop.", "bot", "Fine."]),
    ],
)
async def test_exporting_a_post_that_cut_in(engine, model, cli, when_busy, expected):
    gate = await speaking(engine, model, chat(when_busy), "Fine. NEXT: me")
    await engine.post("c", "Stop.")
    gate.open()
    await settle(engine)
    assert await exported(engine, cli) == ["me", "Count.", "bot", *expected]


async def test_exporting_a_takeover_and_a_post_that_is_still_queued(engine, model, cli):
    await speaking(engine, model, chat("queue"))
    await engine.post("c", "Stop.")
    await engine.take_over("c", "Ada")
    assert (await exported(engine, cli))[2:] == [
        *["bot", "interrupted", "One,", "Ada took over from bot."],
        *["me", "still queued", "Stop."],
    ]
