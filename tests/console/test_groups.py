"""Groups, and people who cut in, in the console."""

import re

from playwright.async_api import expect

from support.browser import MARKUP, answer, button, choice, field, headers, said, send, take_over
from support.conversations import graph_of, human, models, play
from support.group_graphs import group
from support.model_server import Gate, Refusal, calls, says

DIM, LIT = "node is-human", "node is-human now"


async def test_members_stream_apart_and_settle_once_in_the_listed_order(page, show, model):
    starts, a_ends, b_ends = Gate(), Gate(), Gate()
    model.will_as("a", says(starts, "Apples", a_ends, " are red."))
    model.will_as("b", says("Bananas", b_ends, f" {MARKUP}"))
    speakers = {"panel": group("a", "b"), **models("a", "b"), "me": human()}
    engine = await show(speakers, transitions={"panel": "me"})
    await expect(said(page)).to_have_text(["Bananas"])
    starts.open()
    await expect(said(page)).to_have_text(["Apples", "Bananas"])
    left, right = [await it.bounding_box() for it in await said(page).all()]
    assert (left["y"], left["x"] < right["x"]) == (right["y"], True)
    await engine.post("c", "Meanwhile.")
    b_ends.open()
    for _ in range(2):
        await expect(said(page)).to_have_text(["Apples", f"Bananas {MARKUP}", "Meanwhile."])
        await expect(page.locator(".pending header")).to_contain_text("waits for the others")
        await expect(page.locator(".live .speaker")).to_have_text("a")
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
    await expect(page.locator(".remark.refused")).to_contain_text(re.compile("^broken .*<img"))
    await expect(said(page)).to_have_text(["Well"])
    await answer(page, "me", "Done.")
    await expect(page.get_by_text("away did not answer in time.")).to_be_visible()
    await expect(page.get_by_text("panel went on without broken and slow.")).to_be_visible()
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
    assert await page.locator(".is-parallel.now polygon").evaluate(fill) == "rgb(13, 102, 96)"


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
    status = "board is speaking, and waits for clerk, boss, x and y"
    await expect(page.get_by_role("status")).to_contain_text(status)
    clerk, boss = (page.locator(".approval", has_text=it) for it in ("clerk", "boss"))
    await clerk.get_by_label("Reason").fill("Typed first.")
    await button(boss, "Deny").click()
    await expect(boss).to_have_count(0)
    await expect(clerk.get_by_label("Reason")).to_have_value("Typed first.")

    await choice(page, "Write as").select_option("y")
    await expect(choice(page, "Next").locator("option")).to_have_text(
        ["The graph decides", "Keep the turn"]
    )
    await choice(page, "ok").select_option(label="Yes")
    await button(page, "Send").click()
    await expect(choice(page, "ok")).to_have_count(0)
    await answer(page, "x", "Agreed.")
    await button(clerk, "Approve").click()
    await expect(page.locator(".tool", has_text="a called")).to_contain_text("Sent 1")
    await expect(page.locator(".tool", has_text="b called")).to_contain_text("denied this call")
    gate.open()
    await expect(page.get_by_role("status")).to_contain_text("Ended")
    await expect(page.locator(".asked")).to_have_count(2)
    await expect(page.locator(".message .speaker")).to_have_text(["slow", "a", "b", "x", "y"])
    *_, x, y = await engine.list_messages("c")
    assert (x.text, y.data) == ("Agreed.", {"ok": True})


async def test_a_late_vote_is_refused_and_kept(page, show):
    engine = await show({"board": group("x", "y"), "x": human(), "y": human()})
    await page.get_by_placeholder("Answer as x").fill("Too late.")
    await engine.post("c", "Someone was quicker.", speaker="x")
    await field(page, "Message").press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("turn that it answers is over")
    await expect(field(page, "Message")).to_have_value("Too late.")


async def test_renamed_members_keep_their_order(front, page):
    def version(one, other):
        speakers = {"panel": group(one, other), one: human(), other: ["Early."]}
        return graph_of(speakers, transitions={"panel": "END"})

    server = await front(version("you", "quick"))
    await play(server.engine, version("me", "fast"))
    await server.engine.migrate("c", {"me": "you", "fast": "quick"})
    await page.goto(f"{server.url}/#/c/c")
    await expect(said(page)).to_have_text(["Early."])
    await server.engine.post("c", "Late.", speaker="you")
    await expect(said(page)).to_have_text(["Late.", "Early."])


async def send_out_of_turn(page, text):
    await page.get_by_placeholder("Say something out of turn").fill(text)
    await send(page)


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
    await expect(page.locator(".pending .marks")).to_have_text(["queued", "queued"])
    gate.open()
    for _ in range(2):
        await expect(said(page)).to_have_text(["First.", f"And this?\n\n{MARKUP}", "Two"])
        await expect(page.locator(".pending, main img")).to_have_count(0)
        await page.reload()


async def test_a_person_answers_for_one_member_and_hands_the_other_back(page, show, model):
    model.will_as("a", says("Well", Gate()), "From a.")
    model.will_as("b", says("Well", Gate()))
    inner = {"kind": "graph", "graph": graph_of({"clerk": human()}, name="inner")}
    speakers = {"panel": group("a", "b", "office"), **models("a", "b"), "office": inner}
    await show(speakers, transitions={"panel": "END"})
    await expect(said(page)).to_have_text(["Well", "Well"])
    await field(page, "Your name").fill("Bo")
    await take_over(page)
    await expect(choice(page, "Write as").locator("option")).to_have_text(["a", "b", "clerk"])
    await expect(said(page)).to_have_count(0)
    await answer(page, "b", "For b.")
    await button(page, "Hand back").click()
    await expect(choice(page, "Write as").locator("option")).to_have_text(["b", "clerk"])
    await answer(page, "clerk", "Stamped.")
    await expect(page.get_by_role("status")).to_contain_text("Ended")
    await expect(said(page)).to_have_text(["From a.", "For b.", "Stamped."])
