"""AutoGen 0.2's GroupChat, with a function that reads the hint. It stores nothing."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Self

import autogen
import game
import harness
import openai
from autogen.io import IOStream

# In its favour: counting a prompt's tokens would download a vocabulary.
autogen.oai.client.count_token = lambda *_, **__: 0


class OnePool(openai.DefaultHttpxClient):
    def __deepcopy__(self, _: object) -> Self:
        return self  # each agent copies its config


class Printed(list[str]):
    """It streams only by printing, and flushes after each token."""

    def print(self, *objects: Any, sep: str = " ", end: str = "\n", flush: bool = False) -> None:
        if flush and not end:
            self.append(objects[0])


def next_player(last: Any, chat: Any) -> Any:
    return chat.agent_by_name(game.route(last.name, chat.messages[-1]["content"]))


@asynccontextmanager
async def peer(url: str, folder: Path) -> AsyncIterator[harness.Converse]:
    model = {"model": "mock", "base_url": url, "price": [0, 0], "http_client": OnePool()}
    config = {"config_list": [model], "cache_seed": None, "stream": True}

    async def converse(name: str, turns: int) -> AsyncIterator[str]:
        user = autogen.ConversableAgent("user", human_input_mode="NEVER")
        players = [autogen.AssistantAgent(it, game.system_prompt(it), config) for it in game.NAMES]
        chat = autogen.GroupChat(
            [user, *players], [], max_round=turns + 1, speaker_selection_method=next_player
        )
        manager = autogen.GroupChatManager(chat, silent=True)
        with IOStream.set_default(tokens := Printed()):
            await user.a_initiate_chat(manager, message=game.TASK, silent=True)
        for token in tokens:
            yield token

    yield converse


harness.main(peer)
