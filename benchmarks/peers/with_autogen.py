"""AutoGen's SelectorGroupChat, with a function that reads the hint. It stores nothing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import game
import harness
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import ModelClientStreamingChunkEvent
from autogen_agentchat.teams import SelectorGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient

ABILITIES = dict.fromkeys(["vision", "function_calling", "json_output", "structured_output"], False)


@asynccontextmanager
async def peer(url: str, folder: Path) -> AsyncIterator[harness.Converse]:
    model = OpenAIChatCompletionClient(
        model="mock", base_url=url, model_info={**ABILITIES, "family": "unknown"}
    )

    async def converse(name: str, turns: int) -> AsyncIterator[str]:
        agents = [
            AssistantAgent(
                it, model, system_message=game.system_prompt(it), model_client_stream=True
            )
            for it in game.NAMES
        ]
        team = SelectorGroupChat(
            agents,
            model,
            max_turns=turns,
            selector_func=lambda thread: game.route(thread[-1].source, thread[-1].content),
        )
        async for event in team.run_stream(task=game.TASK):
            if isinstance(event, ModelClientStreamingChunkEvent):
                yield event.content

    yield converse
    await model.close()


harness.main(peer)
