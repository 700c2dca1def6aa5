"""Transcripts of groups, and of people who cut in: one speaker at a time, and each only once."""

import signal
from pathlib import Path

import pytest

from nextspeaker import Engine
from support.conversations import first, human, models, settle, yaml_of
from support.group_graphs import group
from support.model_server import Gate, Refusal, says
from support.processes import finish, nextspeaker, spawn
from support.screens import on_terminal


def body_of(text):
    """Its lines, without the first, the last and the empty ones."""
    return [line for line in text.splitlines() if line][1:-1]


async def create(client, speakers, **keys):
    await client.put_graph(yaml_of(speakers, **keys))
    await client.create("test", conversation_id="c")


async def speaking(client, model, when_busy, *later_replies):
    """Gives the gate at which the bot's first reply is held, once its start has been streamed."""
    model.will(says("One,", gate := Gate(), " two."), *later_replies)
    speakers = {"me": human(when_busy=when_busy), "bot": {}}
    await create(client, speakers, transitions={"me": "bot", "bot": "me"})
    await client.post("c", "Count.")
    await first(client.watch("c"), "delta")
    return gate


@pytest.fixture
def cli(address):
    async def run(*args):
        result = await nextspeaker(*args, "--server", address)
        assert (result.code, result.err) == (0, "")
        return result.out

    return run


async def test_on_a_terminal_one_member_streams_while_the_others_are_held(client, address, model):
    a, b = Gate(), Gate()
    model.will_as("a", says("A1", a, " A2"))
    model.will_as("b", says(b_starts := Gate(), "B1", b, " B2"))
    await create(client, {"panel": group("a", "b"), **models("a", "b")})
    async with on_terminal("watch", "c", "--server", address) as screen:
        await screen.shows("A1")
        b_starts.open()
        await b.reached.wait()
        a.open()
        await screen.shows("A2", "B1")
        b.open()
        await screen.shows("Ended", "\n")
    assert body_of(screen.text) == [
        "┌ panel asks a, b at once, and waits for all",
        *["a", "  A1 A2", "b", "  B1 B2"],
        "└ panel joined",
    ]


async def test_a_member_that_is_cancelled_in_mid_sentence_is_marked(client, address, model):
    model.will_as("a", says("A1", Gate()))
    model.will_as("b", says(b := Gate(), "B1"))
    await create(client, {"panel": group("a", "b", join="any"), **models("a", "b")})
    async with on_terminal("watch", "c", "--server", address) as screen:
        await screen.shows("A1")
        b.open()
        await screen.shows("Ended", "\n")
    assert body_of(screen.text)[1:] == [
        *["a", "  A1", "(that attempt is void)", "b", "  B1"],
        "└ panel joined without a",
    ]


async def test_a_watch_that_starts_within_a_groups_turn_keeps_members_apart(client, address, model):
    gates = {"a": Gate(), "b": Gate()}
    for name, gate in gates.items():
        model.will_as(name, says(f"{name}1", gate, f" {name}2"))
    await create(client, {"panel": group("a", "b"), **models("a", "b")})
    for gate in gates.values():
        await gate.reached.wait()
    async with on_terminal("watch", "c", "--after-seq", "2", "--server", address) as screen:
        await screen.shows("1")
        for gate in gates.values():
            gate.open()
        await screen.shows("Ended", "\n")
    said = sorted(line for line in screen.text.splitlines() if line.startswith(" "))
    assert said == ["  a1 a2", "  b1 b2"]


async def test_stored_members_are_in_the_listed_order_whatever_became_of_them(client, cli, model):
    model.will_as("broken", Refusal(400, "No\x1b[2J"))
    speakers = {
        "panel": group("ann", "late", "broken", "quick", "bob", join=3),
        "ann": human(),
        "late": human(timeout="1ms"),
        "bob": human(),
        "broken": {},
        "quick": ["Quick."],
    }
    await create(client, speakers)
    await first(client.watch("c", follow=True), "passed")
    await settle(client)
    await client.post("c", "Aside.", speaker="ann", keep_floor=True)
    await client.post("c", "Bob's.", speaker="bob")
    assert "bob\n  Bob's.\n" in await cli("show", "c")
    await client.post("c", "Ann's.", speaker="ann", author="Ada")
    lines = body_of(await cli("show", "c"))
    failure = lines.pop(4)
    assert failure.startswith("✗ broken could not reply (speaker_failed): ")
    assert failure.endswith(r"No\x1b[2J")
    assert lines[1:] == [
        *["ann (Ada)", "  Ann's.", "late timed out", "quick", "  Quick.", "bob", "  Bob's."],
        *["└ panel joined without broken", "ann", "  Aside."],
    ]


async def test_a_member_is_shown_its_fellows_once_they_have_joined(client, cli):
    await create(client, {"panel": group("a", "me"), "a": ["Mine."], "me": human()})
    await settle(client)
    assert "Mine" not in await cli("show", "c", "--viewer", "me")
    await client.post("c", "Yours.")
    shown = await cli("show", "c", "--viewer", "me")
    assert body_of(shown)[1:-1] == ["a", "  Mine.", "me", "  Yours."]


async def test_members_that_are_graphs_are_shown_one_after_another():
    Path("kid.yaml").write_text(yaml_of({"x": ["X."], "y": ["Y."]}, transitions={"x": "y"}))
    kid = {"kind": "graph", "graph": "kid.yaml"}
    Path("g.yaml").write_text(yaml_of({"panel": group("a", "b"), "a": kid, "b": kid}))
    lines = [it.partition(" · ")[0] for it in body_of((await nextspeaker("run", "g.yaml")).out)]
    assert lines[1:-1] == [
        line
        for it in "ab"
        for line in (f"┌ {it}", "x", "  X.", "y", "  Y.", f"└ {it} ended (completed)", it, "  Y.")
    ]


async def test_ctrl_c_shows_the_replies_that_were_held(model):
    Path("g.yaml").write_text(yaml_of({"panel": group("a", "b"), "a": {}, "b": ["Done."]}))
    model.will(says(gate := Gate()))
    process = await spawn("run", "g.yaml")
    await gate.reached.wait()
    async with Engine(drive=False) as engine:
        (conversation,) = await engine.list_conversations()
        await first(engine.watch(conversation.id), "member_replied")
    process.send_signal(signal.SIGINT)
    result = await finish(process)
    assert (result.code, result.out.count("b\n  Done.\n")) == (130, 1)


async def test_following_shows_each_seats_reply_as_it_comes(client, address):
    await create(client, {"panel": group("ann", "bob"), "ann": human(), "bob": human()})
    process = await spawn("watch", "c", "--follow", "--server", address)
    await client.post("c", "Bob's.", speaker="bob")
    await process.stdout.readuntil(b"Bob's.")
    await client.post("c", "Ann's.", speaker="ann")
    rest = (await finish(process)).out
    assert rest.startswith("\n\nann\n  Ann's.\n\n└ panel joined\n\nEnded")


@pytest.mark.parametrize(
    ("when_busy", "expected"),
    [
        ("note", ["  One, two.", "me", "  Stop."]),
        ("queue", ["  One, two.", "me", "  Stop.", "bot", "  Fine."]),
        ("interrupt", ["  One,", "(interrupted)", "me", "  Stop.", "bot", "  Fine."]),
    ],
)
async def test_a_post_never_splits_a_reply(client, address, cli, model, when_busy, expected):
    gate = await speaking(client, model, when_busy, "Fine.")
    async with on_terminal("watch", "c", "--server", address) as screen:
        await screen.shows("One,")
        await client.post("c", "Stop.")
        gate.open()
        await screen.shows("Waiting for me", "\n")
    assert body_of(screen.text) == ["me", "  Count.", "bot", *expected]
    assert body_of(await cli("show", "c")) == body_of(screen.text)


async def test_a_post_that_was_shown_in_the_queue_is_not_shown_again(client, address, model):
    gate = await speaking(client, model, "queue", "One, two.", "Fine.")
    await client.post("c", "Stop.")
    await client.pause("c")
    await gate.abandoned.wait()
    process = await spawn("watch", "c", "--follow", "--server", address)
    await process.stdout.readuntil(b"me\n  Stop.\n(queued for its next turn)\n")
    await client.post("c", "Please.")
    await client.resume("c")
    rest = (await process.stdout.readuntil(b"Fine.")).decode()
    await client.cancel("c")
    assert (await finish(process)).code == 0
    assert (rest.count("Stop."), rest.count("Please.")) == (0, 1)


async def test_a_takeover_follows_the_words_that_it_cut_short(client, address, cli, model):
    await speaking(client, model, "note", "Back.")
    async with on_terminal("watch", "c", "--follow", "--server", address) as screen:
        await screen.shows("One,")
        await client.take_over("c", "Ada")
        await client.post("c", "One, \x1b[2Jthree.", speaker="bot")
        await client.hand_back("c")
        await client.post("c", "Thanks.")
        await screen.shows("Back.")
        await settle(client)
        await client.cancel("c")
        await screen.shows("Ended", "\n")
    assert body_of(screen.text)[2:] == [
        *["bot", "  One,", "(interrupted)", "⇄ Ada took over from bot"],
        *["bot (Ada)", r"  One, \x1b[2Jthree.", "⇄ handed back to bot"],
        *["me", "  Thanks.", "bot", "  Back."],
    ]
    assert body_of(await cli("show", "c")) == body_of(screen.text)


async def test_a_model_that_had_said_nothing_is_shown_as_interrupted(client, cli, model):
    model.will(says(gate := Gate()))
    await create(client, models("bot"))
    await gate.reached.wait()
    await client.take_over("c", "Ada")
    assert body_of(await cli("show", "c")) == ["bot was interrupted", "⇄ Ada took over from bot"]


async def test_a_group_that_works_and_waits_says_both(client, cli, model):
    model.will(says(gate := Gate(), "Done."))
    await create(client, {"panel": group("a", "x", "y"), "a": {}, "x": human(), "y": human()})
    assert "running (panel; waiting for x, y)" in await cli("list")
    assert "Running: panel has the floor, and waits for x, y" in await cli("show", "c")
    gate.open()
    await settle(client)
    assert "waiting (x, y)" in await cli("list")
    assert await cli("post", "c", "Hi", "--speaker", "y") == "Posted. Waiting for x.\n"
