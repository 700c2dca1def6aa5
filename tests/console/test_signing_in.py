"""What each kind of token can do, and what is left when it goes."""

import re

from playwright.async_api import expect

from nextspeaker import Attachment
from nextspeaker.api.hosting.archive import Archive
from support.browser import (
    answer,
    button,
    choice,
    field,
    headers,
    link,
    queues,
    rows,
    said,
    send,
    sign_in,
    status,
    take_over,
)
from support.conversations import graph_of, human, play
from support.credentials import AUTH, api_key, token
from support.model_server import calls

STORED = "() => JSON.stringify([sessionStorage, localStorage])"
DESK = {"me": human(), "bot": {"tools": "pay"}, "agent": human(), "boss": human()}
KEYS = {
    "transitions": {"me": "bot", "bot": "me"},
    "tools": {"pay": {"call": lambda amount: "Paid.", "approve": "agent"}},
    "model": {"prices": {"input": 100, "output": 200}},
}


def staff(**claims):
    return token(**{"sub": "Cy", "seats": ["agent"], "conversations": "*", "staff": True} | claims)


async def test_a_token_for_staff_does_a_days_work_and_is_refused_nothing(page, show, model):
    refused = []
    page.on("response", lambda it: it.status == 403 and refused.append(it.url))
    model.will(calls(("pay", {"amount": 9})), "It is paid.")
    engine = await show(DESK, secret=staff(), **KEYS)
    await engine.post("c", "Only for the boss.", speaker="me", audience="boss", keep_floor=True)
    file = Attachment("bill.txt", data=b"Nine.")
    await engine.post("c", "Refund my kettle.", speaker="me", author="Ada", attachments=[file])

    await link(page, "For agent 1").click()
    await field(page, "Search").fill("kettle")
    await page.keyboard.press("Enter")
    await expect(page).to_have_url(re.compile("q=kettle"))
    await expect(rows(page).locator(".first-words")).to_have_text(["Refund my kettle."])
    await expect(page.locator(".approval pre")).to_contain_text('"amount": 9')
    await button(page, "Approve").click()
    await expect(said(page)).to_have_text(["Refund my kettle.", "It is paid."])
    await expect(headers(page).last).to_contain_text("cost 0.002")
    await expect(page.locator(".details")).to_contain_text("Cost0.004")
    async with page.expect_download():
        await page.locator(".attachment").click()

    await take_over(page)
    await expect(page.get_by_text("Cy took over from bot.")).to_be_visible()
    await engine.post("c", "A person, please.", speaker="me")
    await answer(page, "bot", "Cy here.")
    await expect(choice(page, "Write as").locator("option")).to_have_text(["agent", "bot"])
    await button(page, "Private note").click()
    await field(page, "Note").fill("Watch this one.")
    await send(page, "Note")
    await button(page, "Hand back").click()
    await expect(page.get_by_text("Handed back to bot.")).to_be_visible()
    heard = await engine.list_messages("c", viewer="me")
    assert (heard[-1].speaker, heard[-1].author, heard[-1].text) == ("bot", "Cy", "Cy here.")

    for name in ("Pause", "Step", "Cancel", "Fork", "Prompt", "New"):
        await expect(page.get_by_text(name, exact=True)).to_have_count(0)
    await expect(page.locator(".details")).to_contain_text("needs the claim “steer”")
    await expect(page.locator(".details")).to_contain_text("exact prompt needs an admin key")
    await link(page, "test").click()
    await expect(page.get_by_role("row", name="me bot 2")).to_be_visible()
    await expect(page.locator("svg .node", has_text="bot")).to_be_visible()
    assert refused == []


async def test_staff_who_may_steer_start_fork_pause_and_cancel(page, show):
    engine = await show({"a": ["One."], "agent": human()}, secret=staff(steer=True))
    await button(page, "Pause").click()
    await button(page, "Resume").click()
    await button(page, "Fork").click()
    await expect(page.get_by_text("A fork of")).to_be_visible()
    await button(page, "Cancel").click()
    await button(page, "End it").click()
    await expect(status(page)).to_contain_text("Ended")
    await link(page, "New").click()
    await button(page, "Start").click()
    await expect(status(page)).to_contain_text("Waiting for agent")
    listed = await engine.list_conversations()
    assert [it.status for it in listed] == ["waiting", "ended", "waiting"]


async def test_staff_are_told_what_their_seats_do_not_reach(front, page, model):
    model.will(calls(("pay", {"amount": 900})))
    other = graph_of({"guest": human()}, name="other")
    server = await front(graph_of(DESK, **KEYS), other, auth=AUTH)
    engine = server.engine.for_tenant("acme")
    for name, graph in {"c": "test", "d": "other", "e": "test"}.items():
        await play(engine, graph, conversation_id=name)
    await engine.post("c", "Refund.", speaker="me")
    await page.goto(server.url)
    await sign_in(page, staff(seats=["boss"], conversations=["c", "d", "not yet"]))
    await expect(rows(page).locator(".id")).to_have_text(["c", "d"])
    await rows(page).first.click()
    await expect(page.get_by_text("Only agent can approve or deny pay")).to_be_visible()
    await expect(page.locator("main")).not_to_contain_text('"amount"')
    await rows(page).last.click()
    await expect(page.get_by_role("heading", name="None of your seats")).to_be_visible()
    await engine.cancel("c")
    await expect(rows(page).first).to_contain_text("Ended")


async def test_a_key_that_is_not_an_admins_reads_as_a_speaker(page, show, store, model):
    model.will("Hello.")
    engine = await show(DESK, secret=await api_key(store), **KEYS)
    await engine.post("c", "Only for the boss.", speaker="agent", audience="boss")
    await answer(page, "me", "My kettle.")
    await expect(said(page)).to_have_text(["My kettle.", "Hello."])
    await expect(choice(page, "View as").locator("option")).to_have_text(
        ["me", "agent", "boss", "bot"]
    )
    await expect(button(page, "Prompt")).to_have_count(0)
    await field(page, "Search").fill("boss")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("No conversation in this queue matches.")).to_be_visible()
    await button(page, "Filters").click()
    await choice(page, "Search what is heard by").select_option("boss")
    await expect(rows(page)).to_have_count(1)


async def test_a_refused_key_or_token_is_explained_and_another_is_taken(front, page, store):
    server = await front(auth=AUTH)
    await page.goto(server.url)
    await expect(field(page, "Key or token")).to_be_focused()
    await expect(page.get_by_role("alert")).to_have_count(0)
    for secret, cause in {
        token(): "That is a customer's token. Enter a token for staff, or an API key.",
        staff(exp=1): "Your token has expired. Enter a new one",
    }.items():
        await sign_in(page, secret)
        await expect(page.get_by_role("alert")).to_contain_text(cause)

    key = await api_key(store, admin=True)
    for typed in (f"“{key}”", key):
        await sign_in(page, typed)
    await expect(page.get_by_text("There are no graphs.")).to_be_visible()
    async with Archive(store) as archive:
        await archive.remove_key((await archive.keys())[0].id)
    await expect(page.get_by_role("alert")).to_contain_text("has been revoked. Enter another key")
    await sign_in(page, await api_key(store))
    await expect(queues(page).first).to_have_text("Inbox 0")


async def test_signing_out_leaves_nothing(page, show, store):
    engine = await show({"me": human()}, secret=await api_key(store, admin=True))
    await engine.for_tenant("other").create("test", conversation_id="c")
    address = page.url
    await field(page, "Your name").fill("Ada Lovelace")
    await field(page, "Message").fill("A secret draft")
    await button(page, "Sign out").click()
    await expect(field(page, "Key or token")).to_be_visible()
    assert (await page.evaluate(STORED), "#" in page.url) == ("[{},{}]", False)

    await sign_in(page, await api_key(store, "other", admin=True))
    await page.goto(address)
    await expect(field(page, "Message")).to_have_value("")
    await expect(field(page, "Your name")).to_have_value("")


async def test_a_draft_outlasts_an_expired_token_only_for_the_same_person(page, show):
    await show({"agent": human()}, secret=staff())
    await field(page, "Message").fill("Half a thought")
    for who, kept in {"Cy": "Half a thought", "Di": ""}.items():
        await page.evaluate("it => sessionStorage.setItem('nextspeaker.token', it)", staff(exp=1))
        await sign_in(page, staff(sub=who))
        await expect(field(page, "Message")).to_have_value(kept)
    assert "thought" not in await page.evaluate(STORED)
