"""Plain words, WCAG AA, and a phone's width."""

import typing
from pathlib import Path

import pytest
from playwright.async_api import expect

from nextspeaker import Attachment
from nextspeaker.plan.plan import Kind
from nextspeaker_protos.v1 import conversations_pb2, events_pb2
from support.browser import DESKTOP, PHONE, button, field, link, rows, said, sign_in
from support.conversations import graph_of, human, play, settle
from support.credentials import AUTH, api_key
from support.group_graphs import group
from support.model_server import Refusal, calls
from support.node import installed_copy

AUDIT = """async () => {
  const runOnly = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"];
  const { violations } = await axe.run({ runOnly });
  return violations.flatMap(({ id, nodes }) => nodes.map((it) => [id, it.html, it.failureSummary]));
}"""
TOO_WIDE = """() => [document.documentElement, ...document.querySelectorAll(
  ".opened, .list-pane, .transcript, .dock, .details, .graph-page, .start, dialog"
)].filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.className || it.tagName)"""


@pytest.fixture(scope="session")
def axe(tmp_path_factory):
    folder = installed_copy(Path(__file__).with_name("axe"), tmp_path_factory.mktemp("js") / "axe")
    return (folder / "node_modules/axe-core/axe.min.js").read_text()


async def test_every_value_of_every_enum_has_plain_words(front, page):
    await page.goto((await front()).url)
    words = await page.evaluate("async () => (await import('./console/ui/words.js')).WORDS")
    files = (conversations_pb2.DESCRIPTOR, events_pb2.DESCRIPTOR)
    enums = [it for file in files for it in file.enum_types_by_name.values()]
    shown = [it for it in enums if it.name != "FeedChange"]  # the console reads no item
    names = {value.name for it in shown for value in it.values[1:]} | set(typing.get_args(Kind))
    assert names - words.keys() == set()
    assert [it for it in words.values() if "_" in it] == []


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
async def test_every_page_meets_wcag_aa_in_light_and_dark(front, page, model, store, axe, size):
    model.will_as("a", "**Fine.** See [this](https://example.com).\n\n| A |\n| - |\n| 1 |")
    model.will_as("b", '{"text": "Not fine.", "ok": false}')
    model.will_as("bot", "Hm. NEXT: nobody", calls(("pay", {"amount": 9})), Refusal(400))
    speakers = {
        "me": human(),
        "panel": group("a", "b"),
        "a": {},
        "boss": human(output={"n": "integer"}),
    }
    speakers |= {"b": {"output": {"text": "string", "ok": "boolean"}}, "bot": {"tools": "pay"}}
    graph = graph_of(
        speakers,
        transitions={"me": ["panel", "bot", "boss"], "panel": "bot", "bot": "me", "boss": "me"},
        tools={"pay": {"call": lambda amount: "Paid.", "approve": "boss"}},
        variables={"city": "Oslo", "vegan": False},
        rules=[{"to": "pay", "through": "boss"}],
    )
    server = await front(graph, auth=AUTH)
    engine, long_word = server.engine.for_tenant("acme"), "Help" * 30
    for name, targets in {"c": ["panel", "bot"], "paused": ["bot"], "form": ["boss"]}.items():
        await play(engine, "test", conversation_id=name, task="Help.", labels={"plan": "pro"})
        await engine.post(name, "Psst.", speaker="boss", audience="boss")
        for target in targets:
            files = [Attachment("a.txt", data=b"a")]
            await engine.post(name, long_word, author="Ada", next=target, attachments=files)
            await settle(engine, name)

    async def audit(ready):
        await expect(ready).to_be_visible()
        assert await page.evaluate(TOO_WIDE) == []
        for scheme in ("light", "dark"):
            await page.emulate_media(color_scheme=scheme)
            assert await page.evaluate(AUDIT) == [], scheme

    await page.set_viewport_size(size)
    await page.goto(server.url)
    await page.evaluate(axe)
    await sign_in(page, "wrong")
    await audit(page.get_by_role("alert"))
    await sign_in(page, await api_key(store, admin=True))
    await button(page, "Filters").click()
    await audit(rows(page).first)
    await link(page, "New").click()
    await audit(field(page, "city"))

    await page.goto(f"{server.url}/#/c/form")
    await audit(field(page, "n"))
    await button(page, "Private note").click()
    await audit(field(page, "Note"))
    await page.goto(f"{server.url}/#/c/c")
    await expect(button(page, "Approve")).to_be_in_viewport(ratio=1)
    await audit(said(page).last)
    await page.get_by_role("log").evaluate("it => it.scrollTo(0, 0)")
    await audit(button(page, "Go to the latest"))
    await button(page, "Prompt").first.click()
    await audit(page.get_by_text("Exactly as sent").first)
    await button(page, "Close").click()
    if size is PHONE:
        await button(page, "Actions").click()
        await button(page, "Details").click()
    await audit(page.locator("svg .now"))
    await button(page, "Take over").click()
    await audit(page.get_by_role("dialog"))
    await page.goto(f"{server.url}/#/graphs/test")
    await audit(page.locator("svg .is-end"))
