"""Microsoft Agent Framework's group chat, with a function that reads the hint. No store."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import game
import harness
from agent_framework import Agent, AgentResponseUpdate
from agent_framework_openai import OpenAIChatCompletionClient
from agent_framework_orchestrations import GroupChatBuilder


def next_player(state: Any) -> str:
    return game.route(state.conversation[-1].author_name, state.conversation[-1].text)


@asynccontextmanager
async def peer(url: str, folder: Path) -> AsyncIterator[harness.Converse]:
    model = OpenAIChatCompletionClient(model="mock", base_url=url)
    players = [Agent(model, game.system_prompt(it), name=it) for it in game.NAMES]

    async def converse(name: str, turns: int) -> AsyncIterator[str]:
        chat = GroupChatBuilder(
            participants=players,
            selection_func=next_player,
            max_rounds=turns,
            intermediate_output_from=players,
        ).build()
        async for event in chat.run(game.TASK, stream=True):
            if event.type == "intermediate" and isinstance(event.data, AgentResponseUpdate):
                yield event.data.text

    yield converse


harness.main(peer)
