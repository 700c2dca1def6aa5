"""The transcript, and the links and details around it."""

import json
import re

import pytest
from playwright.async_api import expect

from support.browser import (
    MARKUP,
    button,
    choice,
    field,
    headers,
    link,
    rows,
    said,
    status,
)
from support.conversations import graph_of, human, models, play, settle, yaml_of
from support.model_server import Gate, Refusal, calls, says
from support.postgres import free_port

MARKDOWN = f"""# Refunds
It takes **five** days &amp; `no <b>fee</b>`. See [the terms](https://example.com/terms).

3. Pack it
4. Send it

| Item | Price |
| --- | ---: |
| Kettle | 30 |

```
{MARKUP}
```
{MARKUP}

[run](javascript:window.ran=1) [data](data:text/html,x) [call](/v1/feed) [far](//example.com/x)
![pixel](https://example.com/pixel.png)
"""
TOP_ROW = """log => {
  const top = log.getBoundingClientRect().top;
  const row = [...log.children].find((it) => it.getBoundingClientRect().bottom > top + 1);
  const offset = Math.round(row.getBoundingClientRect().top - top);
  return [row.querySelector(".text")?.textContent, offset];
}"""


async def test_a_models_markdown_is_drawn_and_can_run_or_load_nothing(page, show, model):
    model.will(MARKDOWN)
    engine = await show({"bot": {}, "me": human()})
    reply = said(page).first
    await expect(page.get_by_placeholder("Answer as me")).to_be_visible()
    await expect(reply.get_by_role("heading")).to_have_text("Refunds")
    await expect(reply.locator("p").first).to_contain_text("It takes five days & no <b>fee</b>.")
    await expect(reply.locator("strong")).to_have_text("five")
    await expect(reply.locator("ol[start='3'] li")).to_have_text(["Pack it", "Send it"])
    await expect(reply.get_by_role("cell", name="30")).to_have_css("text-align", "right")
    await expect(reply.locator("pre")).to_have_text(MARKUP)
    links = await reply.locator("a").evaluate_all("all => all.map((it) => [it.href, it.rel])")
    pages = ("https://example.com/terms", "https://example.com/pixel.png")
    assert links == [[it, "noopener noreferrer"] for it in pages]

    await engine.post("c", "Is 2*3*4 **24**?", keep_floor=True)
    await expect(said(page).last).to_have_text("Is 2*3*4 **24**?")
    await expect(page.get_by_role("log").locator("img, script, b")).to_have_count(0)
    assert await page.evaluate("() => window.ran") is None


async def test_markup_in_any_name_runs_nothing(front, page):
    server = await front()
    speakers = {MARKUP: [f"{MARKUP}\nNEXT: <b>x</b>"], "me": human()}
    keys = {"name": MARKUP, "description": MARKUP, "teams": {MARKUP: [MARKUP, "me"]}}
    await server.engine.put_graph(yaml_of(speakers, **keys))
    await play(server.engine, MARKUP, task=MARKUP, conversation_id="<i>&?#%", labels={"a": MARKUP})
    await server.engine.post("<i>&?#%", MARKUP, author=MARKUP, keep_floor=True)
    await page.goto(server.url)
    await rows(page).click()
    await expect(said(page)).to_have_text([MARKUP, MARKUP])
    for then in (page.locator(".details dd a[href^='#/graphs']"), link(page, "Its conversations")):
        await expect(page.locator("svg .node").filter(has_text=MARKUP)).to_have_count(1)
        await expect(page.locator("main :is(img, script, i)")).to_have_count(0)
        await then.click()
    await expect(rows(page)).to_have_count(1)
    assert await page.evaluate("() => window.ran") is None


async def test_sources_and_searches_are_shown_as_text(front, page, model):
    model.will("Tea [1].")
    server = await front()
    await server.engine.put_document("me", "tea.md", title=MARKUP, text="Green tea.")
    speakers = {"bot": {"knowledge": "me"}, "me": human()}
    await server.engine.put_graph(yaml_of(speakers, knowledge={"me": {}}))
    await play(server.engine, "test", task="Which tea?")
    await page.goto(f"{server.url}/#/c/c")
    search, sources = page.get_by_text("bot searched, and found 1 passage."), field(page, "Sources")
    await expect(search).to_be_visible()
    await expect(sources.locator("summary")).to_have_text(f"[1] {MARKUP} · line 1 · tea.md")
    await expect(page.locator("svg .is-searched")).to_have_text("me")
    await expect(page.locator("svg .is-human.now")).to_have_text("me")
    await choice(page, "View as").select_option("me")
    await expect(search).to_have_count(0)
    await expect(sources).to_have_text(f"[1] {MARKUP} · line 1 · tea.md")  # with no passage
    await expect(search).to_have_count(0)


async def test_a_turn_has_its_number_time_cost_and_exact_prompt(page, show, model):
    model.will(calls(("look", {})), "Found it.")
    engine = await show(
        {"bot": {"instructions": "Be brief.", "tools": "look"}, "me": human()},
        tools={"look": lambda: "A kettle."},
        model={"prices": {"input": 100, "output": 200}},
    )
    await expect(headers(page)).to_contain_text(["turn 1 · 30 tokens · cost 0.004"])
    (stored,) = (it for it in await settle(engine) if it.message)
    clock = f"{stored.time.hour % 12 or 12}:{stored.time:%M}"
    await expect(headers(page).locator("time")).to_contain_text(clock)
    await expect(page.locator(".details")).to_contain_text("Cost0.004Tokens30Model calls2")

    await button(page, "Prompt").click()
    dialog = page.get_by_role("dialog", name="The prompt of turn 1")
    await expect(dialog.locator(".badge")).to_have_text(["Exactly as sent"] * 2)
    await expect(dialog.locator("pre").first).to_contain_text("Be brief.")
    shown = map(json.loads, await dialog.locator(".whole").all_text_contents())
    assert [it["messages"] for it in shown] == [it["messages"] for it in model.requests]
    await page.keyboard.press("Escape")
    await expect(button(page, "Prompt")).to_be_focused()


async def test_a_failure_is_told_in_plain_words(page, show, model):
    model.will(Refusal(400))
    await show(models("bot"))
    for place in (status(page), page.get_by_role("log"), rows(page)):
        await expect(place).to_contain_text("Paused: a reply could not be made")
    await expect(page.locator("body")).not_to_contain_text(re.compile("speaker.failed", re.I))


async def test_relatives_link_to_each_other_and_keep_the_viewer(page, show):
    shy = {"kind": "script", "replies": "Psst.", "audience": "clerk"}
    inner = graph_of(
        {"shy": shy, "clerk": ["Stamped."], "me": human()},
        name="inner",
        transitions={"shy": "clerk", "clerk": "me"},
    )
    speakers = {"a": ["One."], "office": {"kind": "graph", "graph": inner}, "me": human()}
    engine = await show(speakers, transitions={"a": "office", "office": "me"}, query="?viewer=me")
    await expect(status(page)).to_contain_text("Waiting for me")
    await engine.fork("c", 1, fork_id="copy")
    details = page.get_by_role("complementary", name="Details")
    for name, heard in [("c/2", ["Stamped."]), ("c", ["One."]), ("copy", []), ("c", ["One."])]:
        await link(details, name).click()
        await expect(details.locator("code").last).to_have_text(name)
        await expect(said(page)).to_have_text(heard)
        await expect(choice(page, "View as")).to_have_value("me")

    await choice(page, "View as").select_option("a")
    await expect(page).to_have_url(re.compile("viewer=a"))
    await link(page, "a conversation of its own").click()
    await expect(page.get_by_text("That speaker has no part in this conversation")).to_be_visible()
    await link(page, "See what the operator hears").click()
    await expect(said(page)).to_have_text(["Psst.", "Stamped."])


async def test_the_readers_place_stays_while_a_reply_streams_and_after_a_reload(page, show, model):
    first, second = Gate(), Gate()
    model.will(says("Start\n\n", first, "More\n\n" * 30, second, "Last\n\n" * 30, Gate()))
    engine = await show({"me": human(), "bot": {}})
    for number in range(40):
        await engine.post("c", f"Post {number}", keep_floor=True)
    await engine.post("c", "Go on.")
    await expect(page.get_by_text("Start", exact=True)).to_be_in_viewport()

    log = page.get_by_role("log")
    await log.hover()
    for pixels, gate, words in [(20, first, "More"), (900, second, "Last")]:
        before = await log.evaluate("it => it.scrollTop")
        await page.mouse.wheel(0, -pixels)
        has_moved = "top => document.querySelector('.transcript').scrollTop === top"
        await page.wait_for_function(has_moved, arg=before - pixels)
        place = await log.evaluate(TOP_ROW)
        gate.open()
        await expect(page.get_by_text(words, exact=True)).to_have_count(30)
        assert await log.evaluate(TOP_ROW) == place
    await page.reload()
    await expect(page.get_by_text("Last", exact=True)).to_have_count(30)
    assert await log.evaluate(TOP_ROW) == place
    await button(page, "Go to the latest").click()
    await expect(page.get_by_text("Last", exact=True).last).to_be_in_viewport()


@pytest.mark.timeout(300)  # it takes about a minute on a busy machine
async def test_two_thousand_turns_are_drawn_a_part_at_a_time(front, page):
    limits = {"max_turns": 2000, "max_unattended_turns": 2000}
    count = iter(range(1, 2001))
    speakers = {"a": lambda turn: f"Line **{next(count)}**"}
    server = await front(graph_of(speakers, transitions={"a": "a"}, limits=limits))
    await play(server.engine, "test")
    await page.goto(f"{server.url}/#/c/c")
    log = page.get_by_role("log")

    async def is_shown(number):
        await expect(log.get_by_text(f"Line {number}", exact=True)).to_be_in_viewport()
        assert await said(page).count() <= 250

    await is_shown(2000)
    for _ in range(3):
        top = await said(page).first.text_content()
        await log.evaluate("it => it.scrollTo(0, 0)")
        await expect(said(page).first).not_to_have_text(top)
        await is_shown(int(top.split()[1]))
    await page.reload()
    await is_shown(int(top.split()[1]))
    await button(page, "Go to the start").click()
    await is_shown(1)
    await log.evaluate("it => it.scrollTo(0, it.scrollHeight)")
    await expect(log.get_by_text("Line 251", exact=True)).to_be_attached()
    await is_shown(250)
    await button(page, "Go to the latest").click()
    await is_shown(2000)


async def test_an_outage_is_one_notice_and_leaves_no_gap_or_repeat(page, servers, model):
    flags = ("--http", f"127.0.0.1:{free_port()}")
    model.will("One.", says("Lost", Gate()), says("Two and", gate := Gate(), " more. TERMINATE"))
    server = await servers.start(*flags)
    await server.client.put_graph(yaml_of(models("a", "b")))
    await server.client.create("test", conversation_id="c")
    await page.goto(f"{server.url}/#/c/c?show=all")
    await expect(said(page)).to_have_text(["One.", "Lost"])
    await page.reload()
    await expect(said(page)).to_have_text(["One.", "Lost"])

    await server.stop()
    await field(page, "Search").fill("one")
    await page.keyboard.press("Enter")
    for _ in range(3):
        await page.wait_for_event("requestfailed", lambda it: "/events" in it.url)
    notices = page.get_by_text("cannot be reached")
    await expect(notices).to_have_count(1)
    await expect(page.get_by_role("alert")).to_have_count(0)

    await servers.start(*flags)
    await expect(notices).to_have_count(0)
    await expect(said(page)).to_have_text(["One.", "Two and"])
    await expect(rows(page)).to_have_count(1)
    gate.open()
    await expect(said(page)).to_have_text(["One.", "Two and more."])


async def test_a_hidden_tab_gives_up_its_connection_and_catches_up(page, show):
    async def set_hidden(hidden):
        await page.evaluate(
            """(value) => {
              Object.defineProperty(document, "hidden", { value, configurable: true });
              document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    engine = await show({"a": ["One."], "me": human()})
    await expect(said(page)).to_have_text(["One."])
    async with page.expect_event("requestfailed", lambda request: "/events" in request.url):
        await set_hidden(True)
    await engine.post("c", "Two.", keep_floor=True)
    await set_hidden(False)
    await expect(said(page)).to_have_text(["One.", "Two."])


async def test_a_conversation_that_is_deleted_or_unknown_is_named(page, show):
    engine = await show({"me": human()})
    await expect(page.locator("svg .is-human.now")).to_have_text("me")  # so all of it has loaded
    await engine.delete("c")
    await expect(page.get_by_role("alert")).to_have_text("There is no conversation 'c'")
    await page.goto(page.url.replace("/c/c", "/c/nope"))
    await expect(page.get_by_role("alert")).to_have_text("There is no conversation 'nope'")


async def test_a_fallback_is_remarked_on_only_if_it_repairs_a_refused_handoff(page, show):
    routing = {"on_missing": [{"fallback": "b"}], "on_illegal": [{"fallback": "me"}]}
    await show(
        {"a": ["One."], "b": ["Two. NEXT: nobody"], "me": human()},
        transitions={"a": ["b", "me"], "b": ["a", "me"]},
        routing=routing,
    )
    await expect(status(page)).to_contain_text("Waiting for me")
    await expect(page.locator(".remark")).to_contain_text(["b asked for nobody", "me speaks next"])
    await expect(page.locator(".remark")).to_have_count(2)
