"""A desk with documents and an approval, as a member of staff with two seats works it."""

import pytest
from playwright.async_api import expect

from nextspeaker import Attachment
from support.browser import (
    button,
    choice,
    field,
    link,
    queues,
    rows,
    said,
    send,
    sign_in,
    status,
    take_over,
)
from support.conversations import graph_of, human, settle
from support.credentials import AUTH, token
from support.model_server import calls

SPEAKERS = {
    "customer": human(),
    "clerk": {"tools": "refund", "knowledge": "help"},
    "agent": human(),
    "boss": human(),
    "auditor": human(),
}


def refund(euros: int):
    """Pay back."""
    if euros > 100:
        raise ValueError("canary: that is too much")
    return "canary: paid"


@pytest.fixture
async def desk(front, page):
    """Gives the engine, and a function that signs in at an address."""
    graph = graph_of(
        SPEAKERS,
        transitions={"customer": "clerk", "clerk": ["customer", "agent"], "agent": "customer"},
        tools={"refund": {"call": refund, "approve": "boss"}},
        knowledge={"help": {}},
    )
    server = await front(graph, auth=AUTH)
    engine = server.engine.for_tenant("acme")
    await engine.put_document("help", "frames.md", text="A frame is covered for five years.")
    await engine.create("test", conversation_id="c")

    async def open_at(address):
        await page.goto(f"{server.url}/#/{address}")
        await sign_in(page, token(sub="Bo", seats=["agent", "boss"], conversations="*", staff=True))

    return engine, open_at


async def say(engine, text, conversation_id="c"):
    await engine.post(conversation_id, text, speaker="customer")
    await settle(engine, conversation_id)


@pytest.mark.parametrize(
    ("euros", "outcome"),
    [(5, "refund has run."), (500, "refund gave an error. It may still have taken")],
)
async def test_the_approver_sees_whether_the_call_succeeded(desk, page, model, euros, outcome):
    engine, open_at = desk
    model.will(calls(("refund", {"euros": euros})), "Done. NEXT: customer")
    await say(engine, "Refund.")
    await open_at("c/c")
    await button(page, "Approve").click()
    await expect(said(page).last).to_have_text("Done.")
    await expect(page.get_by_role("log")).to_contain_text(outcome)
    await expect(page.get_by_role("log")).not_to_contain_text("canary")


async def test_all_that_either_seat_hears_is_shown_once_and_nothing_else(desk, page, model):
    engine, open_at = desk
    model.will(calls(("refund", {"euros": 5})), "Sorry. NEXT: customer")
    await say(engine, "Refund.")
    receipt = Attachment("receipt.txt", data=b"5 euros")
    for text, audience in (("To both.", ["agent", "boss"]), ("canary", ["auditor"])):
        await engine.post("c", text, speaker="auditor", audience=audience)
    await engine.post("c", "To one.", speaker="auditor", audience=["boss"], attachments=[receipt])
    await open_at("c/c")
    await expect(field(page, "Reason")).to_have_accessible_description(
        "If you deny, the model is told your reason, and may repeat it."
    )
    await field(page, "Reason").fill("It was used.")
    await button(page, "Deny").click()
    await expect(page.locator(".remark.refused")).to_contain_text("denied refund: It was used.")
    await expect(said(page)).to_have_text(["Refund.", "To both.", "To one.", "Sorry."])
    assert "It was used." in str(model.requests[-1])
    async with page.expect_download() as saving:
        await page.get_by_role("button", name="receipt.txt").click()
    assert (await (await saving.value).path()).read_bytes() == b"5 euros"

    await choice(page, "View as").select_option("agent")
    await expect(said(page)).to_have_text(["Refund.", "To both.", "Sorry."])


async def test_a_takeover_says_that_it_withdraws_an_approval(desk, page, model):
    engine, open_at = desk
    model.will(calls(("refund", {"euros": 5})))
    await say(engine, "Refund.")
    await open_at("c/c")
    await button(page, "Take over").click()
    await expect(page.get_by_role("dialog")).to_contain_text("refund awaits approval")
    await page.keyboard.press("Escape")
    await take_over(page)
    await expect(page.get_by_role("log")).to_contain_text("approve refund was withdrawn")

    await choice(page, "Next").select_option("customer")
    await field(page, "Message").fill("I will see to it.")
    await send(page)
    await button(page, "Hand back").click()
    await expect(choice(page, "Write as")).to_have_value("agent")


async def test_a_source_opens_to_its_passage(desk, page, model):
    engine, open_at = desk
    model.will("Five years [1]. NEXT: customer")
    await say(engine, "How long is a frame covered?")
    await open_at("c/c")
    sources = page.get_by_role("list", name="Sources")
    await expect(
        passage := sources.get_by_text("A frame is covered for five years.")
    ).to_be_hidden()
    await sources.get_by_text("frames.md").click()
    await expect(passage).to_be_visible()


async def test_staff_start_at_their_own_work_and_find_rows_by_words_and_id(desk, page, model):
    engine, open_at = desk
    model.will("Hello. NEXT: customer", "Go on. NEXT: customer", "One moment. NEXT: agent")
    await engine.create("test", conversation_id="t4")
    for text in ("Hi", "I was out riding today.", "Then, on a steep hill, my brakes failed."):
        await say(engine, text, "t4")
    await open_at("")
    await expect(queues(page).filter(has_text="For agent")).to_have_attribute(
        "aria-current", "true"
    )
    await expect(rows(page)).to_contain_text(["Hi · I was out riding today."])

    await queues(page).first.click()
    await page.reload()
    await expect(rows(page).locator(".badge")).to_have_class(["badge waiting", "badge for-others"])
    for words, shown in (("brake", "my brakes failed."), ("t4", "Hi · I was")):
        await field(page, "Search").fill(words)
        await page.keyboard.press("Enter")
        await expect(rows(page)).to_have_count(1)
        await expect(rows(page)).to_contain_text([shown])
    await expect(rows(page).locator(".found")).to_have_count(0)


async def test_a_call_that_a_fork_asks_about_again_is_not_said_to_be_withdrawn(desk, page, model):
    engine, open_at = desk
    model.will(calls(("refund", {"euros": 5})), "Paid. NEXT: customer")
    await say(engine, "Refund.")
    fork = await engine.fork("c", (await engine.get("c")).last_seq)
    await engine.resume(fork.id)
    await open_at(f"c/{fork.id}")
    await button(page, "Approve").click()
    await expect(page.get_by_role("log")).to_contain_text("refund has run.")
    await engine.cancel(fork.id)
    await expect(page.get_by_role("log")).to_contain_text("it was cancelled")
    await expect(page.get_by_role("log")).not_to_contain_text("withdrawn")


async def test_a_search_of_one_queue_says_so_and_offers_the_rest(desk, page, model):
    engine, open_at = desk
    model.will("Hello. NEXT: customer")
    await say(engine, "I have a puncture.")
    await open_at("?awaiting=agent&q=puncture")
    await expect(page.get_by_role("heading", level=1)).to_have_text("For agent")
    await expect(page.get_by_text("No conversation in this queue matches.")).to_be_visible()
    await link(page, "Search all").click()
    await expect(rows(page)).to_contain_text(["I have a puncture."])
    await expect(page.get_by_role("heading", level=1)).to_have_text("All conversations")


async def test_a_colleagues_takeover_is_named_and_ended_only_after_a_warning(desk, page):
    engine, open_at = desk
    await engine.take_over("c", author="Cy")
    await say(engine, "Anyone?")
    await open_at("c/c")
    await expect(status(page)).to_contain_text("Waiting for Cy (as clerk)")
    await button(page, "Hand back").click()
    await expect(dialog := page.get_by_role("dialog")).to_contain_text("Cy took over")
    await button(dialog, "Leave it").click()
    await expect(dialog).to_have_count(0)
    assert (await engine.get("c")).taken_over == {"clerk": "Cy"}

    await engine.pause("c")
    await button(page, "Hand back").click()
    await button(dialog, "Hand back").click()
    await expect(page.get_by_role("log")).to_contain_text("Handed back to clerk.")


@pytest.mark.parametrize(("tab", "box"), [("Private note", "Note"), ("Reply", "Message")])
async def test_on_a_phone_the_box_opens_in_view_under_an_approval(desk, page, model, tab, box):
    engine, open_at = desk
    model.will(calls(("refund", {"euros": 5})))
    await say(engine, "Refund.")
    await page.set_viewport_size({"width": 375, "height": 600})
    await open_at("c/c")
    await expect(button(page, "Approve")).to_be_visible()
    await button(page, tab).click()
    await expect(field(page, box)).to_be_focused()
    for part in (field(page, box), page.locator(".composer [type=submit]")):
        await expect(part).to_be_in_viewport(ratio=0.99)
