"""`make bench`: every figure in docs/performance.md, or the parts that are named. For Linux."""

import asyncio
import sys
from collections.abc import Callable, Coroutine

import against_peers
import against_release
import batch
import feed_cost
import groups
import on_postgres
import one_primary
import remotes
import scaling
import search_quality
import search_speed
import stalls
import tenants
import under_load
import waiting
from rig import HERE, Mock, mock_model

PARTS: dict[str, Callable[[Mock], Coroutine[None, None, None]]] = {
    "peers": lambda mock: against_peers.measure(mock, HERE.parent / "docs" / "cpu.svg"),
    "release": against_release.measure,
    "long": under_load.long_conversations,
    "waiting": waiting.measure,
    "streaming": under_load.streaming,
    "first-token": under_load.first_token,
    "watchers": under_load.watchers,
    "tenants": tenants.measure,
    "groups": groups.measure,
    "remotes": remotes.measure,
    "batch": batch.measure,
    "feed": feed_cost.measure,
    "stores": on_postgres.measure,
    "primary": one_primary.measure,
    "scaling": lambda _: scaling.measure(),
    "stalls": lambda _: stalls.measure(),
    "recall": lambda _: search_quality.measure(),
    "search": lambda _: search_speed.measure(),
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"unknown part {min(unknown)}; choose from {', '.join(PARTS)}")
    with mock_model() as model:
        for part in sys.argv[1:] or PARTS:
            asyncio.run(PARTS[part](model))
