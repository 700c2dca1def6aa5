"""AG2 1.x: a workflow channel of its hub, stored on disk, with a target that reads the hint.

It does not play quite the same game. A speaker is shown only the last 20 messages, and with several
conversations at once, some replies answer a message that is no longer the last.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import game
import harness
import openai
from ag2 import Agent, network, observer
from ag2.config import OpenAIConfig
from ag2.events import ModelMessageChunk
from ag2.knowledge import DiskKnowledgeStore


@dataclass
class Hinted:
    ids: dict[str, str]
    name: ClassVar[str] = "hinted"

    def resolve(self, state: Any, envelope: Any) -> network.TransitionDecision:
        speaker = next((name for name, it in self.ids.items() if it == envelope.sender_id), "")
        target = game.route(speaker, envelope.event_data.get("body", ""))
        return network.TransitionDecision(next_speaker=self.ids[target])


class Endings(network.BaseHubListener):
    def __init__(self) -> None:
        self.closed: dict[str, asyncio.Event] = defaultdict(asyncio.Event)

    async def on_channel_event(self, channel_id: str, kind: str, payload: Any) -> None:
        if kind == "closed":
            self.closed[channel_id].set()

    async def on_turn_failed(self, channel_id: str, *_: Any) -> None:
        self.closed[channel_id].set()  # and then tokens are missing, which fails the run


@asynccontextmanager
async def peer(url: str, folder: Path) -> AsyncIterator[harness.Converse]:
    tokens: deque[str] = deque()  # of all conversations, since a chunk does not say whose it is

    async def note(event: ModelMessageChunk) -> None:
        tokens.append(event.content)

    async def converse(name: str, turns: int) -> AsyncIterator[str]:
        user, ids = members["user"], {it: members[it].agent_id for it in game.NAMES}
        graph = network.TransitionGraph(
            initial_speaker=user.agent_id, default_target=Hinted(ids), max_turns=turns + 1
        )
        knobs = {"graph": graph.to_dict()}
        channel = await user.open(type="workflow", target=game.NAMES, knobs=knobs)
        await channel.send(game.TASK)
        await endings.closed[channel.channel_id].wait()
        for _ in range(turns * game.CHUNKS):
            yield tokens.popleft()

    network.register_target(Hinted)
    hub, members = await network.Hub.open(DiskKnowledgeStore(folder)), {}
    hub.register_listener(endings := Endings())
    http = openai.DefaultAsyncHttpxClient()
    config = OpenAIConfig("mock", base_url=url, streaming=True, http_client=http)
    # At its default of 1,000, the larger load ends in InboxFull.
    rule = network.Rule(limits=network.LimitsBlock(inbox=network.InboxBlock(max_pending=100_000)))
    async with AsyncExitStack() as stack:
        stack.push_async_callback(hub.close)
        for name in ["user", *game.NAMES]:
            prompt = game.system_prompt(name) if name in game.NAMES else ()
            agent = Agent(
                name, prompt, config=config, observers=[observer(ModelMessageChunk, note)]
            )
            client = network.HubClient(network.LocalLink(hub), hub=hub)
            stack.push_async_callback(client.close)
            passport, resume = network.Passport(name=name), network.Resume()
            members[name] = await client.attach(
                agent, name, passport=passport, resume=resume, rule=rule, attach_plugin=False
            )
        yield converse


harness.main(peer)
