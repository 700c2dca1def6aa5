"""Settings for a process that is all ours. An embedded engine leaves these to its host."""

import asyncio
import gc
import sys
from collections.abc import Coroutine
from typing import Any

# The default, 700, has the collector walk the objects of every open stream many times a second.
_YOUNG_OBJECTS = 50_000


def run_tuned(main: Coroutine[Any, Any, int]) -> int:
    gc.set_threshold(_YOUNG_OBJECTS)
    if sys.platform == "win32":
        return asyncio.run(main)
    import uvloop

    return uvloop.run(main)
