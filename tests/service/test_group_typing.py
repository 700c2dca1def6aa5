"""One keyboard before a group of seats, and in a model's place."""

import json
import re
import shlex
from pathlib import Path

import pytest

from nextspeaker import Engine
from support.conversations import graph_of, human, play, yaml_of
from support.group_graphs import VOTER, group
from support.model_server import Gate, calls, says
from support.processes import nextspeaker
from support.screens import on_terminal

BOARD = {
    "me": human(),
    "board": group("ann", "bob", "cy", join=2),
    **{name: human() for name in ("ann", "bob", "cy")},
}
ROUND = {"me": "board", "board": "me"}
CHAT = {"speakers": {"me": human(), "bot": {}}, "transitions": {"me": "bot", "bot": "me"}}
PAY = {"pay": {"call": "shop:pay", "approve": {"by": "boss"}}}


@pytest.fixture(autouse=True)
def shop():
    Path("shop.py").write_text("def pay(amount: int):\n    return 'paid'\n")


async def run(speakers, typed, *flags, **keys):
    Path("g.yaml").write_text(yaml_of(speakers, **keys))
    return await nextspeaker("run", "g.yaml", *flags, stdin=typed)


def said(result):
    """Each heading that has words under it, with those words."""
    return re.findall(r"^(\w.*)\n  (.*)", result.out, re.MULTILINE)


async def test_each_seat_is_asked_until_the_join_is_met():
    result = await run(BOARD, "Sign.\nYes.\nNo.\nThanks.\n", transitions=ROUND)
    assert said(result) == [("me", "Sign."), ("ann", "Yes."), ("bob", "No."), ("me", "Thanks.")]
    assert (result.err, "Waiting for ann, bob, cy ·" in result.out) == ("", True)


async def test_a_seat_can_be_skipped_and_each_has_its_own_form():
    speakers = BOARD | {"cy": human(**VOTER)}
    result = await run(speakers, "Sign.\n/as cy\ny\nYes.\nThanks.\n", transitions=ROUND)
    assert said(result)[1:] == [("cy", '{"ok":true}'), ("ann", "Yes."), ("me", "Thanks.")]


@pytest.mark.parametrize(("typed", "second"), [("", "bob"), ("/author Bo\n", "bob (Bo)")])
async def test_an_authors_name_goes_on_one_reply(typed, second):
    lines = f"Sign.\nYes.\n{typed}No.\nThanks.\n"
    result = await run(BOARD, lines, "--author", "Ada", transitions=ROUND)
    assert [name for name, _ in said(result)] == ["me (Ada)", "ann (Ada)", second, "me (Ada)"]
    assert "To say who replies as bob, type /author NAME" in result.err


async def test_with_a_speaker_it_answers_for_that_seat_alone():
    result = await run(BOARD, "Yes.\n/as ann\nToo.\n", "--speaker", "cy", start="board")
    assert said(result) == [("cy", "Yes."), ("cy", "Too.")]
    assert "Kept as a note from cy. Waiting for ann, bob." in result.err


async def test_with_a_speaker_an_author_cannot_sign_twice():
    ran = await run(BOARD, "Yes.\n", "--speaker", "cy", "--author", "Ada", start="board")
    resume = ["run", "--resume", re.search(r"--resume (\S+)", ran.out)[1]]
    flags = ["--speaker", "ann", "--author", "Ada"]
    again = await nextspeaker(*resume, *flags, stdin="/author Bo\nYes.\n")
    assert ("'Ada' has already replied as 'cy'" in again.err, said(again)) == (True, [])


async def test_what_was_typed_ahead_is_no_members_reply(model):
    model.will(says(gate := Gate(), "Draft."))
    edges = {"me": "writer", "writer": "board", "board": "me"}
    Path("g.yaml").write_text(yaml_of(BOARD | {"writer": {}}, transitions=edges))
    async with on_terminal("run", "g.yaml") as screen:
        await screen.shows("me>")
        screen.type("Write.\rAny news?")
        await gate.reached.wait()
        gate.open()
        await screen.shows("ann>")
        screen.type("Yes.")
        await screen.shows("bob>")
    assert "\nann\n  Yes.\n" in screen.text


async def test_each_members_call_is_shown_before_it_is_decided(model):
    for name, amount in (("a", 1), ("b", 2)):
        model.will_as(name, calls(("pay", {"amount": amount})), "Done.")
    speakers = {"panel": group("a", "b"), "a": {"tools": "pay"}, "b": {"tools": "pay"}}
    result = await run(speakers | {"boss": human()}, "y\nn\n", tools=PAY)
    steps = re.findall(r'^    "amount": (\d)|^. boss (\w+) pay', result.out, re.MULTILINE)
    assert ["".join(it) for it in steps] == ["1", "approved", "2", "denied"]
    assert "└ panel joined\n" in result.out


async def test_a_seat_is_asked_about_its_own_call_though_anothers_is_first(model):
    model.will_as("a", calls(("pay", {"amount": 1})))
    model.will_as("b", calls(("tip", {"amount": 2})), "Done.")
    tools = PAY | {"tip": {"call": "shop:pay", "approve": {"by": "clerk"}}}
    speakers = {"panel": group("a", "b"), "a": {"tools": "pay"}, "b": {"tools": "tip"}}
    seats = {"boss": human(), "clerk": human()}
    result = await run(speakers | seats, "y\n", "--speaker", "clerk", tools=tools)
    assert '    "amount": 2\n  }\n✓ clerk approved tip' in result.out
    assert "Waiting for boss to approve" in result.out


async def test_the_seats_of_several_children_are_asked_in_turn():
    for name, seat in (("x", human()), ("y", human(**VOTER))):
        Path(f"{name}.yaml").write_text(yaml_of({name: seat}, name=name))
    kids = {f"{it} team": {"kind": "graph", "graph": f"{it}.yaml"} for it in "xy"}
    result = await run({"panel": group(*kids, "me"), **kids, "me": human()}, "Hi.\ny\nMine.\n")
    vote = '{"ok":true}'
    assert said(result) == [
        *[("x", "Hi."), ("x team", "Hi."), ("y", vote), ("y team", vote)],
        ("me", "Mine."),
    ]
    assert (result.err, "Ended: completed" in result.out) == ("", True)


async def test_a_line_that_is_queued_is_said_to_be_and_is_shown_once(model):
    model.will(calls(("pay", {"amount": 1})), "Paid.", "Welcome.")
    speakers = {"me": human(when_busy="queue"), "bot": {"tools": "pay"}, "boss": human()}
    keys = {"transitions": CHAT["transitions"], "tools": PAY}
    result = await run(speakers, "Pay.\nThanks.\n/approve\n", **keys)
    assert result.err.startswith("Queued for the next turn of me. ")
    assert result.out.count("Thanks.") == 1
    assert "  Paid.\n\nwhat me queued is heard now\n\nbot\n  Welcome." in result.out


@pytest.fixture(params=["store", "server"])
async def source(request, address, store):
    """The flags for a conversation in which `me` is awaited."""
    async with Engine(store, drive=False) as engine:
        await engine.create(graph_of(**CHAT), conversation_id="c")
    return ["--store", store] if request.param == "store" else ["--server", address]


async def test_taking_over_and_handing_back_by_the_commands_that_are_printed(source):
    await nextspeaker("take-over", "c", "--author", "Ada", *source)
    await nextspeaker("post", "c", "Help.", *source)
    taken = await nextspeaker("take-over", "c", "--author", "Ada", "--speaker", "BOT", *source)
    standing, *hints = taken.out.splitlines()
    assert standing == "Taken over. Waiting for bot (taken over by Ada)."
    printed = [await nextspeaker(*shlex.split(it.split("nextspeaker ")[1])) for it in hints]
    assert [it.out for it in printed] == [
        "Posted. Waiting for me.\n",
        "Handed back. Waiting for me.\n",
    ]
    assert said(await nextspeaker("show", "c", *source)) == [("me", "Help."), ("bot (Ada)", "TEXT")]


async def test_only_a_model_can_be_taken_over(source):
    refused = await nextspeaker("take-over", "c", "--author", "Ada", "--speaker", "me", *source)
    assert refused == (2, "", "nextspeaker: 'me' is not a model; choose from: bot\n")


@pytest.mark.parametrize(
    ("flags", "typed"), [([], "/as bot\nHere.\n"), (["--speaker", "bot"], "Here.\n")]
)
async def test_run_speaks_for_a_taken_over_model_only_when_told_to(model, flags, typed):
    async with Engine() as engine:
        await play(engine, graph_of(**CHAT))
        await engine.take_over("c", "Ada")
        await engine.post("c", "Help.")
    left = await nextspeaker("run", "--resume", "c", stdin="Anyone?\n")
    assert "Speak for bot with: nextspeaker post c TEXT --speaker bot\n" in left.out
    result = await nextspeaker("run", "--resume", "c", "--json", *flags, stdin=typed)
    messages = filter(None, (json.loads(it).get("message") for it in result.out.splitlines()))
    assert [(it["speaker"], it.get("author"), it["text"]) for it in messages][1:] == [
        ("me", None, "Anyone?"),
        ("bot", "Ada", "Here."),
    ]
