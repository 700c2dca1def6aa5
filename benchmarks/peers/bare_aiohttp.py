"""The floor: a loop over aiohttp that reads the event stream itself, and does nothing else."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import game
import harness


@asynccontextmanager
async def peer(url: str, folder: Path) -> AsyncIterator[harness.Converse]:
    async def converse(name: str, turns: int) -> AsyncIterator[str]:
        speaker, history = game.FIRST, [{"role": "user", "content": game.TASK}]
        for _ in range(turns):
            messages = [{"role": "system", "content": game.system_prompt(speaker)}, *history]
            request, tokens = {"model": "mock", "messages": messages, "stream": True}, []
            async with session.post(f"{url}/chat/completions", json=request) as response:
                async for line in response.content:
                    if line.startswith(b"data: {"):
                        delta = json.loads(line[6:])["choices"][0]["delta"]
                        tokens.append(delta.get("content", ""))
                        yield tokens[-1]
            history.append({"role": "user", "name": speaker, "content": "".join(tokens)})
            speaker = game.route(speaker, history[-1]["content"])

    async with aiohttp.ClientSession(raise_for_status=True) as session:
        yield converse


harness.main(peer)
