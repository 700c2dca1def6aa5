"""Starting, deciding and steering."""

import re
import signal

import pytest
from playwright.async_api import expect

from nextspeaker import Graph
from support.browser import (
    MARKUP,
    PHONE,
    answer,
    button,
    choice,
    field,
    headers,
    link,
    queues,
    rows,
    said,
    status,
    take_over,
)
from support.conversations import EXAMPLES, bodies, graph_of, human, models, play, settle
from support.model_server import Gate, calls, says
from support.processes import spawn

DESK = Graph.load(EXAMPLES / "support_desk.yaml")
CHILD = {"kind": "graph", "graph": graph_of({"clerk": human(), "me": human()}, name="inner")}


async def test_the_support_desk_as_customer_and_approver(front, page, model):
    model.will(
        calls(("find_order", {"number": "77"})),
        calls(("refund", {"order": "77", "amount": 129})),
        "Paid. NEXT: customer",
    )
    await page.goto((await front(graph_of({"me": human()}, name="other"), DESK)).url)
    await expect(page.get_by_text("Nothing is waiting for anyone.")).to_be_visible()
    await choice(page, "Graph").select_option("support_desk")
    await button(page, "Start").click()
    await field(page, "Your name").fill("Ada")
    await answer(page, "customer", "Order 77 is broken.", "billing")

    await expect(page.locator(".tool").first).to_contain_text("Espresso machine")
    await expect(page.locator(".approval pre")).to_contain_text('"amount": 129.0')
    await expect(field(page, "Message")).to_be_hidden()

    await choice(page, "View as").focus()
    await choice(page, "View as").select_option("customer")
    await expect(page).to_have_url(re.compile("viewer=customer"))
    await expect(choice(page, "View as")).to_be_focused()
    await expect(said(page)).to_have_text(["Order 77 is broken."])
    await expect(page.get_by_role("log")).to_contain_text("was asked to approve")
    await expect(page.get_by_role("log")).not_to_contain_text(re.compile("find_order|129|token"))
    await expect(button(page, "Approve")).to_be_hidden()

    await link(page, "nextspeaker").click()
    await rows(page).get_by_role("link", name="Needs approval by approver").click()
    await button(page, "Approve").click()
    await expect(page.locator(".remark.approved")).to_contain_text(
        ["Ada (approver) approved refund.", "refund has run."]
    )
    await expect(page.locator(".tool").last).to_contain_text("We have refunded 129.00 euros")
    await expect(headers(page).first).to_contain_text("Ada")


async def test_a_denial_of_arguments_that_would_mislead(front, page, model):
    model.will(calls(("refund", {"order": f"\u202e{MARKUP}", "amount": 1})), "No. NEXT: customer")
    server = await front(DESK)
    await play(server.engine, "support_desk")
    await server.engine.post("c", "Refund.", next="billing")
    await page.goto(f"{server.url}/#/c/c")
    await expect(page.locator(".approval pre")).to_contain_text("\\u202e<img")
    await field(page, "Reason").fill(MARKUP)
    await button(page, "Deny").click()
    await expect(page.locator(".remark.refused")).to_contain_text(f"denied refund: {MARKUP}")
    await expect(page.get_by_placeholder("Answer as customer")).to_be_visible()


async def test_an_argument_is_shown_digit_for_digit(page, show, model):
    def pay(account: int, note: str):
        """Pay."""

    model.will(calls(("pay", {"account": 2**63 - 1, "note": 'a, "b": {c}'})))
    tools = {"pay": {"call": pay, "approve": "boss"}}
    await show({"bot": {"tools": "pay"}, "boss": human()}, tools=tools)
    shown = await page.locator(".approval pre").text_content()
    assert shown == '{\n  "account": 9223372036854775807,\n  "note": "a, \\"b\\": {c}"\n}'


async def test_the_start_form_is_made_from_the_variables_and_outlasts_the_list(front, page):
    defaults = {"city": "Oslo", "guests": 2, "vegan": False, "extras": [], "left": "alone"}
    server = await front(graph_of({"me": human()}, variables=defaults))
    await page.goto(server.url)
    await field(page, "Task").fill("Book a table.")
    await field(page, "city").fill("Rome")
    await field(page, "guests").fill("6")
    await choice(page, "vegan").select_option(label="Yes")
    await field(page, "extras, as JSON").fill("[cake")

    await button(page, "Filters").click()
    await field(page, "Waiting for").fill("me")
    await button(page, "Show").click()
    await expect(page.get_by_text("Nothing is waiting for me.")).to_be_visible()
    await page.reload()
    await button(page, "Start").click()
    await expect(page.get_by_role("alert")).to_contain_text("The field extras is not JSON")
    await field(page, "extras, as JSON").fill('["cake"]')
    await button(page, "Start").click()
    await expect(page.locator(".task")).to_contain_text("Book a table.")
    (started,) = await server.engine.list_conversations()
    given = {"city": "Rome", "guests": 6, "vegan": True, "extras": ["cake"]}
    assert started.variables == defaults | given


async def click_twice_slowly(page, target):
    """The second click comes after the first has been answered, on whatever is there by then."""
    box = await target.bounding_box()
    await page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    async with page.expect_response(re.compile("(Create|Fork|Resume)Conversation")):
        await page.mouse.down()
        await page.mouse.up()
    await expect(target).to_have_count(0)
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)


async def click_twice_at_once(page, target):
    await target.dblclick()


@pytest.mark.parametrize("click_twice", [click_twice_at_once, click_twice_slowly])
async def test_a_double_click_starts_resumes_or_forks_once(front, page, click_twice):
    server = await front(graph_of({"a": ["One."], "me": human()}))
    calls_made = []
    page.on("request", lambda it: calls_made.extend(re.findall(r"/(\w+)Conversation$", it.url)))
    await page.goto(server.url)
    await page.get_by_role("checkbox", name="Start paused").check()
    await expect(button(page, "Start")).to_be_enabled()
    await click_twice(page, button(page, "Start"))
    await click_twice(page, button(page, "Resume"))
    await expect(status(page)).to_contain_text("Waiting for me")
    if click_twice is click_twice_at_once:  # the copy has a button of the same name
        await click_twice(page, button(page, "Fork"))
    else:
        await button(page, "Fork").click()
    await expect(page.get_by_text("A fork of")).to_be_visible()
    await expect(queues(page).first).to_have_text("Inbox 2")
    assert calls_made == ["Create", "Resume", "Fork"]
    assert [it.status for it in await server.engine.list_conversations()] == ["paused", "waiting"]


async def test_an_action_whose_answer_is_lost_is_done_once(page, show):
    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    engine = await show({"a": ["One."], "me": human()})
    await page.route("**/ForkConversation", lose_the_answer, times=1)
    await button(page, "Fork").click()
    await expect(page.get_by_role("alert")).to_contain_text("It is safe to try again.")
    await button(page, "Fork").click()
    await expect(page.get_by_text("A fork of")).to_be_visible()
    assert len(await engine.list_conversations(forked_from="c")) == 1


async def test_stepping_forking_viewing_as_and_cancelling(page, show):
    shy = {"kind": "script", "replies": "Psst.", "audience": "a"}
    speakers = {"a": ["One."], "b": shy, "me": human()}
    engine = await show(speakers, transitions={"a": "b", "b": "me"}, create={"paused": True})
    await button(page, "Step").click()
    await expect(status(page)).to_have_text("Paused1 turn")
    await button(page, "Resume").click()
    await expect(said(page)).to_have_text(["One.", "Psst."])
    await button(page, "Pause").click()
    await expect(button(page, "Resume")).to_be_visible()

    await choice(page, "View as").select_option("me")
    await expect(page).to_have_url(re.compile("viewer=me"))
    await page.reload()
    await expect(said(page)).to_have_text(["One."])
    await button(page, "Fork").first.click()
    await expect(page.get_by_text("A fork of")).to_be_visible()
    await button(page, "Cancel").click()
    await expect(page.get_by_role("dialog")).not_to_contain_text("ends too")
    await button(page, "End it").click()
    await expect(status(page)).to_contain_text("Ended: it was cancelled")
    assert (await engine.get("c")).status == "paused"


async def test_stepping_by_keyboard_keeps_the_focus(page, show, model):
    model.will(says("One", gate := Gate(), "."), "Two.")
    await show(models("a", "b"), create={"paused": True})
    await button(page, "Step").press("Enter")
    await expect(status(page)).to_contain_text("a is speaking")
    gate.open()
    await expect(status(page)).to_have_text("Paused1 turn")
    await page.keyboard.press("Enter")
    await expect(said(page)).to_have_text(["One.", "Two."])


async def test_cancelling_a_child_warns_that_its_parent_ends_too(page, show):
    engine = await show({"office": CHILD})
    await link(page, "a conversation of its own").click()
    await expect(page.get_by_text("Parent", exact=True)).to_be_visible()
    await button(page, "Cancel").click()
    await expect(page.get_by_role("dialog")).to_contain_text("It is part of c, which ends too")
    await button(page, "Keep it").click()
    await expect(button(page, "Cancel")).to_be_focused()
    assert (await engine.get("c")).status == "waiting"
    await button(page, "Cancel").click()
    await button(page, "End both").click()
    await expect(status(page)).to_contain_text("Ended")
    assert (await engine.get("c")).end_reason == "cancelled"


async def test_a_handoff_that_the_graph_leaves_to_a_person(page, show):
    speakers = {"a": ["One."], "b": ["From b."], "c": ["From c."]}
    await show(speakers, transitions={"a": ["b", "c"]}, routing={"on_missing": "manual"})
    await expect(status(page)).to_contain_text("Waiting for a choice of who speaks next")
    await expect(queues(page).first).to_have_text("Inbox 1")
    await button(page.get_by_role("region", name="Who speaks next"), "c").click()
    await expect(said(page)).to_have_text(["One.", "From c."])


async def test_taking_over_from_one_model_and_handing_back(page, show, model):
    model.will_as("bot", says("Let me", Gate()), "Back. NEXT: me")
    speakers = {"bot": {}, "me": human(), "aide": {}}
    engine = await show(speakers, transitions={"bot": ["me", "aide"], "me": "bot", "aide": "me"})
    await expect(said(page)).to_have_text(["Let me"])
    await field(page, "Your name").fill("Bo")
    await take_over(page, but=["aide"])
    await expect(page.get_by_text("Bo took over from bot.")).to_be_visible()
    assert (await engine.get("c")).taken_over == {"bot": "Bo"}
    await expect(page.get_by_text("You are writing in the place of bot.")).to_be_visible()
    offered = ["The graph decides", "me", "aide", "Nobody: end it", "Keep the turn"]
    await expect(choice(page, "Next").locator("option")).to_have_text(offered)
    await answer(page, "bot", "A person here.", "me")
    await expect(page.locator(".message.is-human header")).to_contain_text("Bobot")

    await engine.post("c", "Thanks.", speaker="me")
    await button(page, "Hand back").click()
    await expect(said(page)).to_have_text(["Let me", "A person here.", "Thanks.", "Back."])
    await expect(page.get_by_text("You no longer speak for bot.")).to_be_visible()
    assert len(bodies(await settle(engine), "handed_back")) == 1


async def test_a_graph_with_no_model_offers_no_takeover(page, show):
    await show({"me": human()})
    await expect(button(page, "Pause")).to_be_visible()
    await expect(button(page, "Take over")).to_be_hidden()


async def test_the_web_demo_fits_a_narrow_screen(page):
    demo = await spawn("demo", "--web")
    try:
        await demo.stdout.readline()
        await page.set_viewport_size(PHONE)
        await page.goto((await demo.stdout.readline()).split()[1].decode())
        await button(page, "Resume").click()
        await expect(said(page).last).to_contain_text("The total is")
        assert await page.evaluate("() => document.documentElement.scrollWidth") == PHONE["width"]
    finally:
        demo.send_signal(signal.SIGINT)
    assert await demo.wait() == 0
