"""Reading a listing across its pages."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from nextspeaker import Page

_Item = TypeVar("_Item")
_LARGEST_PAGE = 1000


async def items_of(
    listing: Callable[..., Awaitable[Page[_Item]]], limit: int
) -> AsyncIterator[_Item]:
    """The first `limit`, or with 0, all of them."""
    token, count = "", 0
    while True:
        size = min(limit - count, _LARGEST_PAGE) if limit else _LARGEST_PAGE
        page = await listing(page_size=size, page_token=token)
        for item in page:
            yield item
        token, count = page.next_page_token, count + len(page)
        if not token or 0 < limit <= count:
            return
