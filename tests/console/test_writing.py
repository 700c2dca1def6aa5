"""The composer: seats, drafts, forms, files and private notes."""

import asyncio
import re
from pathlib import Path

import pytest
from playwright.async_api import expect

from support.browser import answer, button, choice, field, headers, said, send, status
from support.conversations import human, play, yaml_of
from support.migrations import move, say, start
from support.model_server import Gate, says

DESK = {"customer": human(), "bot": {}, "supervisor": human()}
EDGES = {"customer": "bot", "bot": ["customer", "supervisor"], "supervisor": "customer"}


async def posts(engine):
    return [(it.speaker, it.text, it.turn) for it in await engine.list_messages("c")]


async def test_the_seat_stays_while_the_floor_moves_on(page, show, model):
    model.will(says("Well", gate := Gate(), ". NEXT: customer"))
    engine = await show(DESK, transitions=EDGES)
    await engine.post("c", "Help.")
    await expect(status(page)).to_contain_text("bot is speaking")
    await choice(page, "Write as").select_option("supervisor")
    gate.open()
    await expect(button(page, "Answer as customer")).to_be_visible()
    for text in ("I am watching.", "Still watching."):
        await expect(choice(page, "Write as")).to_have_value("supervisor")
        await field(page, "Message").fill(text)
        await send(page)
        await page.reload()
    remarks = [("supervisor", "I am watching.", 0), ("supervisor", "Still watching.", 0)]
    assert (await posts(engine))[2:] == remarks


async def test_a_seat_that_was_only_offered_stays_too(page, show):
    engine = await show(DESK, transitions=EDGES, start="supervisor")
    await expect(page.get_by_placeholder("Answer as supervisor")).to_be_visible()
    await engine.post("c", "A colleague was quicker.")
    await expect(button(page, "Answer as customer")).to_be_visible()
    await expect(choice(page, "Write as")).to_have_value("supervisor")


async def test_viewing_as_a_seat_writes_as_it_unless_words_were_begun(page, show):
    engine = await show(DESK, transitions=EDGES)
    await choice(page, "View as").select_option("supervisor")
    await expect(choice(page, "Write as")).to_have_value("supervisor")
    await field(page, "Message").fill("From above.")
    await choice(page, "View as").select_option("customer")
    await expect(page).to_have_url(re.compile("viewer=customer"))
    await send(page)
    assert await posts(engine) == [("supervisor", "From above.", 0)]


@pytest.mark.parametrize("reloads", [False, True])
async def test_a_post_whose_answer_is_lost_is_stored_once(page, show, reloads):
    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    engine = await show(
        {"me": human(), "bot": ["Yes?"] * 2}, transitions={"me": "bot", "bot": "me"}
    )
    await page.route("**/PostMessage", lose_the_answer, times=1)
    await field(page, "Message").fill("Hello")
    await field(page, "Message").press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("It is safe to try again.")
    if reloads:
        await page.reload()
    await expect(status(page)).to_contain_text("2 turns")
    await field(page, "Message").press("End")
    await page.keyboard.type("!")
    await page.keyboard.press("Backspace")
    await send(page)
    assert await posts(engine) == [("me", "Hello", 1), ("bot", "Yes?", 2)]

    await answer(page, "me", "Hello")
    assert (await posts(engine))[2] == ("me", "Hello", 3)


async def test_each_post_in_a_busy_room_is_stored_under_its_own_tabs_name(page, show, model):
    model.will(says("Noted", Gate()))
    engine = await show({"room": human(), "host": {}}, transitions={"room": "host", "host": "room"})
    tabs = {"Ann": page, **{name: await page.context.new_page() for name in ("Bo", "Cy")}}
    for name, tab in tabs.items():
        await tab.goto(page.url)
        await field(tab, "Your name").fill(name)
    for name, tab in tabs.items():
        await tab.reload()
        await tab.get_by_placeholder("Answer as room").fill(f"{name} wants soup.")
    await asyncio.gather(*map(send, tabs.values()))

    stored = await engine.list_messages("c")
    assert sorted((it.author, it.text) for it in stored) == [
        (it, f"{it} wants soup.") for it in tabs
    ]
    assert sorted(it.turn for it in stored) == [0, 0, 1]
    late = tabs[stored[-1].author]
    await expect(late.get_by_text("yours was added out of turn")).to_be_visible()


@pytest.mark.parametrize("then", ["me", "you"])
async def test_late_words_never_answer_the_next_question(page, show, then):
    edges = {"me": ["me", "you"], "you": "me"}
    engine = await show({"me": human(), "you": human()}, transitions=edges)
    await page.get_by_placeholder("Answer as me").fill("Yes, to the first question.")
    await engine.post("c", "Someone was quicker.", next=then)
    await page.reload()
    await expect(page.get_by_text("The turn that you began this for is over.")).to_be_visible()
    await send(page)
    assert (await posts(engine))[1:] == [("me", "Yes, to the first question.", 0)]


@pytest.mark.parametrize("then", ["me", "you"])
async def test_a_late_decision_is_refused_and_kept_for_its_seat(page, show, then):
    edges = {"me": ["me", "you"], "you": "me"}
    engine = await show({"me": human(), "you": human()}, transitions=edges)
    await page.get_by_placeholder("Answer as me").fill("Yes, to the first question.")
    await choice(page, "Next").select_option("you")
    await engine.post("c", "Someone was quicker.", next=then)
    await expect(status(page)).to_contain_text("1 turn")
    await field(page, "Message").press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("turn that it answers is over")
    await expect(field(page, "Message")).to_have_value("Yes, to the first question.")
    assert len(await posts(engine)) == 1

    await button(page, "Send" if then == "me" else "Send out of turn").click()
    await expect(said(page)).to_have_count(2)
    assert (await posts(engine))[1] == ("me", "Yes, to the first question.", 2 * (then == "me"))


async def test_a_person_keeps_the_turn_and_then_sets_a_variable(page, show):
    speakers = {"me": human(sets="ok"), "done": ["Done."]}
    edges = {"me": ["me", {"to": "done", "when": "vars.ok"}]}
    engine = await show(speakers, transitions=edges, variables={"ok": False})
    await field(page, "Your name").fill("Ada")  # which answers no turn yet
    await engine.post("c", "First.", next="me")
    await expect(status(page)).to_contain_text("1 turn")
    await answer(page, "me", "One moment.", "*")
    await expect(headers(page).last).to_contain_text("out of turn")
    await choice(page, "ok").select_option(label="Yes")
    await page.get_by_placeholder("Answer as me").fill("Go.")
    await choice(page, "Next").select_option("done")
    await send(page)
    await expect(said(page)).to_have_text(["First.", "One moment.", "Go.", "Done."])
    await expect(page.locator(".composer")).to_be_hidden()


async def test_a_form_and_a_file_go_out_and_come_back(page, show, model):
    model.will("Not JSON.", '{"text": "Thanks."}')
    form = {"stars": "integer", "why": ["broken", "late"], "again": "boolean"}
    form |= {"tags": "list of string", "place": {"city": "string"}}
    speakers = {"me": human(output=form), "bot": {"output": {"text": "string"}}}
    engine = await show(speakers, transitions={"me": "bot"})
    file = {"name": "a.bin", "mimeType": "application/x-thing", "buffer": b"\0\xff"}
    await field(page, "Attach").set_input_files([file, file | {"name": "wrong.bin"}])
    await button(page, "Remove wrong.bin").click()
    await field(page, "stars").fill("4")
    await choice(page, "why").select_option(label="late")
    await field(page, "tags").fill("red\nlarge\n")
    await field(page, "city").fill("Oslo")
    await button(page, "Send").click()
    await expect(choice(page, "again")).to_be_focused()  # no answer is not the answer "no"
    await choice(page, "again").select_option(label="No")
    await button(page, "Send").click()

    await expect(page.locator(".data dt")).to_have_text(["again", "place", "stars", "tags", "why"])
    await expect(page.locator(".remark.refused")).to_contain_text("did not fit its form")
    await expect(said(page)).to_have_text(["Thanks."])
    data = {"stars": 4, "why": "late", "again": False, "tags": ["red", "large"]}
    assert (await engine.list_messages("c"))[0].data == data | {"place": {"city": "Oslo"}}
    await expect(page.locator(".attachment")).to_have_text(["a.bin 2 bytes"])
    async with page.expect_download() as started:
        await page.locator(".attachment").click()
    assert Path(await (await started.value).path()).read_bytes() == b"\0\xff"


async def test_a_private_note_is_not_the_customers_and_has_a_draft_of_its_own(page, show):
    engine = await show(DESK, transitions=EDGES)
    await field(page, "Message").fill("Half a reply")
    await button(page, "Private note").click()
    await expect(choice(page, "Write as")).to_have_value("supervisor")
    await field(page, "Note").fill("Looks like fraud.")
    await send(page, "Note")
    await page.get_by_role("checkbox", name="bot").check()
    await expect(page.get_by_text("anyone who reads as supervisor or bot")).to_be_visible()
    await field(page, "Note").fill("Refund nothing.")
    await send(page, "Note")
    await expect(page.locator(".private .audience")).to_have_text(
        ["only to supervisor", "only to supervisor and bot"]
    )
    for viewer, heard in {"customer": [], "bot": ["Refund nothing."]}.items():
        assert [it.text for it in await engine.list_messages("c", viewer=viewer)] == heard
    assert (await engine.get("c")).turns == 0
    await button(page, "Reply").click()
    await expect(field(page, "Message")).to_have_value("Half a reply")


async def test_a_note_does_not_go_through_a_graphs_only_seat_unless_that_is_chosen(page, show):
    engine = await show({"customer": human()})
    await button(page, "Private note").click()
    await field(page, "Note").fill("Looks like fraud.")
    await field(page, "Note").press("Enter")
    await expect(choice(page, "Write as")).to_be_focused()
    await choice(page, "Write as").select_option("customer")
    await expect(page.locator(".composer .warning")).to_contain_text("who reads as customer")
    assert await posts(engine) == []


@pytest.mark.parametrize("is_page_behind", [False, True])
async def test_unsent_words_do_not_follow_a_name_to_another_seat(front, page, is_page_behind):
    server = await front()
    engine, edges = server.engine, {"one": "two", "two": "one"}
    await start(engine, {"one": human(), "two": human()}, transitions=edges)
    await page.goto(f"{server.url}/#/c/c")
    await choice(page, "Write as").select_option("two")
    await field(page, "Message").fill("From the supervisor.")
    is_caught_up = asyncio.Event()

    async def hold(route):
        await is_caught_up.wait()
        await route.continue_()

    await page.route("**/console/speakers?*", hold)
    seats, edges = {"one": human(), "three": human()}, {"one": "three", "three": "one"}
    await move(engine, seats, {"two": "three"}, transitions=edges)
    edges |= {"three": "two", "two": "one"}
    await move(engine, seats | {"two": human()}, transitions=edges)
    if is_page_behind:
        await field(page, "Message").press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text("the graph has changed")
    is_caught_up.set()
    await expect(page.get_by_text("Choose the seat again.")).to_be_visible()
    await field(page, "Message").press("Enter")
    await expect(choice(page, "Write as")).to_be_focused()
    assert await posts(engine) == []
    await choice(page, "Write as").select_option("three")
    await send(page)
    assert await posts(engine) == [("three", "From the supervisor.", 0)]


async def test_an_open_console_takes_up_the_new_version(front, page):
    server = await front()
    engine = server.engine
    await start(engine, {"me": human(), "bot": ["Old."]}, transitions={"me": "bot", "bot": "me"})
    await say(engine, "One.")
    await page.goto(f"{server.url}/#/c/c?viewer=bot")
    await expect(said(page)).to_have_text(["One.", "Old."])
    edges = {"me": "aide", "aide": ["me"]}
    await move(engine, {"me": human(), "aide": ["New."]}, {"bot": "aide"}, transitions=edges)
    await say(engine, "Two.")
    await expect(page.locator("svg .node").filter(has_text="aide")).to_be_visible()
    await expect(said(page)).to_have_text(["One.", "Old.", "Two.", "New."])
    await expect(page.get_by_role("log")).to_contain_text("; bot is now aide.")
    await expect(choice(page, "View as")).to_have_value("aide")


async def test_a_childs_form_is_filled_in_from_its_parent(front, page):
    server = await front()
    await server.engine.put_graph(yaml_of({"clerk": human(output={"ok": "boolean"})}, name="inner"))
    await server.engine.put_graph(yaml_of({"office": {"kind": "graph", "graph": "inner"}}))
    await play(server.engine, "test")
    await page.goto(f"{server.url}/#/c/c")
    await choice(page, "ok").select_option(label="Yes")
    await button(page, "Send").click()
    await expect(status(page)).to_contain_text("Ended")
    assert (await server.engine.list_messages("c/1"))[0].data == {"ok": True}
