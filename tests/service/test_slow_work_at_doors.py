"""Large requests and events are converted off the event loop, and arrive whole."""

import base64
import random

import aiohttp
import pytest

from nextspeaker import Graph, InvalidInputError
from nextspeaker_service.doors.front.a2a import messages
from nextspeaker_service.doors.front.requests import file_in_base64
from nextspeaker_service.wire import values
from support.conversations import first, human, yaml_of
from support.http_client import HttpClient

YAML = yaml_of({"me": human(), "bot": ["Got it."]}, variables={"a": []})
DESK = Graph.parse(YAML)
FILE = random.Random(1).randbytes(3 * 2**20 + 1)
URL = f"data:image/png;base64,{base64.encodebytes(FILE).decode()}"  # in lines, as `base64` writes
NUMBERS = list(range(9000))


def a2a(part):
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [part]}
    body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    return "/a2a/test", body


def from_user(part):
    return [{"id": "m", "role": "user", "content": [part]}]


WITH_A_FILE = {
    "openai": (
        "/v1/chat/completions",
        {"model": "test", "messages": from_user({"type": "image_url", "image_url": URL})},
    ),
    "ag-ui": (
        "/ag-ui/test",
        {
            "threadId": "t",
            "runId": "r",
            "messages": from_user({"type": "image", "source": {"type": "url", "value": URL}}),
        },
    ),
    "a2a": a2a({"url": URL}),
}


async def send(server, path, body):
    """Gives the conversation that it starts, and its first message."""
    async with (
        aiohttp.ClientSession(headers={"A2A-Version": "1.0"}) as session,
        session.post(server.url + path, json=body) as response,
    ):
        assert "Got it." in await response.text()
    [conversation] = await server.engine.list_conversations()
    return conversation.id, await first(server.engine.watch(conversation.id), "message")


@pytest.mark.parametrize("door", WITH_A_FILE)
async def test_a_file(front, on_loop, door):
    server, decoded_on_loop = await front(DESK), on_loop(base64, "b64decode")
    conversation_id, message = await send(server, *WITH_A_FILE[door])
    file = await server.engine.get_attachment(conversation_id, message.attachments[0].id)
    assert (file.data == FILE, decoded_on_loop()) == (True, 0)


@pytest.mark.parametrize("padded_length", [4, 2**20])
def test_data_after_padding_is_refused_wherever_that_falls(padded_length):
    with pytest.raises(InvalidInputError, match="not base64"):
        file_in_base64("A" * (padded_length - 2) + "==AAAA")


async def test_a2a_data(front, on_loop):
    server, read_on_loop = await front(DESK), on_loop(messages, "MessageToDict")
    _, message = await send(server, *a2a({"data": {"a": NUMBERS}}))
    assert ("8999" in message.text, read_on_loop()) == (True, 0)


def is_start(event):
    return event.started is not None


async def test_an_event_over_grpc(client, on_loop):
    await client.put_graph(YAML)
    await client.create("test", conversation_id="c", variables={"a": NUMBERS})
    converted_on_loop = on_loop(values, "event_to_message", is_start)
    assert (await first(client.watch("c"), "started")).variables == {"a": NUMBERS}
    assert converted_on_loop() == 0


async def test_an_event_over_http(front, on_loop):
    server = await front(DESK)
    await server.engine.create("test", conversation_id="c", variables={"a": NUMBERS})
    converted_on_loop = on_loop(values, "event_to_message", is_start)
    started = await first((client := HttpClient(server.url)).watch("c"), "started")
    await client.close()
    assert (started.variables, converted_on_loop()) == ({"a": NUMBERS}, 0)
