"""Driving the console in a real browser."""

import re
import shutil
import subprocess
from contextlib import asynccontextmanager, contextmanager
from urllib.parse import urlsplit

from playwright.async_api import async_playwright, expect

from support.processes import missing

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'
DESKTOP, PHONE = {"width": 1400, "height": 900}, {"width": 360, "height": 700}

_FLAGS = (
    "--headless",
    "--no-sandbox",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-port=0",
)

expect.set_options(timeout=30_000)


@contextmanager
def running_browser(folder):
    """Gives its address. Each test has an event loop of its own, so it connects for itself."""
    programs = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    program = next(filter(None, programs), None) or missing("Chromium")
    command = [program, *_FLAGS, f"--user-data-dir={folder}", "about:blank"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, (re.search(r"ws://\S+", it) for it in process.stderr)))[0]
            process.stderr.close()  # or a full pipe would stop it
            yield address
        finally:
            process.terminate()


@asynccontextmanager
async def new_profile(address):
    """It fails if a script does, if the policy blocks anything, or if another host is asked."""
    errors, hosts = [], set()

    def check_policy(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(address)
        profile = await browser.new_context(viewport=DESKTOP, locale="en-US", timezone_id="UTC")
        profile.on("weberror", lambda it: errors.append(it.error.stack))
        profile.on("console", check_policy)
        profile.on("request", lambda it: hosts.add(urlsplit(it.url.removeprefix("blob:")).hostname))
        try:
            yield profile
        finally:
            await profile.close()
    assert (errors, hosts) == ([], {"127.0.0.1"})


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def choice(page, name):
    return page.get_by_role("combobox", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True)


def said(page):
    return page.locator(".message .text")


def headers(page):
    return page.locator(".message > header")


def status(page):
    return page.get_by_role("status")


def rows(page):
    return page.locator(".inbox li")


def queues(page):
    return page.get_by_role("navigation", name="Queues").get_by_role("link")


async def sign_in(page, secret):
    await field(page, "Key or token").fill(secret)
    await page.keyboard.press("Enter")


async def answer(page, seat, text, next=""):
    await choice(page, "Write as").select_option(seat)
    await page.get_by_placeholder(f"Answer as {seat}").fill(text)
    await choice(page, "Next").select_option(next)
    await send(page)


async def send(page, label="Message"):
    """And wait until the server has taken it."""
    await field(page, label).press("Enter")
    await page.wait_for_function("() => !document.querySelector('.composer textarea')?.value")


async def take_over(page, *, but=()):
    await button(page, "Take over").click()
    for model in but:
        await page.get_by_role("checkbox", name=model, exact=True).uncheck()
    await button(page.get_by_role("dialog"), "Take over").click()
    await expect(page.get_by_role("dialog")).to_have_count(0)
