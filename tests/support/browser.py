"""Driving the console in a real browser."""

import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from support.processes import missing

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'

expect.set_options(timeout=30_000)


@asynccontextmanager
async def new_page():
    """It fails if a script does, or if anything is loaded from elsewhere."""
    programs = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    program = next(filter(None, programs), None) or missing("Chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program)
        page, errors, hosts = await browser.new_page(), [], set()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: hosts.add(request.url.split("/")[2].split(":")[0]))
        page.on("dialog", lambda dialog: dialog.accept("Bo"))
        yield page
        await browser.close()
    assert (errors, hosts) == ([], {"127.0.0.1"})


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def said(page):
    return page.locator(".message .text")


async def answer(page, seat, text, next=""):
    await page.get_by_placeholder(f"Answer as {seat}").fill(text)
    await page.get_by_role("combobox", name="Next").select_option(next)
    await page.get_by_label("Message").press("Enter")
