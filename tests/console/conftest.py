import pytest

from support.browser import new_profile, running_browser, sign_in
from support.conversations import graph_of
from support.credentials import AUTH


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with running_browser(tmp_path_factory.mktemp("browser")) as address:
        yield address


@pytest.fixture
async def page(browser):
    async with new_profile(browser) as profile:
        yield await profile.new_page()


@pytest.fixture
async def show(front, page):
    """Starts "c" on a graph, opens it in the console, and gives its engine.

    With a `secret`, the server has `auth`, and the page signs in to the tenant "acme".
    """

    async def show(speakers, *, secret="", query="", create=None, **keys):
        server = await front(graph_of(speakers, **keys), **({"auth": AUTH} if secret else {}))
        engine = server.engine.for_tenant("acme" if secret else "default")
        await engine.create("test", conversation_id="c", **create or {})
        await page.goto(f"{server.url}/#/c/c{query}")
        if secret:
            await sign_in(page, secret)
        return engine

    return show
