"""Moving a conversation to its graph's current version: what is carried over, and what refused."""

import asyncio
from datetime import timedelta

import pytest

from nextspeaker import Engine, InvalidInputError, RefusedError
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
from support.group_graphs import group
from support.migrations import move, refusal, say, start
from support.model_server import Gate, Refusal, says
from support.stores import with_each_store

CHAT = {"me": "bot", "bot": "me"}
OLD, NEW = ({"me": human(), "bot": [text]} for text in ("Old.", "New."))


@pytest.fixture
async def engine(model, store):
    async with Engine(store, config=QUICK_RETRIES | {"tools": {"name": "string:capwords"}}) as it:
        yield it


@with_each_store
async def test_it_goes_on_with_the_new_version_and_is_moved_once(engine):
    await start(engine, OLD, transitions=CHAT)
    log, before = await say(engine, "One."), await engine.get("c")
    assert await engine.migrate("c") == before

    graph = await engine.put_graph(yaml_of(NEW, transitions=CHAT))
    preview = await engine.migrate("c", dry_run=True)
    assert (preview.graph_version, await engine.get("c")) == (graph.version, before)
    moved = await asyncio.gather(*(engine.migrate("c") for _ in range(3)))
    assert {(it.graph_version, it.last_seq) for it in moved} == {(graph.version, len(log) + 1)}

    events = await say(engine, "Two.")
    assert events[: len(log)] == log
    assert outline(events[len(log) :])[:4] == [
        "graph_changed",
        "me: Two.",
        "me -> bot (only)",
        "bot: New.",
    ]
    [changed] = bodies(events, "graph_changed")
    assert (changed.previous_version, changed.turn) == (before.graph_version, 3)


async def test_a_repeated_request_does_not_move_it_to_a_later_version(engine):
    await start(engine, OLD, transitions=CHAT)
    await engine.put_graph(yaml_of(NEW, transitions=CHAT))
    moved = await engine.migrate("c", request_id="r")
    await engine.put_graph(yaml_of(OLD, transitions=CHAT))
    assert await engine.migrate("c", request_id="r") == moved


@with_each_store
async def test_a_renamed_seat_is_asked_again_in_its_new_inbox_by_the_same_deadline(engine):
    asked = (await start(engine, {**OLD, "me": human(timeout="1h")}, transitions=CHAT))[-1].waiting
    speakers, edges = {"you": human(timeout="1h"), "bot": ["x"]}, {"you": ["bot", "END"]}
    moved = await move(engine, speakers, {"ME": "you"}, transitions=edges)
    assert (moved.waiting.speaker, moved.allowed) == ("you", ("bot", "END"))
    assert moved.waiting.deadline == asked.deadline
    assert [it.id for it in await engine.list_conversations(awaiting="you")] == ["c"]
    assert await engine.list_conversations(awaiting="me") == []

    await move(engine, {**speakers, "you": human(timeout="1ms")}, transitions={"you": "END"})
    assert "you passed" in outline(await settle(engine, follow=True))


async def test_counts_follow_a_rename(engine):
    edges = {"me": [{"to": "bot", "max": 2}, "END"], "bot": "me"}
    await start(engine, {"me": human(), "bot": ["First.", "Second."]}, transitions=edges)
    await say(engine, "One.")
    speakers = {"me": human(), "aide": ["First.", "Second."]}
    edges = {"me": [{"to": "aide", "max": 2}, "END"], "aide": "me"}
    await move(engine, speakers, {"bot": "aide"}, transitions=edges)
    events = await say(engine, "Two.")
    assert (bodies(events, "message")[-1].text, events[-1].waiting.allowed) == ("Second.", ("END",))
    own = await engine.list_messages("c", speaker="aide")
    assert [it.text for it in own] == ["First.", "Second."]


async def test_variables_keep_their_values_and_their_types(engine):
    speakers = {**OLD, "me": human(sets="n")}
    await start(engine, speakers, transitions=CHAT, variables={"n": 0, "kept": "a", "gone": 1})
    await say(engine, "Hi.", variables={"n": 7})
    refused = await refusal(engine, speakers, transitions=CHAT, variables={"n": "none"})
    assert refused.startswith("VARIABLE_CHANGED_TYPE: variable 'n'")
    moved = await move(engine, speakers, variables={"N": 0.5, "kept": "b", "new": [1]})
    assert moved.variables == {"N": 7.0, "kept": "a", "new": [1]}


@pytest.mark.parametrize(
    ("speakers", "renames", "keys", "reason"),
    [
        ({"you": human(), "bot": ["x"]}, {}, {}, "SPEAKER_GONE"),
        ({"all": group("me", "bot"), **OLD}, {}, {}, "SPEAKER_GONE"),
        ({"me": {}, "bot": ["x"]}, {}, {}, "SPEAKER_CHANGED"),
        (NEW, {}, {"limits": {"max_turns": 2}}, "LIMIT_REACHED"),
        (NEW, {}, {"limits": {"max_duration": "1ms"}}, "LIMIT_REACHED"),
        (NEW, {"me": "bot", "bot": "me"}, {}, "UNSAFE_RENAME"),
        ({"me": human()}, {"bot": "me"}, {}, "UNSAFE_RENAME"),
        ({"both": human()}, {"me": "both", "bot": "both"}, {}, "UNSAFE_RENAME"),
        ({"you": human(), **NEW}, {"me": "you"}, {}, "UNSAFE_RENAME"),
    ],
)
async def test_what_is_refused(engine, speakers, renames, keys, reason):
    await start(engine, OLD, transitions=CHAT)
    await say(engine, "Hi.")
    assert (await refusal(engine, speakers, renames, **keys)).startswith(reason)


async def test_a_name_that_another_once_had_is_no_new_name_but_ones_own_is(engine):
    await start(engine, {**OLD, "guest": human()})
    await move(engine, {"me": human(), "aide": ["x"]}, {"bot": "aide"})
    refused = await refusal(engine, {"me": human(), "guest": ["x"]}, {"aide": "guest"})
    assert refused.startswith("UNSAFE_RENAME")
    assert (await move(engine, OLD, {"aide": "bot"})).allowed == ("bot", "END")


@pytest.mark.parametrize("renames", [{"nobody": "bot"}, {"bot": "nobody"}, {"bot": 1}, ["bot"]])
async def test_a_wrong_rename_is_invalid(engine, renames):
    await start(engine, OLD)
    with pytest.raises(InvalidInputError):
        await move(engine, NEW, renames)


async def test_it_needs_a_current_version_and_a_conversation_that_goes_on(engine):
    await play(engine, graph_of(OLD))
    with pytest.raises(RefusedError, match="is not served here"):
        await engine.migrate("c")
    await engine.cancel("c")
    assert (await refusal(engine, NEW)).startswith("CONVERSATION_ENDED")


async def test_a_speaking_model_is_paused_first_and_then_speaks_by_the_new_version(engine, model):
    model.will(says("Ha", gate := Gate()), "Bonjour.")
    await start(engine, {"me": human(), "bot": {}}, transitions=CHAT)
    await engine.post("c", "Hi.")
    await gate.reached.wait()
    french = {"me": human(), "bot": {"instructions": "Speak French."}}
    assert "INSIDE_TURN: 'bot' is speaking" in await refusal(engine, french, transitions=CHAT)

    await engine.pause("c")
    assert (await engine.migrate("c")).status == "paused"
    await engine.resume("c")
    assert "bot: Bonjour." in outline(await settle(engine))
    assert ["Speak French." in model.prompt(n) for n in (0, 1)] == [False, True]


async def test_a_failed_speaker_can_be_mended_and_even_become_a_seat(engine, model):
    model.will(Refusal(400))
    assert (await start(engine, {"bot": {}, "me": human()}))[-1].paused
    await move(engine, {"bot": human(), "me": human()})
    assert (await engine.resume("c")).waiting.speaker == "bot"


async def test_a_client_chooses_among_the_new_versions_speakers(engine):
    keys = {"routing": {"on_missing": "manual"}}
    await start(engine, {"a": ["Hi."], "b": human(), "c": human()}, **keys)
    moved = await move(engine, {"z": ["Hi."], "b": human(), "d": human()}, {"a": "z"}, **keys)
    assert (moved.waiting.speaker, moved.allowed) == ("z", ("b", "d", "END"))
    assert (await engine.hand_off("c", "d")).waiting.speaker == "d"


async def test_a_takeover_follows_a_rename_and_covers_new_models(engine):
    await start(engine, {"me": human(), "bot": {}}, transitions=CHAT)
    await engine.take_over("c", "Sam")
    await say(engine, "Hi.")
    assert "is taken over" in await refusal(engine, NEW)
    moved = await move(engine, {"me": human(), "aide": {}, "more": {}}, {"bot": "aide"})
    assert (moved.waiting.speaker, moved.taken_over) == ("aide", {"aide": "Sam", "more": "Sam"})


async def test_a_queued_post_is_delivered_to_those_it_was_for_and_never_signs(engine, model):
    model.will(says(gate := Gate()), "Done.")
    speakers = {"bot": {}, "me": human(when_busy="queue"), "spy": human()}
    await engine.put_graph(yaml_of(speakers, transitions=CHAT))
    await engine.create("test", conversation_id="c")
    await gate.reached.wait()
    await engine.post("c", "Psst.", speaker="me", audience="spy")
    await engine.pause("c")
    signs = {**speakers, "me": human(require_next=True)}
    assert "has a queued post" in await refusal(engine, signs, transitions=CHAT)

    later, edges = {"bot": {}, "you": human()}, {"bot": "you", "you": "END"}
    await move(engine, later, {"me": "you"}, transitions=edges)
    await move(engine, later | {"spy": human()}, transitions=edges)
    await engine.resume("c")
    assert "you: Psst." in outline(await settle(engine))
    assert "Psst." not in str(await settle(engine, viewer="spy"))


@with_each_store
async def test_a_fork_has_the_version_of_its_point_and_a_lifetime_of_its_own(engine):
    await start(engine, OLD, transitions=CHAT)
    point = len(await say(engine, "One."))
    speakers, edges = {"you": human(), "bot": ["New."]}, {"you": "bot", "bot": "you"}
    await move(engine, speakers, {"me": "you"}, transitions=edges, limits={"max_duration": "1h"})
    for after_seq, seat, reply in [(point, "me", "Old."), (point + 1, "you", "New.")]:
        fork = await engine.fork("c", after_seq)
        assert fork.waiting.speaker == seat
        await engine.resume(fork.id)
        await engine.post(fork.id, "Two.")
        events = await settle(engine, fork.id)
        assert bodies(events, "message")[-1].text == reply
    [changed] = bodies(events, "graph_changed")
    assert changed.expire_time == fork.create_time + timedelta(hours=1)


async def test_it_runs_the_new_versions_code_and_an_earlier_fork_the_old(store):
    def saying(text):
        return graph_of({"me": human(), "bot": lambda turn: text}, transitions=CHAT, task=text)

    async with Engine(store, graphs=[saying("New.")]) as engine:
        await play(engine, saying("Old."))
        await engine.migrate("c")
        await engine.resume((await engine.fork("c", 2, fork_id="f")).id)
        for name, reply in {"c": "New.", "f": "Old."}.items():
            await engine.post(name, "Hi.")
            assert f"bot: {reply}" in outline(await settle(engine, name))


async def test_code_that_a_pause_let_run_is_called_again_with_the_new_names(store):
    began, heard = asyncio.Event(), []

    async def speak(turn):
        heard.append([it.speaker for it in turn.messages])
        if not began.is_set():
            began.set()
            await asyncio.Event().wait()
        return "Done."

    new = graph_of({"you": human(), "bot": speak}, transitions={"you": "bot", "bot": "you"})
    async with (
        Engine(store, graphs=[new], recover=True) as engine,
        Engine(store, graphs=[new], drive=False) as other,
    ):
        await play(engine, graph_of({"me": human(), "bot": speak}, transitions=CHAT))
        await engine.post("c", "Hi.")
        await began.wait()
        await other.pause("c")
        await other.migrate("c", {"me": "you"})
        await other.resume("c")
        assert "bot: Done." in outline(await settle(engine))
    assert heard == [["me"], ["you"]]


async def test_a_prompt_from_before_the_move_is_rebuilt_exactly(engine, model):
    model.will("One.", "Two.")
    await start(engine, {"me": human(), "bot": {"instructions": "Old."}}, transitions=CHAT)
    await say(engine, "Hi.")
    speakers, edges = {"you": human(), "aide": {}}, {"you": "aide", "aide": "you"}
    await move(engine, speakers, {"me": "you", "bot": "aide"}, transitions=edges)
    await say(engine, "Again.")
    assert [(await engine.get_prompt("c", turn)).exact for turn in (2, 4)] == [True, True]
    assert {"role": "assistant", "content": "One."} in model.requests[1]["messages"]


async def test_a_prompt_from_before_the_move_has_the_old_versions_tools(model, store):
    def version(text):
        def look_up():
            return text

        look_up.__doc__ = text
        speakers = {"bot": {"tools": "look_up"}, "me": human()}
        return graph_of(speakers, tools={"look_up": look_up}, transitions=CHAT, task=text)

    model.will("Hello.")
    async with Engine(store, graphs=[version("New.")]) as engine:
        await play(engine, old := version("Old."))
        assert (await engine.migrate("c")).graph_version != old.version
        assert (await engine.get_prompt("c", 1)).exact


PEOPLE = {name: human() for name in ("writer", "boss", "desk", "press")}
GATED = {"writer": "boss", "boss": ["desk", "writer"], "desk": "press", "press": "END"}
RULE = [{"to": "press", "through": "boss"}]


@pytest.mark.parametrize(
    ("edges", "hints", "is_safe"),
    [
        (GATED, [], True),
        (GATED, ["boss"], True),
        (GATED, ["boss", "desk"], True),
        (GATED, ["boss", "desk", "press"], True),
        (GATED | {"writer": ["boss", "desk"]}, ["desk"], False),
        (GATED | {"writer": "press"}, ["press"], False),
        (GATED | {"boss": "desk"}, ["boss", ""], False),  # it had no choice
        (GATED | {"desk": "writer", "boss": ["desk", "press"]}, ["boss", "desk"], False),  # a no
        (GATED | {"press": "desk"}, ["boss", "desk", "press", "desk"], False),  # used up
    ],
)
async def test_a_rule_is_held_to_what_has_happened(engine, edges, hints, is_safe):
    await start(engine, PEOPLE, transitions=edges)
    for hint in hints:
        await say(engine, "So.", next=hint)
    if is_safe:
        await move(engine, PEOPLE, transitions=GATED, rules=RULE)
    else:
        refused = await refusal(engine, PEOPLE, transitions=GATED, rules=RULE)
        assert refused.startswith("RULE_BROKEN: from here, 'press' can be reached without")


@pytest.mark.parametrize(
    "boss", [["NEXT: desk"], human(timeout="1ms", on_timeout="desk")], ids=["script", "timeout"]
)
async def test_only_the_gates_own_word_is_an_approval(engine, boss):
    await start(engine, PEOPLE | {"boss": boss}, transitions=GATED)
    await engine.post("c", "So.")
    async for event in engine.watch("c", follow=True):
        if event.waiting and event.waiting.speaker == "desk":
            break
    assert "desk -> press" in await refusal(engine, PEOPLE, transitions=GATED, rules=RULE)


async def test_a_groups_approval_stands_only_for_the_same_members(engine):
    def board(*members):
        return PEOPLE | {"boss": group(*members)} | {name: ["Yes."] for name in members}

    approving = {"to": "desk", "when": "replies.all(it, it.text == 'Yes.')"}
    keys = {"transitions": GATED | {"boss": [approving]}, "rules": RULE}
    await start(engine, board("ann", "bob"), **keys)
    assert (await say(engine, "So."))[-1].waiting.speaker == "desk"
    assert (await refusal(engine, board("ann", "bob", "cy"), **keys)).startswith("RULE_BROKEN")
    await move(engine, board("ann", "rob"), {"bob": "rob"}, **keys)


@pytest.mark.parametrize("kind", ["parallel", "graph"])
async def test_a_machines_approval_is_not_a_persons_in_a_group_or_a_child(engine, model, kind):
    async def reviewed_by(ann):
        if kind == "parallel":
            return PEOPLE | {"boss": group("ann", "bob"), "ann": ann, "bob": ["Yes."]}
        form = {"output": {"ok": "boolean"}}
        ann = human(**form) if ann == human() else form
        await engine.put_graph(yaml_of({"ann": ann}, transitions={"ann": "END"}, name="inner"))
        return PEOPLE | {"boss": {"kind": "graph", "graph": "inner", **form}}

    when = "data.ok" if kind == "graph" else "replies.all(it, it.text == 'Yes.')"
    keys = {"transitions": GATED | {"boss": [{"to": "desk", "when": when}]}, "rules": RULE}
    model.will('{"ok": true}')
    await start(engine, await reviewed_by(["Yes."]), **keys)
    assert (await say(engine, "So."))[-1].waiting.speaker == "desk"
    assert (await refusal(engine, await reviewed_by(human()), **keys)).startswith("RULE_BROKEN")


async def test_removing_a_rules_source_and_adding_it_again_does_not_go_round_the_rule(engine):
    await start(engine, PEOPLE, transitions={"writer": "desk", "desk": "press"})
    await say(engine, "So.")
    await move(engine, {"desk": human(), "press": human()}, transitions={"desk": "press"})
    rules = [{"from": "writer", **RULE[0]}]
    assert "desk -> press" in await refusal(engine, PEOPLE, transitions=GATED, rules=rules)


async def test_a_rule_about_a_tool_is_proved_from_a_floor_that_the_start_does_not_reach(engine):
    await start(engine, {"side": human(), "boss": human()})
    speakers = {"boss": human(), "side": human(), "bot": {"tools": "name"}}
    keys = {
        "transitions": {"boss": "END", "side": "bot"},
        "tools": {"name": {"call": "name", "approve": "side"}},
        "rules": [{"to": "name", "through": "boss"}],
    }
    assert (await refusal(engine, speakers, **keys)).startswith("RULE_BROKEN")
