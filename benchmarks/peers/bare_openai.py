"""Not a framework: a loop over the openai package, which stores nothing and serves nobody."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import game
import harness
import openai


@asynccontextmanager
async def peer(url: str, folder: Path) -> AsyncIterator[harness.Converse]:
    async def converse(name: str, turns: int) -> AsyncIterator[str]:
        speaker, history = game.FIRST, [{"role": "user", "content": game.TASK}]
        for _ in range(turns):
            messages = [{"role": "system", "content": game.system_prompt(speaker)}, *history]
            stream = await client.chat.completions.create(
                model="mock", messages=messages, stream=True
            )
            tokens = []
            async for chunk in stream:
                tokens.append(chunk.choices[0].delta.content or "")
                yield tokens[-1]
            history.append({"role": "user", "name": speaker, "content": "".join(tokens)})
            speaker = game.route(speaker, history[-1]["content"])

    async with openai.AsyncOpenAI(base_url=url) as client:
        yield converse


harness.main(peer)
