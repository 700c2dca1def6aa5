"""The console, in a real browser."""

import re
import signal
from pathlib import Path

import pytest
from playwright.async_api import expect

from support.browser import MARKUP, answer, button, new_page, said
from support.conversations import EXAMPLES, human, models, play, yaml_of
from support.credentials import api_key
from support.model_server import Gate, calls, says
from support.postgres import free_port
from support.processes import spawn


@pytest.fixture
async def page():
    async with new_page() as page:
        yield page


@pytest.fixture
async def server(servers, model):
    return await servers.start("--graphs", EXAMPLES, "--http", "127.0.0.1:0")


async def test_the_support_desk_as_customer_and_approver(page, server, model):
    model.will(
        calls(("find_order", {"number": "77"})),
        calls(("refund", {"order": "77", "amount": 129})),
        "Paid. NEXT: customer",
    )
    await page.goto(server.url)
    await expect(page.get_by_text("Nothing is waiting for anyone.")).to_be_visible()
    await page.get_by_role("combobox", name="Graph").select_option("support_desk")
    await button(page, "Start").click()
    await page.get_by_label("Your name").fill("Ada")
    await answer(page, "customer", "Order 77 is broken.", "billing")

    await expect(page.locator(".tool").first).to_contain_text("Espresso machine")
    await expect(page.locator(".approval pre")).to_contain_text(re.compile('"amount": ?129'))
    await expect(page.locator(".composer")).to_be_hidden()

    await page.get_by_role("combobox", name="View as").select_option("customer")
    await expect(page).to_have_url(re.compile("viewer=customer"))
    await expect(page.get_by_role("combobox", name="View as")).to_be_focused()
    await expect(said(page)).to_have_text(["Order 77 is broken."])
    await expect(page.get_by_role("log")).not_to_contain_text(re.compile("find_order|129|token"))
    await expect(button(page, "Approve")).to_be_hidden()

    await page.get_by_role("link", name="nextspeaker").click()
    await page.locator(".inbox").get_by_role("link", name="Waiting for approver").click()
    await button(page, "Approve").click()
    await expect(page.locator(".note.approved")).to_have_text("approver (Ada) approved refund.")
    await expect(page.locator(".tool").last).to_contain_text("We have refunded 129.00 euros")
    await expect(page.locator(".message header").first).to_contain_text("Ada")


async def test_sources_and_searches_are_shown_as_text(page, server, model):
    model.will("Tea [1].")
    await server.client.put_document("me", "tea.md", title=MARKUP, text="Green tea.")
    speakers = {"bot": {"knowledge": "me"}, "me": human()}
    await server.client.put_graph(yaml_of(speakers, knowledge={"me": {}}))
    await play(server.client, "test", task="Which tea?")
    await page.goto(f"{server.url}/#/c/c")
    await expect(page.locator(".note.retrieved")).to_have_text("A search for bot found 1 passage.")
    await expect(page.locator(".note.source")).to_have_text(f"[1] {MARKUP} · line 1 · tea.md")
    await expect(page.locator("svg .is-searched")).to_have_text("me")
    await expect(page.locator("svg .is-human.now")).to_have_text("me")
    await page.get_by_role("combobox", name="View as").select_option("me")
    await expect(page.locator(".note.retrieved")).to_have_count(0)
    await expect(page.locator(".note.source")).to_be_visible()


async def test_a_refusal_and_its_repair_are_drawn(page, server):
    speakers = {"a": ["One."], "b": ["Two. NEXT: d"], "c": human(require_next=True), "d": ["Hi."]}
    await open_waiting(page, server, speakers, transitions={"a": "b", "b": "c", "c": ["a", "d"]})
    await expect(page.locator(".note.refused")).to_contain_text("c speaks next")
    await expect(page.locator("svg .now")).to_have_text("c")
    lit = await page.locator("svg .now ellipse").evaluate("it => getComputedStyle(it).fill")
    key = "it => getComputedStyle(it, '::before').backgroundColor"
    assert await page.locator(".key.now").evaluate(key) == lit
    for part in ("g.refused", ".edge.repair", ".edge.taken"):
        await expect(page.locator(f"svg {part}")).to_have_count(1)
    choices = page.get_by_role("combobox", name="Next").locator("option")
    await expect(choices).to_have_text(["Choose…", "a", "d", "END", "Keep the floor"])


async def test_a_denial_of_arguments_that_would_mislead(page, server, model):
    model.will(calls(("refund", {"order": f"\u202e{MARKUP}", "amount": 1})), "No. NEXT: customer")
    await play(server.client, "support_desk")
    await server.client.post("c", "Refund.", next="billing")
    await page.goto(f"{server.url}/#/c/c")
    await expect(page.locator(".approval pre")).to_contain_text("\\u202e<img")
    await page.get_by_label("Reason").fill(MARKUP)
    await button(page, "Deny").click()
    await expect(page.locator(".note.refused")).to_have_text(f"approver denied refund: {MARKUP}")
    await expect(page.get_by_placeholder("Answer as customer")).to_be_visible()


async def test_a_form_and_a_file_go_out_and_come_back(page, server, model):
    model.will("Not JSON.", '{"text": "Thanks."}')
    speakers = {"me": human(output={"stars": "integer"}), "bot": {"output": {"text": "string"}}}
    await open_waiting(page, server, speakers, transitions={"me": "bot"})
    file = {"name": "a.bin", "mimeType": "application/x-thing", "buffer": b"\0\xff"}
    await page.get_by_label("Attach").set_input_files(file)
    await page.get_by_label("Form, as JSON").fill('{"stars": 4}')
    await button(page, "Send").click()
    await expect(page.locator(".note.data")).to_have_text("Data: stars = 4")
    await expect(page.locator(".note.refused")).to_contain_text("does not fit its output")
    await expect(said(page).last).to_have_text("Thanks.")
    async with page.expect_download() as started:
        await button(page, "a.bin").click()
    assert Path(await (await started.value).path()).read_bytes() == b"\0\xff"


async def test_a_reload_and_a_restart_in_mid_stream_leave_no_gap_or_repeat(page, servers, model):
    flags = ("--http", f"127.0.0.1:{free_port()}")
    model.will("One.", says("Lost", Gate()), says("Two and", gate := Gate(), " more. TERMINATE"))
    server = await servers.start(*flags)
    await server.client.put_graph(yaml_of(models("a", "b")))
    await server.client.create("test", conversation_id="c")
    await page.goto(f"{server.url}/#/c/c")
    await expect(said(page)).to_have_text(["One.", "Lost"])
    await page.reload()
    await expect(said(page)).to_have_text(["One.", "Lost"])
    await server.stop()
    await expect(page.get_by_text("Reconnecting")).to_be_visible()
    await servers.start(*flags)
    await expect(said(page)).to_have_text(["One.", "Two and"])
    gate.open()
    await expect(said(page)).to_have_text(["One.", "Two and more."])


async def test_markup_runs_nothing(page, server):
    speakers = {MARKUP: [f"{MARKUP}\nNEXT: <b>x</b>"], "me": human()}
    await server.client.put_graph(yaml_of(speakers, name=MARKUP, teams={MARKUP: [MARKUP, "me"]}))
    await play(server.client, MARKUP, task=MARKUP, conversation_id="<i>&?#")
    await server.client.post("<i>&?#", MARKUP, author=MARKUP, keep_floor=True)
    await page.goto(server.url)
    await page.locator(".inbox a").click()
    await expect(said(page)).to_have_text([MARKUP, MARKUP])
    await expect(page.locator("svg .node").filter(has_text=MARKUP)).to_have_count(1)
    await expect(page.locator("main :is(img, script, b, i)")).to_have_count(0)
    assert await page.evaluate("() => window.ran") is None


async def test_stepping_forking_viewing_as_and_cancelling(page, server):
    shy = {"kind": "script", "replies": "Psst.", "audience": "a"}
    speakers = {"a": ["One."], "b": shy, "me": human()}
    await server.client.put_graph(yaml_of(speakers, transitions={"a": "b", "b": "me"}))
    await server.client.create("test", conversation_id="c", paused=True)
    await page.goto(f"{server.url}/#/c/c")
    await button(page, "Step").click()
    await expect(page.get_by_role("status")).to_contain_text("Paused: requested1 turn")
    await button(page, "Resume").click()
    await expect(said(page)).to_have_text(["One.", "Psst."])
    await button(page, "Pause").click()
    await expect(button(page, "Resume")).to_be_visible()

    await page.get_by_role("combobox", name="View as").select_option("me")
    await expect(page).to_have_url(re.compile("viewer=me"))
    await page.reload()
    await expect(said(page)).to_have_text(["One."])
    await button(page, "Fork").first.click()
    await expect(page.get_by_text("A fork of")).to_be_visible()
    await button(page, "Cancel").click()
    await expect(page.get_by_role("status")).to_contain_text("Ended: cancelled")
    assert (await server.client.get("c")).status == "paused"


async def open_waiting(page, server, speakers, **keys):
    await server.client.put_graph(yaml_of(speakers, **keys))
    await play(server.client, "test")
    await page.goto(f"{server.url}/#/c/c")


@pytest.mark.parametrize("then", ["me", "you"])
@pytest.mark.parametrize("reloads", [False, True])
async def test_a_late_answer_is_refused_and_kept_for_its_seat(page, server, then, reloads):
    seats = {"me": human(), "you": human()}
    await open_waiting(page, server, seats, transitions={"me": ["me", "you"], "you": "me"})
    await page.get_by_placeholder("Answer as me").fill("Yes, to the first question.")
    await server.client.post("c", "Someone was quicker.", next=then)
    if reloads:
        await page.reload()
    await expect(page.get_by_role("status")).to_contain_text("1 turn")
    await page.get_by_label("Message").press("Enter")
    await expect(page.locator(".composer .error")).to_contain_text("turn that it answers is over")
    await expect(page.get_by_label("Message")).to_have_value("Yes, to the first question.")
    assert len(await server.client.list_messages("c")) == 1

    await button(page, "Send" if then == "me" else "Send out of turn").click()
    await expect(said(page)).to_have_count(2)
    last = (await server.client.list_messages("c"))[-1]
    assert (last.speaker, last.turn) == ("me", 2 if then == "me" else 0)


async def test_a_person_keeps_the_floor_and_then_sets_a_variable(page, server):
    speakers = {"me": human(sets="ok"), "done": ["Done."]}
    edges = {"me": ["me", {"to": "done", "when": "vars.ok"}]}
    await open_waiting(page, server, speakers, transitions=edges, variables={"ok": False})
    await page.get_by_label("Your name").fill("Ada")  # which answers no turn yet
    await server.client.post("c", "First.", next="me")
    await expect(page.get_by_role("status")).to_contain_text("1 turn")
    await answer(page, "me", "One moment.", "Keep the floor")
    await expect(page.locator(".message header").last).to_contain_text("out of turn")
    await page.get_by_label("Variables").fill('{"ok": true}')
    await answer(page, "me", "Go.", "done")
    await expect(said(page)).to_have_text(["First.", "One moment.", "Go.", "Done."])
    await expect(page.locator(".composer")).to_be_hidden()


async def test_a_hidden_tab_gives_up_its_connection_and_catches_up(page, server):
    async def set_hidden(hidden):
        await page.evaluate(
            """(value) => {
              Object.defineProperty(document, "hidden", { value, configurable: true });
              document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    await open_waiting(page, server, {"a": ["One."], "me": human()})
    await expect(said(page)).to_have_text(["One."])
    async with page.expect_event("requestfailed", lambda request: "/events" in request.url):
        await set_hidden(True)
    await server.client.post("c", "Two.", keep_floor=True)
    await set_hidden(False)
    await expect(said(page)).to_have_text(["One.", "Two."])


async def test_the_inbox_finds_what_newer_conversations_bury(page, server):
    await open_waiting(page, server, {"approver": human()})
    for _ in range(30):
        await server.client.create("support_desk")
    await page.goto(server.url)
    await expect(page.locator(".inbox h3")).to_have_text(["customer · 30"])
    await page.get_by_role("link", name="Older").click()
    await expect(page.locator(".inbox h3")).to_have_text(["approver · 1"])
    await page.goto(server.url)
    await page.get_by_label("Waiting for").fill("Approver")
    await page.keyboard.press("Enter")
    await page.reload()
    await expect(page.locator(".inbox h3")).to_have_text(["approver · 1"])


async def test_an_unknown_conversation_is_named(page, server):
    await page.goto(f"{server.url}/#/c/nope")
    await expect(page.get_by_role("alert")).to_have_text("there is no conversation 'nope'")


async def test_stepping_by_keyboard_keeps_the_focus(page, server, model):
    model.will(says("One", gate := Gate(), "."), "Two.")
    await server.client.put_graph(yaml_of(models("a", "b")))
    await server.client.create("test", conversation_id="c", paused=True)
    await page.goto(f"{server.url}/#/c/c")
    await button(page, "Step").press("Enter")
    await expect(page.get_by_role("status")).to_contain_text("a is speaking")
    gate.open()
    await expect(page.get_by_role("status")).to_contain_text("Paused: requested1 turn")
    await page.keyboard.press("Enter")
    await expect(said(page)).to_have_text(["One.", "Two."])


async def test_signing_in(page, servers, store):
    Path("c.yaml").write_text("auth: {api_keys: true}")
    server = await servers.start("--config", "c.yaml", "--http", "127.0.0.1:0")
    await page.goto(server.url)
    key = await api_key(store, admin=True)
    for typed in (f"“{key}”", key):
        await page.get_by_label("Admin key").fill(typed)
        await page.keyboard.press("Enter")
    await expect(page.get_by_text("There are no graphs.")).to_be_visible()
    await button(page, "Sign out").click()
    await expect(page.get_by_label("Admin key")).to_be_visible()


async def test_the_web_demo_fits_a_narrow_screen(page):
    demo = await spawn("demo", "--web")
    try:
        await demo.stdout.readline()
        await page.set_viewport_size({"width": 360, "height": 700})
        await page.goto((await demo.stdout.readline()).split()[1].decode())
        await button(page, "Resume").click()
        await expect(said(page).last).to_contain_text("The total is")
        assert await page.evaluate("() => document.documentElement.scrollWidth") == 360
    finally:
        demo.send_signal(signal.SIGINT)
    assert await demo.wait() == 0
