"""The inbox: its rows, counts, filters and pages."""

import re
from datetime import UTC, datetime, timedelta

from playwright.async_api import expect

from support.browser import button, choice, field, link, queues, rows, said
from support.conversations import first, graph_of, human, play, settle
from support.group_graphs import group
from support.model_server import Gate, says

CHAT = graph_of({"me": human(), "bot": {}}, name="chat", transitions={"me": "bot", "bot": "me"})
SIGN = graph_of({"approver": human()}, name="sign")


def ids(page):
    return rows(page).locator(".id")


async def test_rows_are_told_apart_by_their_first_words_author_and_time(front, page):
    speakers = {"hello": ["How can I help?"], "me": human()}
    server = await front(graph_of(speakers, task="Help.", transitions={"hello": "me", "me": "me"}))
    engine = server.engine
    for name, task in {"greeted": "", "tasked": "Chase order 9.", "written": ""}.items():
        await play(engine, "test", conversation_id=name, task=task)
    await engine.post("written", "My kettle leaks.", author="Ada")
    await page.goto(server.url)
    words = ["My kettle leaks.", "Chase order 9.", "How can I help?"]
    await expect(rows(page).locator(".first-words")).to_have_text(words)
    await expect(rows(page).locator(".author")).to_have_text(["Ada", "hello"])
    time = await rows(page).first.locator("time").get_attribute("datetime")
    assert datetime.fromisoformat(time) == (await engine.get("written")).update_time

    await engine.post("greeted", "Where is my parcel?", author="Bo")
    await expect(rows(page).first).to_contain_text(re.compile("Bo.*Where is my parcel"))
    await button(page, "Filters").click()
    await choice(page, "Order by").select_option(label="Start")
    await expect(ids(page)).to_have_text(["written", "tasked", "greeted"])


async def test_the_inbox_is_live_even_for_changes_that_the_feed_lacks(front, page, model):
    model.otherwise = lambda body: says("Well", Gate())
    server = await front(CHAT)
    engine = server.engine
    await page.goto(server.url)
    await expect(queues(page)).to_have_text(["Inbox 0", "Paused 0", "All"])

    async def shows(listed, *counts):
        await expect(ids(page)).to_have_text(listed)
        await expect(queues(page)).to_have_text([*counts, "All"])

    await engine.create("chat", conversation_id="c")
    await shows(["c"], "Inbox 1", "For me 1", "Paused 0")
    await engine.post("c", "Hello.")
    await shows([], "Inbox 0", "Paused 0")
    await engine.take_over("c", "Bo")
    await shows(["c"], "Inbox 1", "For bot 1", "Paused 0")
    await expect(rows(page)).to_contain_text("taken over by Bo")
    await engine.hand_back("c")
    await shows([], "Inbox 0", "Paused 0")
    await engine.pause("c")
    await shows(["c"], "Inbox 1", "Paused 1")
    await engine.delete("c")
    await shows([], "Inbox 0", "Paused 0")


async def test_it_has_children_and_the_waiting_members_of_a_running_group(front, page, model):
    model.will(says("Well", gate := Gate()))
    board = graph_of({"board": group("slow", "x", "y"), "slow": {}, "x": human(), "y": human()})
    outer = graph_of({"office": {"kind": "graph", "graph": SIGN}}, name="outer")
    server = await front(board, outer)
    await play(server.engine, "outer", conversation_id="parent")
    await server.engine.create("test", conversation_id="c")
    await first(server.engine.watch("c"), "waiting")
    await gate.reached.wait()
    await page.goto(server.url)
    await expect(ids(page)).to_have_text(["c", "parent/1"])
    await expect(rows(page).first).to_contain_text("board is speaking, and waits for x and y")
    counts = ["Inbox 2", "For approver 1", "For x 1", "For y 1", "Paused 0", "All"]
    await expect(queues(page)).to_have_text(counts)
    await link(page, "For y 1").click()
    await expect(ids(page)).to_have_text(["c"])
    await server.engine.post("c", "Yes.", speaker="y")
    await expect(page.get_by_text("Nothing is waiting for y.")).to_be_visible()


async def test_counts_are_true_across_pages_and_old_addresses_still_work(front, page):
    server = await front(CHAT, SIGN)
    await play(server.engine, "sign")
    for _ in range(32):
        await server.engine.create("chat")
    await page.goto(server.url)
    await expect(rows(page)).to_have_count(30)
    await expect(queues(page)).to_contain_text(["Inbox 33", "For approver 1", "For me 32"])
    await link(page, "Older").click()
    await expect(rows(page)).to_have_count(3)
    await rows(page).last.click()
    await page.reload()
    await expect(page.get_by_placeholder("Answer as approver")).to_be_visible()
    await expect(rows(page)).to_have_count(3)
    await expect(page.locator(".total")).to_have_text("33 conversations")
    await link(page, "Newest").click()
    await expect(rows(page)).to_have_count(30)

    await page.goto(f"{server.url}/#/?awaiting=Approver")
    await expect(ids(page)).to_have_text(["c"])
    await expect(link(page, "For approver 1")).to_have_attribute("aria-current", "true")
    old = await server.engine.list_conversations(status="waiting", page_size=30)
    await page.goto(f"{server.url}/#/?awaiting=&page_token={old.next_page_token}")
    await expect(rows(page)).to_have_count(30)


async def test_words_and_each_filter_narrow_the_list_and_are_kept_in_the_address(front, page):
    server = await front(CHAT, SIGN)
    engine = server.engine
    for name, graph, words, plan in [
        ("a", "chat", "My kettle leaks.", "free"),
        ("b", "chat", "Two kettles came.", "pro=yes"),
        ("c", "sign", "A toaster.", "free"),
    ]:
        await play(engine, graph, conversation_id=name, labels={"plan": plan})
        await engine.post(name, words, keep_floor=True)
    await engine.cancel("a")
    day = (await engine.get("b")).update_time.astimezone(UTC).date()
    await page.goto(server.url)

    async def finds(*listed):
        await expect(ids(page)).to_have_text(list(listed))
        await expect(page.locator(".total")).to_contain_text(f"{len(listed)} conversation")

    async def show(label, value):
        await field(page, label).fill(value)
        await page.keyboard.press("Enter")

    await show("Search", "kettle")
    await finds("b")
    await link(page, "Search all").click()
    await finds("a", "b")
    await button(page, "Filters").click()
    await show("Label", "plan")
    await expect(page.get_by_role("alert")).to_contain_text("Write a label as name=value")
    await show("Label", "plan=pro=yes")
    await finds("b")
    await show("Last active on", str(day - timedelta(days=1)))
    await finds()
    await show("Last active on", str(day))
    await finds("b")
    await page.reload()
    await finds("b")
    await expect(field(page, "Search")).to_have_value("kettle")

    await button(page, "Filters 2").click()
    await button(page, "Clear").click()
    await finds("a", "c", "b")
    await choice(page.get_by_role("search"), "Graph").select_option("chat")
    await finds("a", "b")
    await choice(page, "Status").select_option("ended")
    await finds("a")
    await page.go_back()
    await finds("a", "b")
    await expect(choice(page, "Status")).to_have_value("")


async def test_a_ticket_is_found_opened_and_answered_by_keyboard(front, page, model):
    model.will("Thanks.")
    server = await front(CHAT)
    for name in ("older", "newer"):
        await play(server.engine, "chat", conversation_id=name)
    await page.goto(server.url)
    await expect(rows(page)).to_have_count(2)

    async def tab_to(target):
        for _ in range(20):
            await page.keyboard.press("Tab")
            if await target.evaluate("it => it === document.activeElement"):
                return
        raise AssertionError(f"Tab does not reach {target}")

    await tab_to(rows(page).first.get_by_role("link"))
    await page.keyboard.press("ArrowDown")
    await page.keyboard.press("Enter")
    await expect(page.locator("#opened")).to_be_focused()
    await expect(field(page, "Message")).to_be_visible()
    await tab_to(field(page, "Message"))
    for keys in ("A", "Shift+Enter", "B", "Enter"):
        await page.keyboard.press(keys)
    await expect(said(page)).to_have_text(["A\nB", "Thanks."])
    assert (await settle(server.engine, "older"))[2].message.text == "A\nB"
