"""Talking to a served graph through OpenAI's own SDK."""

import openai
import pytest

from nextspeaker import Graph
from support.conversations import EXAMPLES, graph_of, human, models

CHAT = graph_of({"me": human(), **models("bot")})
DESK = Graph.load(EXAMPLES / "support_desk.yaml")
AUTH = {"api_keys": True, "jwt": {"secret_env": "JWT_SECRET"}}
REFUND = ("refund", {"order": "77", "amount": 129})
BOTH_WAYS = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


class Chat:
    """The stock client, for one graph and, if it is given an id, one conversation."""

    def __init__(self, server, conversation_id="c", graph="test", key="none", retries=0, **headers):
        headers = {f"X-{name}": value for name, value in headers.items()}
        headers |= {"X-Conversation-Id": conversation_id} if conversation_id else {}
        self.graph = graph
        self.sdk = openai.AsyncOpenAI(
            base_url=f"{server.url}/v1", api_key=key, max_retries=retries, default_headers=headers
        )

    def create(self, *messages, **fields):
        messages = [user(it) if isinstance(it, str) else it for it in messages]
        return self.sdk.chat.completions.create(model=self.graph, messages=messages, **fields)

    async def __call__(self, *messages, stream=False, **fields):
        answer = await self.create(*messages, stream=stream, **fields)
        if stream:
            return "".join([it.choices[0].delta.content or "" async for it in answer])
        return answer.choices[0].message.content


async def stored(server, conversation_id="c"):
    messages = await server.engine.list_messages(conversation_id)
    return [(it.speaker, it.turn, it.text) for it in messages]
