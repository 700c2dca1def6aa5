"""OpenAI's Agents SDK with a SQLite session. Its handoffs are tool calls, so the loop is ours."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

import agents
import game
import harness
import openai
from openai.types.responses import ResponseTextDeltaEvent


@asynccontextmanager
async def peer(url: str, folder: Path) -> AsyncIterator[harness.Converse]:
    async def converse(name: str, turns: int) -> AsyncIterator[str]:
        speaker = game.FIRST
        with closing(agents.SQLiteSession(name, folder / "sessions.db")) as session:
            for turn in range(turns):
                news = [] if turn else game.TASK
                run = agents.Runner.run_streamed(players[speaker], news, session=session)
                async for event in run.stream_events():
                    if isinstance(getattr(event, "data", None), ResponseTextDeltaEvent):
                        yield event.data.delta
                speaker = game.route(speaker, run.final_output)

    agents.set_tracing_disabled(True)
    async with openai.AsyncOpenAI(base_url=url) as client:
        model = agents.OpenAIChatCompletionsModel("mock", client)
        players = {
            it: agents.Agent(it, instructions=game.system_prompt(it), model=model)
            for it in game.NAMES
        }
        yield converse


harness.main(peer)
