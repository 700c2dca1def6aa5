"""Measuring a peer in its own process: `python PEER.py URL CONVERSATIONS TURNS FOLDER`."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from game import CHUNKS

# Gives every token of one conversation, from its id and its number of turns.
Converse = Callable[[str, int], AsyncIterator[str]]
Peer = Callable[[str, Path], AbstractAsyncContextManager[Converse]]


async def _measure(peer: Peer, url: str, conversations: int, turns: int, folder: Path) -> float:
    async with peer(url, folder) as converse:

        async def play(name: str, length: int) -> None:
            tokens = sum([bool(token) async for token in converse(name, length)])
            assert tokens == length * CHUNKS, tokens

        await play("warm-up", 1)
        start = time.process_time()
        await asyncio.gather(*(play(f"c{n}", turns) for n in range(conversations)))
        return (time.process_time() - start) * 1000 / (conversations * turns)


def main(peer: Peer) -> None:
    """Prints the milliseconds of CPU that a turn took."""
    url, conversations, turns, folder = sys.argv[1:]
    print(asyncio.run(_measure(peer, url, int(conversations), int(turns), Path(folder))))
