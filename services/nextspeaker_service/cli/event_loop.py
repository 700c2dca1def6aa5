"""Choosing a command's event loop."""

import asyncio
import sys
from collections.abc import Coroutine
from typing import Any

from nextspeaker.api.hosting.archive import is_url


def run_on_loop(main: Coroutine[Any, Any, int], store: str | None, *, fastest: bool = False) -> int:
    """`store` is None if the command has none, and empty if the config has yet to name it."""
    if sys.platform == "win32":
        # psycopg refuses Windows' usual loop. The other takes only 512 sockets and cannot start a
        # process, so it is kept for PostgreSQL.
        may_be_postgres = store is not None and (not store or is_url(store))
        factory = asyncio.SelectorEventLoop if may_be_postgres else None
        with asyncio.Runner(loop_factory=factory) as runner:
            return runner.run(main)
    if fastest:
        import uvloop  # takes less CPU than asyncio's own loop

        return uvloop.run(main)
    return asyncio.run(main)
