"""Drawings, and the page of a graph."""

from itertools import pairwise

from playwright.async_api import expect

from support.browser import button, choice, field, link
from support.conversations import human, models, play, settle, yaml_of

SMALLEST_LABEL = "all => Math.min(...all.map((it) => it.getBoundingClientRect().height))"


async def test_a_refusal_and_its_repair_are_drawn(page, show):
    speakers = {"a": ["One."], "b": ["Two. NEXT: d"], "c": human(require_next=True), "d": ["Hi."]}
    await show(speakers, transitions={"a": "b", "b": "c", "c": ["a", "d"]})
    refusal = "b asked for d, but the graph does not allow that."
    await expect(page.locator(".remark.refused")).to_contain_text(refusal)
    await expect(page.locator(".remark.repair")).to_contain_text("c speaks next")
    await expect(page.locator("svg .now")).to_have_text("c")
    lit = await page.locator("svg .now ellipse").evaluate("it => getComputedStyle(it).fill")
    key = "it => getComputedStyle(it, '::before').backgroundColor"
    assert await page.locator(".key.now").evaluate(key) == lit
    for part in ("g.refused", ".edge.repair", ".edge.taken"):
        await expect(page.locator(f"svg {part}")).to_have_count(1)
    choices = ["Choose…", "a", "d", "Nobody: end it", "Keep the turn"]
    await expect(choice(page, "Next").locator("option")).to_have_text(choices)


async def test_fifteen_speakers_can_be_read_zoomed_and_panned(page, show):
    names = [f"specialist_{number}" for number in range(14)]
    edges = {one: [other, "me"] for one, other in pairwise(names)}
    await show({**models(*names), "me": human()}, transitions=edges | {"me": names[:4]}, start="me")
    labels, lit = page.locator("svg .node:not(.is-end) text"), page.locator("svg .now")
    await expect(labels).to_have_count(15)
    await expect(lit).to_be_in_viewport(ratio=1)
    size = await labels.evaluate_all(SMALLEST_LABEL)
    assert size >= 12

    await button(page, "Zoom in").click()
    zoomed = await labels.evaluate_all(SMALLEST_LABEL)
    assert zoomed > size
    await field(page, "Drawing").hover()
    await page.keyboard.down("Control")
    await page.mouse.wheel(0, -100)
    await page.keyboard.up("Control")
    has_grown = (
        "size => document.querySelector('svg .now text').getBoundingClientRect().height > size"
    )
    await page.wait_for_function(has_grown, arg=zoomed + 2)

    box, before = await field(page, "Drawing").bounding_box(), await lit.bounding_box()
    await page.mouse.move(box["x"] + 100, box["y"] + 150)
    await page.mouse.down()
    await page.mouse.move(box["x"] + 100, box["y"] + 50, steps=4)
    await page.mouse.up()
    assert round(before["y"] - (await lit.bounding_box())["y"]) == 100

    await button(page, "Show all of it").click()
    await expect(field(page, "Drawing").locator("svg")).to_be_in_viewport(ratio=0.99)
    await button(page, "Enlarge").click()
    await expect(page.get_by_role("dialog").locator("svg .now")).to_be_in_viewport()


async def test_a_graphs_page_has_its_warnings_rules_versions_and_traffic(front, page):
    server = await front()
    engine = server.engine
    speakers = {"me": human(), "check": human(), "pay": ["Paid."]}
    edges = {"me": "check", "check": ["me", "pay"], "pay": "END"}
    keys = {"transitions": edges, "rules": [{"from": "me", "to": "pay", "through": "check"}]}
    old = await engine.put_graph(yaml_of(speakers, **keys))
    await play(engine, "test", conversation_id="old")
    await engine.post("old", "Hello.")
    new = await engine.put_graph(yaml_of(speakers | {"stray": ["Hi."]}, **keys))
    await play(engine, "test")
    for target in ("check", "me", "check", "pay"):
        await engine.post("c", "On.", next=target)
    await settle(engine)
    await engine.fork("c", 5)

    await page.goto(server.url)
    await link(page, "Graphs").click()
    await link(page, "test").click()

    def lines(title):
        return page.get_by_role("region", name=title).locator("tbody tr, li")

    await expect(lines("Warnings")).to_contain_text(["'stray'"])
    await expect(lines("Rules")).to_have_text(["Every way from me to pay goes through check."])
    await expect(lines("Traffic")).to_have_text(["mecheck2", "checkme1", "checkpay1", "payEND1"])
    await expect(page.locator("svg .edge", has_text="×2")).to_have_count(1)
    versions = [f"{new.version[:8]} current10", f"{old.version[:8]}11"]
    await expect(lines("Versions")).to_contain_text(versions)

    await link(page, old.version[:8]).click()
    await page.reload()
    await expect(page.get_by_text("This is the earlier version")).to_be_visible()
    await expect(lines("Traffic")).to_have_text(["mecheck1", "checkme0", "checkpay0", "payEND0"])
    await expect(page.locator("svg .node", has_text="pay")).to_be_visible()
    await expect(page.locator("svg .node", has_text="stray")).to_have_count(0)
    await engine.put_graph(yaml_of({"x": human()}, name="earlier_in_the_list"))
    await link(page, "Start one").click()
    await expect(choice(page, "Graph")).to_have_value("test")


async def test_a_handoff_is_lit_and_not_the_approval_between_the_same_two(page, show, model):
    model.will_as("clerk", "Over to you.")
    await show(
        {"clerk": {"tools": "pay"}, "boss": human()},
        transitions={"boss": "clerk", "clerk": "boss"},
        tools={"pay": {"call": lambda: "Paid.", "approve": "boss"}},
    )
    await expect(page.locator("svg .edge.taken")).to_have_count(1)
    await expect(page.locator("svg .edge", has_text="approval of pay")).to_have_class("edge")
