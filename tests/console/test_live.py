"""`make test-live`: the console, through `serve`, against a real model."""

import os

import pytest
from playwright.async_api import expect

from support.browser import answer, button, choice, field, headers, rows, said, status, take_over
from support.conversations import human, yaml_of

pytestmark = [pytest.mark.live, pytest.mark.timeout(1800)]

SLOW_MS = 600_000


async def test_a_real_model_answers_is_taken_over_and_answers_again(servers, page):
    assert os.environ.get("OPENAI_BASE_URL"), "set OPENAI_BASE_URL and NEXTSPEAKER_MODEL"
    server = await servers.start("--http", "127.0.0.1:0")
    helper = {"instructions": "You help a shop's customers. Be brief.", "routing": {"hints": False}}
    keys = {"transitions": {"me": "bot", "bot": "me"}, "model": {"max_output_tokens": 60}}
    await server.client.put_graph(yaml_of({"me": human(), "bot": helper}, **keys))

    async def waits_after(turns):
        await expect(status(page)).to_have_text(f"Waiting for me{turns} turns", timeout=SLOW_MS)
        await expect(said(page)).to_have_count(turns)
        await expect(page.locator(".live")).to_have_count(0)

    await page.goto(server.url)
    await field(page, "Your name").fill("Ada")
    await button(page, "Start").click()
    await answer(page, "me", "How do I clean a kettle?")
    await waits_after(2)
    await expect(rows(page)).to_contain_text("How do I clean a kettle?")
    await expect(headers(page).last).to_contain_text("tokens")
    await button(page, "Prompt").click()
    await expect(page.get_by_role("dialog")).to_contain_text("Exactly as sent")
    await expect(page.get_by_role("dialog")).to_contain_text("How do I clean a kettle?")
    await button(page, "Close").click()

    await take_over(page)
    await answer(page, "me", "Can I speak to a person?")
    await answer(page, "bot", "Yes, this is Ada.")
    await button(page, "Hand back").click()
    await expect(choice(page, "Write as")).to_have_value("bot")
    await expect(page.get_by_text("Handed back to bot.")).to_be_visible()
    await answer(page, "me", "And a toaster?")
    await waits_after(6)

    (conversation,) = await server.client.list_conversations()
    stored = await server.client.list_messages(conversation.id)
    print("", *(f"{it.speaker}: {it.text}" for it in stored), sep="\n")
    assert [it.role for it in stored] == ["human", "ai", "human", "human", "human", "ai"]
    for shown, message in zip(await said(page).all_inner_texts(), stored, strict=True):
        first_word = next(filter(str.isalpha, message.text.split()))
        assert first_word in shown
