"""The game's players as remote speakers, with the mock model's words.

It prints its HTTP port and its gRPC port. A conversation's variables set the pace: `first` ms
before the first word, `each` ms after each, and over how many `deltas` gRPC spreads the words.
"""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import grpc
from aiohttp import web
from mock_model import successor, words_of

from nextspeaker_protos.v1 import speakers_pb2 as pb
from nextspeaker_protos.v1 import speakers_pb2_grpc as stubs


async def _whole(speaker: str, previous: str, pace: Any) -> str:
    words = words_of(speaker, successor(speaker, previous))
    await asyncio.sleep((pace["first"] + pace["each"] * len(words)) / 1000)
    return " ".join(words)


async def _over_http(request: web.Request) -> web.Response:
    turn = await request.json()
    previous = turn["messages"][-1]["speaker"] if turn["messages"] else ""
    return web.json_response({"text": await _whole(turn["speaker"], previous, turn["variables"])})


class _OverGrpc(stubs.SpeakerServiceServicer):
    async def TakeTurn(  # noqa: N802
        self, turn: pb.TakeTurnRequest, _: object
    ) -> AsyncIterator[pb.TakeTurnResponse]:
        previous = turn.messages[-1].speaker if turn.messages else ""
        pace: Any = turn.variables
        if not pace["deltas"]:
            text = await _whole(turn.speaker, previous, pace)
            yield pb.TakeTurnResponse(reply=pb.Reply(text=text))
            return
        await asyncio.sleep(pace["first"] / 1000)
        words = words_of(turn.speaker, successor(turn.speaker, previous))
        at_once = len(words) // int(pace["deltas"])
        for start in range(0, len(words), at_once):
            yield pb.TakeTurnResponse(delta=" " + " ".join(words[start : start + at_once]))
            await asyncio.sleep(pace["each"] * at_once / 1000)


async def main() -> None:
    (app := web.Application()).router.add_post("/", _over_http)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    stubs.add_SpeakerServiceServicer_to_server(_OverGrpc(), server := grpc.aio.server())
    grpc_port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(runner.addresses[0][1], grpc_port, flush=True)
    await server.wait_for_termination()


if __name__ == "__main__":
    asyncio.run(main())
