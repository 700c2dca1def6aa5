"""Client's methods over the HTTP side, so that one test can go through either door."""

import json

import aiohttp
import grpc
from google.protobuf import json_format

from nextspeaker_protos.v1 import events_pb2
from nextspeaker_service import Client
from nextspeaker_service.client.client import _request
from nextspeaker_service.wire import statuses, values


class HttpClient(Client):
    """It has the unary calls and `watch`."""

    def __init__(self, url, token=""):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        self._http = aiohttp.ClientSession(url, headers=headers, raise_for_status=_raise_error)

    async def close(self):
        await self._http.close()

    async def _call(self, rpc, fields):
        async with self._http.post(rpc.path, data=values.to_json(_request(rpc, fields))) as answer:
            return rpc.result(json_format.Parse(await answer.text(), rpc.response_class()))

    async def watch(self, conversation_id, *, viewer="", **options):
        query = {"viewer": viewer} | {name: json.dumps(it) for name, it in options.items()}
        path = f"/v1/conversations/{conversation_id}/events"
        async with self._http.get(path, params=query) as answer:
            async for line in answer.content:
                if line.startswith(b"data: "):
                    yield values.event_from_message(json_format.Parse(line[6:], events_pb2.Event()))


async def _raise_error(response):
    if not response.ok:
        body = await response.json()
        kind = statuses._ERRORS[grpc.StatusCode[body["code"]]]
        raise kind(body["message"], body["reason"], **body["details"])
