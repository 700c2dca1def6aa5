"""`make bench`: every figure in docs/performance.md, or the parts that are named. For Linux."""

import asyncio
import sys
from collections.abc import Awaitable, Callable

import against_peers
import scaling
import under_load
from rig import HERE, Mock, mock_model

from support.postgres import Cluster, find_binaries


async def stores(mock: Mock) -> None:
    if (binaries := find_binaries()) is None:
        print("Stores: skipped, as PostgreSQL is not installed")
        return
    cluster = Cluster(binaries)
    try:
        await under_load.stores(mock, cluster.new_database())
    finally:
        cluster.close()


PARTS: dict[str, Callable[[Mock], Awaitable[None]]] = {
    "peers": lambda mock: against_peers.measure(mock, HERE.parent / "docs" / "cpu.svg"),
    "long": under_load.long_conversations,
    "waiting": under_load.waiting,
    "streaming": under_load.streaming,
    "first-token": under_load.first_token,
    "watchers": under_load.watchers,
    "stores": stores,
    "scaling": lambda _: scaling.measure(),
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"unknown part {min(unknown)}; choose from {', '.join(PARTS)}")
    with mock_model() as model:
        for part in sys.argv[1:] or PARTS:
            with asyncio.Runner() as runner:
                runner.get_loop().run_until_complete(PARTS[part](model))
