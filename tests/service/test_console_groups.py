"""Groups, and people who cut in, in the console."""

import re
from contextlib import AsyncExitStack

import pytest
from playwright.async_api import expect

from nextspeaker import Engine
from nextspeaker_service.server.lifetime import serving
from support.browser import MARKUP, answer, button, new_page, said
from support.conversations import graph_of, human, models
from support.credentials import SECRET, token
from support.group_graphs import group
from support.model_server import Gate, Refusal, calls, says

DIM, LIT = "node is-human", "node is-human now"


@pytest.fixture
async def page():
    async with new_page() as page:
        yield page


@pytest.fixture
async def show(page, model, store):
    """Starts "c", opens it in the console, and gives its engine."""
    async with AsyncExitStack() as stack:

        async def show(speakers, config=None, **keys):
            engine = Engine(store, graphs=[graph_of(speakers, **keys)], config=config or {})
            server = serving(engine, "127.0.0.1:0", http="127.0.0.1:0")
            addresses = await stack.enter_async_context(server)
            await engine.create("test", conversation_id="c")
            await page.goto(f"{addresses.http}/#/c/c")
            return engine

        yield show


def headers(page):
    return page.locator(".message header")


def choice(page, name):
    return page.get_by_role("combobox", name=name)


async def test_members_stream_apart_and_settle_once_in_the_listed_order(page, show, model):
    starts, a_ends, b_ends = Gate(), Gate(), Gate()
    model.will_as("a", says(starts, "Apples", a_ends, " are red."))
    model.will_as("b", says("Bananas", b_ends, f" {MARKUP}"))
    speakers = {"panel": group("a", "b"), **models("a", "b"), "me": human()}
    engine = await show(speakers, transitions={"panel": "me"})
    await expect(said(page)).to_have_text(["Bananas"])
    starts.open()
    await expect(said(page)).to_have_text(["Apples", "Bananas"])
    await engine.post("c", "Meanwhile.")
    b_ends.open()
    for _ in range(2):
        await expect(said(page)).to_have_text(["Apples", f"Bananas {MARKUP}", "Meanwhile."])
        await expect(page.locator(".pending header")).to_contain_text("waits for the others")
        await expect(page.locator(".live strong")).to_have_text("a")
        await page.reload()

    a_ends.open()
    for _ in range(2):
        whole = ["Apples are red.", f"Bananas {MARKUP}", "Meanwhile."]
        await expect(page.get_by_placeholder("Answer as me")).to_be_visible()
        await expect(said(page)).to_have_text(whole)
        await expect(page.locator(".live, .pending, main img")).to_have_count(0)
        await expect(headers(page).nth(1)).to_contain_text("15 tokens")
        await page.reload()


async def test_members_who_fail_time_out_or_are_not_waited_for(page, show, model):
    model.will_as("broken", Refusal(400, MARKUP))
    model.will_as("slow", says("Well", Gate()))
    speakers = {"panel": group("broken", "slow", "away", "me", join="any")}
    speakers |= {**models("broken", "slow"), "away": human(timeout="1ms"), "me": human()}
    await show(speakers)
    await expect(page.locator(".note.refused")).to_contain_text(re.compile("^broken .*<img"))
    await expect(said(page)).to_have_text(["Well"])
    await choice(page, "Seat").select_option("me")
    await answer(page, "me", "Done.")
    await expect(page.get_by_text("away timed out.")).to_be_visible()
    await expect(page.get_by_text("panel went on without broken, slow.")).to_be_visible()
    await expect(said(page)).to_have_text(["Done."])


async def test_the_drawing_lights_a_group_and_those_it_still_waits_for(page, show):
    speakers = {"first": group("a", "b"), "second": group("a", "c"), "third": group("a", "b")}
    speakers |= {"a": human(), "b": human(), "c": human()}
    engine = await show(speakers, transitions={"first": "second", "second": "third"})
    await expect(page.locator("svg .now")).to_have_text(["first", "a", "b"])
    drawn_a = page.locator("svg .is-human", has_text="a")
    await expect(drawn_a).to_have_class([LIT, DIM, DIM])
    await engine.post("c", "Yes.", speaker="a")
    await expect(page.locator("svg .now")).to_have_text(["first", "b"])
    await engine.post("c", "Yes.", speaker="b")
    await expect(page.locator("svg .now")).to_have_text(["second", "a", "c"])
    await expect(drawn_a).to_have_class([DIM, LIT, DIM])
    fill = "it => getComputedStyle(it).fill"
    assert await page.locator(".is-parallel.now polygon").evaluate(fill) == "rgb(15, 118, 110)"


async def test_any_awaited_seat_replies_or_decides_while_the_group_runs(page, show, model):
    model.will_as("slow", says("Well", gate := Gate(), "."))
    model.will_as("a", calls(("small", {"amount": 1})), "Paid.")
    model.will_as("b", calls(("large", {"amount": 900})), "Not paid.")
    speakers = {"board": group("slow", "a", "b", "x", "y"), "slow": {}}
    speakers |= {"a": {"tools": "small"}, "b": {"tools": "large"}}
    speakers |= {"x": human(), "y": human(output={"ok": "boolean"})}
    speakers |= {"clerk": human(), "boss": human()}
    tools = {
        "small": {"call": lambda amount: f"Sent {amount}", "approve": "clerk"},
        "large": {"call": lambda amount: f"Sent {amount}", "approve": "boss"},
    }
    engine = await show(speakers, tools=tools, transitions={"board": "END"})
    status = "board is speaking, and waits for clerk, boss, x, y"
    await expect(page.get_by_role("status")).to_contain_text(status)
    clerk, boss = (page.locator(".approval", has_text=it) for it in ("clerk", "boss"))
    await clerk.get_by_label("Reason").fill("Typed first.")
    await button(boss, "Deny").click()
    await expect(boss).to_have_count(0)
    await expect(clerk.get_by_label("Reason")).to_have_value("Typed first.")

    await choice(page, "Seat").select_option("y")
    await expect(choice(page, "Next").locator("option")).to_have_text(
        ["Automatic", "Keep the floor"]
    )
    await page.get_by_label("Form, as JSON").fill('{"ok": true}')
    await button(page, "Send").click()
    await answer(page, "x", "Agreed.")
    await button(clerk, "Approve").click()
    await expect(page.locator(".tool", has_text="a called")).to_contain_text("Sent 1")
    await expect(page.locator(".tool", has_text="b called")).to_contain_text("denied this call")
    gate.open()
    await expect(page.get_by_role("status")).to_contain_text("Ended")
    await expect(page.locator(".note", has_text="is asked to approve")).to_have_count(2)
    await expect(page.locator(".message strong")).to_have_text(["slow", "a", "b", "x", "y"])
    *_, x, y = await engine.list_messages("c")
    assert (x.text, y.data) == ("Agreed.", {"ok": True})


async def test_the_inbox_lists_a_group_under_each_seat_that_it_waits_for(page, show):
    engine = await show({"board": group("x", "y"), "x": human(), "y": human()})
    await page.get_by_placeholder("Answer as x").fill("Too late.")
    await page.get_by_role("link", name="nextspeaker").click()
    await expect(page.locator(".inbox h3")).to_have_text(["x · 1", "y · 1"])
    await engine.post("c", "Someone was quicker.", speaker="x")
    await expect(page.locator(".inbox h3")).to_have_text(["y · 1"])
    await page.locator(".inbox a").click()
    await page.get_by_label("Message").press("Enter")
    await expect(page.locator(".composer .error")).to_contain_text("turn that it answers is over")


async def send_out_of_turn(page, text):
    await page.get_by_placeholder("Say something out of turn").fill(text)
    await page.get_by_label("Message").press("Enter")
    await expect(page.get_by_label("Message")).to_have_value("")


async def test_an_interrupted_reply_is_marked_and_a_note_follows_it(page, show, model):
    model.will(says("Let me", Gate()), says("Right", gate := Gate(), "."))
    speakers = {"bot": {}, "me": human(when_busy="interrupt"), "other": human()}
    engine = await show(speakers, transitions={"bot": "me", "me": "other"})
    await expect(said(page)).to_have_text(["Let me"])
    await engine.post("c", "A note.", speaker="other")
    await expect(said(page)).to_have_text(["Let me", "A note."])
    await send_out_of_turn(page, "Stop.")
    await expect(said(page)).to_have_text(["Let me", "A note.", "Stop.", "Right"])
    gate.open()
    for _ in range(2):
        await expect(said(page)).to_have_text(["Let me", "A note.", "Stop.", "Right."])
        await expect(headers(page).first).to_contain_text("interrupted")
        await expect(button(page, "Fork")).to_have_count(1)
        await page.reload()


async def test_queued_posts_are_marked_until_they_become_the_turn(page, show, model):
    model.will(says("First", gate := Gate(), "."), says("Two", Gate()))
    await show({"bot": {}, "me": human(when_busy="queue")})
    await expect(said(page)).to_have_text(["First"])
    for text in ("And this?", MARKUP):
        await send_out_of_turn(page, text)
    await expect(said(page)).to_have_text(["First", "And this?", MARKUP])
    await expect(page.locator(".pending header .quiet")).to_have_text(["queued", "queued"])
    gate.open()
    for _ in range(2):
        await expect(said(page)).to_have_text(["First.", f"And this?\n\n{MARKUP}", "Two"])
        await expect(page.locator(".pending, main img")).to_have_count(0)
        await page.reload()


@pytest.mark.parametrize("has_token", [False, True])
async def test_taking_over_and_handing_back(page, show, model, monkeypatch, has_token):
    monkeypatch.setenv("JWT_SECRET", SECRET)
    model.will(says("Let me", Gate()), "Back. NEXT: me")
    speakers = {"bot": {}, "me": human(), "agent": human()}
    edges = {"bot": ["me", "agent"], "me": "bot", "agent": "me"}
    config = {"auth": {"jwt": {"secret_env": "JWT_SECRET"}}} if has_token else {}
    engine = await show(speakers, config, transitions=edges)
    if has_token:
        staff = token(tenant="default", sub="Cy", seats=["agent"], staff=True)
        await page.get_by_label("Admin key").fill(staff)
        await page.keyboard.press("Enter")
    author = "Cy" if has_token else "Bo"
    await expect(said(page)).to_have_text(["Let me"])
    await button(page, "Take over").click()
    await expect(page.get_by_text(f"{author} took over from bot.")).to_be_visible()
    await expect(page.get_by_text("You are writing in the place of bot.")).to_be_visible()
    offered = ["Automatic", "me", "agent", "END", "Keep the floor"]
    await expect(choice(page, "Next").locator("option")).to_have_text(offered)
    await page.set_viewport_size({"width": 360, "height": 700})
    assert await page.evaluate("() => document.documentElement.scrollWidth") == 360
    await answer(page, "bot", "A person here.", "me")
    await expect(page.locator(".message.is-human header")).to_contain_text(f"bot{author}")

    await engine.post("c", "Thanks.", speaker="me")
    await button(page, "Hand back").click()
    await expect(said(page)).to_have_text(["Let me", "A person here.", "Thanks.", "Back."])
    await expect(button(page, "Take over")).to_be_visible()


async def test_a_graph_with_no_model_offers_no_takeover(page, show):
    await show({"me": human()})
    await expect(button(page, "Pause")).to_be_visible()
    await expect(button(page, "Take over")).to_be_hidden()


async def test_a_person_answers_for_one_member_and_hands_the_other_back(page, show, model):
    model.will_as("a", says("Well", Gate()), "From a.")
    model.will_as("b", says("Well", Gate()))
    inner = {"kind": "graph", "graph": graph_of({"clerk": human()}, name="inner")}
    speakers = {"panel": group("a", "b", "office"), **models("a", "b"), "office": inner}
    await show(speakers, transitions={"panel": "END"})
    await expect(said(page)).to_have_text(["Well", "Well"])
    await button(page, "Take over").click()
    await expect(choice(page, "Seat").locator("option")).to_have_text(["a", "b", "clerk"])
    await expect(said(page)).to_have_count(0)
    await choice(page, "Seat").select_option("b")
    await answer(page, "b", "For b.")
    await button(page, "Hand back").click()
    await expect(choice(page, "Seat").locator("option")).to_have_text(["clerk"])
    await answer(page, "clerk", "Stamped.")
    await expect(page.get_by_role("status")).to_contain_text("Ended")
    await expect(said(page)).to_have_text(["From a.", "For b.", "Stamped."])
