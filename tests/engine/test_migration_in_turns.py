"""Moving a conversation whose turn has begun: it waits for an approval, a group or a child."""

import asyncio

import pytest

from nextspeaker import Engine, RefusedError, Reply
from support.conversations import (
    QUICK_RETRIES,
    bodies,
    graph_of,
    human,
    outline,
    play,
    settle,
    yaml_of,
)
from support.group_graphs import ALL_AGREE, VOTER, group
from support.migrations import move, refusal, say, start
from support.model_server import Refusal, calls
from support.stores import with_each_store


@pytest.fixture
async def engine(model, store):
    tools = {"name": "string:capwords", "other": "textwrap:dedent"}
    async with Engine(store, config=QUICK_RETRIES | {"tools": tools}) as it:
        yield it


def approved_by(seat, call="name"):
    return {"name": {"call": call, "approve": seat}}


BOT = {"tools": "name", "audience": "boss"}
DESK = {"bot": BOT, "boss": human(timeout="1h"), "me": human()}


@pytest.fixture
async def asked(engine, model):
    model.will(calls(("name", {"s": "canary"})), "Done.")
    events = await start(engine, DESK, tools=approved_by("boss"), transitions={"bot": "me"})
    return events[-1].waiting


@with_each_store
async def test_a_held_call_is_decided_after_the_move_under_the_same_id(engine, model, asked):
    aide = {"tools": "name", "audience": "chief", "instructions": "Be new."}
    speakers, renames = {"aide": aide, "chief": DESK["boss"]}, {"bot": "aide", "boss": "chief"}
    keys = {"tools": approved_by("chief"), "transitions": {"aide": "END"}}
    moved = await move(engine, speakers, renames, **keys)
    question = moved.waiting
    assert (question.approval, question.deadline) == (asked.approval, asked.deadline)
    assert [it.id for it in await engine.list_conversations(awaiting="chief")] == ["c"]
    assert (await engine.fork("c", moved.last_seq - 1)).waiting.speaker == "chief"

    await engine.decide_approval("c", asked.approval.id, True, seats=["chief"])
    assert outline(await settle(engine))[-3:-1] == ["name = Canary", "aide: Done."]
    assert ("Be new." in model.prompt(1), "Canary" in model.prompt(1)) == (True, True)
    assert (await engine.get_prompt("c", 1)).exact


async def test_a_held_call_stays_held_though_the_new_version_would_not_ask(engine, asked):
    before = await engine.get("c")
    moved = await move(engine, DESK, tools={"name": {"call": "name"}})
    assert (moved.waiting, moved.last_seq) == (asked, before.last_seq + 1)


@pytest.mark.parametrize(
    ("edit", "tools", "cause"),
    [
        ({}, approved_by("boss", "other"), "leads to other code"),
        ({"bot": {"audience": "boss"}}, approved_by("boss"), "is gone"),
        ({}, approved_by("me"), "'boss', who is replaced"),
        ({"boss": {}}, {"name": {"call": "name"}}, "'boss', who is replaced"),
        ({"bot": {"tools": "name"}}, approved_by("boss"), "more would now hear it"),
        ({"bot": BOT | {"audience": ["boss", "me"]}}, approved_by("boss"), "more would now hear"),
        ({"bot": human(audience="boss")}, approved_by("boss"), "its kind"),
    ],
)
async def test_a_held_call_must_mean_what_it_meant(engine, asked, edit, tools, cause):
    refused = await refusal(engine, DESK | edit, tools=tools)
    assert refused.startswith("INSIDE_TURN: 'bot'")
    assert cause in refused


async def test_a_model_that_failed_after_a_call_is_mended_and_calls_on(engine, model):
    model.will(calls(("name", {"s": "a"})), Refusal(400), calls(("name", {"s": "b"})), "Done.")
    keys = {"tools": {"name": {"call": "name"}}, "transitions": {"bot": "END"}}
    assert (await start(engine, {"bot": {"tools": "name"}}, **keys))[-1].paused
    await move(engine, {"bot": {"tools": "name", "instructions": "Mended."}}, **keys)
    await engine.resume("c")
    assert [it.result for it in bodies(await settle(engine), "tool_returned")] == ["A", "B"]


def board(*members):
    voters = {name: human(**VOTER) for name in members}
    return {"board": group(*members), **voters, "press": ["Out."], "spy": human()}


VOTED = {"board": [{"to": "press", "when": ALL_AGREE}], "press": "END"}


@with_each_store
async def test_a_group_keeps_its_replies_and_waits_for_the_rest(engine):
    ann = human(**VOTER, audience=["press", "spy"], sets=["n", "gone"])
    speakers = board("ann", "bob") | {"ann": ann}
    await start(engine, speakers, transitions=VOTED, variables={"n": 0, "gone": 0})
    await say(engine, "Canary.", speaker="ann", data={"ok": True}, variables={"n": 1, "gone": 1})
    speakers = board("anna", "rob")
    del speakers["spy"]
    renames, keys = {"ann": "anna", "bob": "rob"}, {"transitions": VOTED, "variables": {"N": 0.5}}
    await engine.put_graph(yaml_of(speakers, **keys))
    preview = await engine.migrate("c", renames, dry_run=True)
    assert preview.waiting == (await engine.migrate("c", renames)).waiting
    assert preview.waiting.speakers == ("rob",)
    assert [it.id for it in await engine.list_conversations(awaiting="rob")] == ["c"]
    await move(engine, board("anna", "rob"), **keys)

    events = await say(engine, "Yes.", speaker="rob", data={"ok": True})
    said = [(it.speaker, it.text) for it in bodies(events, "message")]
    assert said == [("anna", "Canary."), ("rob", "Yes."), ("press", "Out.")]
    assert (await engine.get("c")).variables == {"N": 1.0}
    heard = [str(await settle(engine, viewer=it)) for it in ("press", "spy", "rob")]
    assert ["Canary" in it for it in heard] == [True, False, False]


@pytest.mark.parametrize(
    ("speakers", "cause"),
    [
        (board("ann", "bob", "cy"), "members or `join`"),
        (board("ann", "bob") | {"board": group("ann", "bob", join="any")}, "members or `join`"),
        (board("ann", "bob") | {"ann": VOTER}, "members or `join`"),
        (
            board("ann", "bob") | {"ann": human(output={"ok": "boolean", "no": "string"})},
            "`output`",
        ),
    ],
)
async def test_a_reply_counts_only_in_the_group_that_it_was_given_to(engine, speakers, cause):
    await start(engine, board("ann", "bob"), transitions=VOTED)
    await say(engine, "Yes.", speaker="ann", data={"ok": True})
    assert cause in await refusal(engine, speakers, transitions=VOTED)


@pytest.mark.parametrize("was_about_press", [False, True])
async def test_a_vote_on_something_else_is_no_approval(engine, was_about_press):
    edges = VOTED if was_about_press else {"board": "END"}
    await start(engine, board("ann", "bob"), transitions=edges)
    await say(engine, "Yes.", speaker="ann", data={"ok": True})
    await move(engine, board("ann", "bob"), transitions=VOTED, task="On the way.")
    keys = {"transitions": VOTED, "rules": [{"to": "press", "through": "board"}]}
    if was_about_press:
        await move(engine, board("ann", "bob"), **keys)
    else:
        assert "RULE_BROKEN: what 'board' has" in await refusal(engine, board("ann", "bob"), **keys)


async def test_a_tools_no_does_not_become_a_yes_while_a_later_call_is_held(model, store):
    def version(edges, **keys):
        speakers = {"boss": {"tools": ["choose", "log"]}, "desk": human(), "press": human()}
        tools = {
            "choose": lambda: Reply("No.", next="desk"),
            "log": {"call": lambda: "Logged.", "approve": "desk"},
        }
        return graph_of(speakers, tools=tools, transitions=edges, **keys)

    model.will(calls(("choose", {}), ("log", {})))
    new = version({"boss": "desk", "desk": "press"}, rules=[{"to": "press", "through": "boss"}])
    async with Engine(store, graphs=[new]) as engine:
        await play(engine, version({"boss": ["desk", "press"], "desk": "END"}))
        with pytest.raises(RefusedError, match="could not lead to 'press'"):
            await engine.migrate("c")


async def test_a_members_code_that_a_pause_let_run_is_called_again_on_the_new_version(store):
    began, may_end = asyncio.Event(), asyncio.Event()

    async def old(turn):
        began.set()
        await may_end.wait()
        return "Old."

    def version(code, n):
        speakers = {"all": group("bot", "me"), "bot": code, "me": human()}
        return graph_of(speakers, transitions={"all": "END"}, variables=n)

    new = version(lambda turn: Reply(f"New {turn.variables['n']}."), {"n": 1})
    async with Engine(store, graphs=[new]) as engine:
        await engine.create(version(old, {}), conversation_id="c")
        await began.wait()
        await engine.pause("c")
        await engine.migrate("c")
        may_end.set()
        await engine.resume("c")
        assert [it.message.text for it in bodies(await settle(engine), "member_replied")] == [
            "New 1."
        ]


TEAM = {"kind": "graph", "graph": "inner"}


async def put_inner(engine, text):
    speakers, edges = {"me": human(), "bot": [text]}, {"me": "bot", "bot": "END"}
    await engine.put_graph(yaml_of(speakers, transitions=edges, name="inner"))


@with_each_store
async def test_a_child_finishes_its_turn_for_the_new_version(engine):
    await put_inner(engine, "Inside.")
    asked = (await start(engine, {"team": TEAM, "bot": ["Old."]}))[-1].waiting
    speakers, edges = {"crew": TEAM, "aide": ["New."]}, {"crew": "aide", "aide": "END"}
    moved = await move(engine, speakers, {"team": "crew", "bot": "aide"}, transitions=edges)
    assert moved.waiting == asked
    assert bodies(await settle(engine, viewer="me"), "waiting") == [asked]  # in the child's names
    with pytest.raises(RefusedError, match="is part of 'c'"):
        await engine.migrate("c/1")

    events = await say(engine, "Hi.", expected_turn=asked.turn)
    assert outline(events)[-4:-1] == ["crew: Inside.", "crew -> aide (only)", "aide: New."]


async def test_a_running_child_keeps_its_version_and_its_deadline(engine):
    await put_inner(engine, "Inside.")
    await start(engine, {"team": TEAM})
    assert "`max_duration`" in await refusal(engine, {"team": TEAM}, limits={"max_duration": "1h"})
    await put_inner(engine, "Edited.")
    assert "which has been edited" in await refusal(engine, {"team": TEAM})


async def test_what_a_running_child_has_spent_counts_in_a_dry_run_too(engine, model):
    model.will("Hello.")
    await engine.put_graph(yaml_of({"bot": {}, "me": human()}, name="inner"))
    await start(engine, {"team": TEAM})
    refused = await refusal(engine, {"team": TEAM}, limits={"max_total_tokens": 10})
    assert refused.startswith("LIMIT_REACHED")
