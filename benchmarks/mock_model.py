"""A model that plays the game: 40 words a reply, one to a chunk, ending in a legal hint.

It prints its address. `/FIRST/EACH/v1` waits FIRST ms for the first chunk and EACH ms after each;
`GET /calls` counts the completions so far.
"""

import asyncio
import json
import re
from functools import cache

from game import CHUNKS

FILLER = (
    "and I have counted my chocolates with care so the running tally for our team is now up to "
    "date which means we can move along and hear from the following player right away"
)
STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
)
SIGNATURE = b"This is "


def successor(speaker: str, previous: str) -> str:
    """Round each team, and then on to the next team's leader."""
    team, seat = speaker[0], speaker[1]
    if seat == "0" and previous == team + "2":
        return {"A": "B0", "B": "C0", "C": "A0"}[team]
    return team + str((int(seat) + 1) % 3)


def frame(data: str) -> bytes:
    event = f"data: {data}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(event), event)


def chunk(choices: list[object], **more: object) -> bytes:
    body = {"id": "chatcmpl-mock", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    return frame(json.dumps({**body, "choices": choices, **more}, separators=(",", ":")))


def words_of(speaker: str, target: str) -> list[str]:
    words = ["This", "is", speaker, "speaking", *FILLER.split(), "NEXT:", target]
    assert len(words) == CHUNKS
    return words


@cache
def reply(speaker: str, target: str) -> list[bytes]:
    words = words_of(speaker, target)
    deltas = [
        {"role": "assistant", "content": words[0]},
        *({"content": f" {it}"} for it in words[1:]),
    ]
    return [chunk([{"index": 0, "delta": delta, "finish_reason": None}]) for delta in deltas]


def ending(body: bytes) -> bytes:
    sent = len(body) // 4
    usage = {"prompt_tokens": sent, "completion_tokens": CHUNKS, "total_tokens": sent + CHUNKS}
    return (
        chunk([{"index": 0, "delta": {}, "finish_reason": "stop"}])
        + (chunk([], usage=usage) if b"include_usage" in body else b"")
        + frame("[DONE]")
        + b"0\r\n\r\n"
    )


class Model:
    def __init__(self) -> None:
        self._calls = 0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"(?i)content-length: *(\d+)", head)
                body = await reader.readexactly(int(length[1]) if length else 0)
                if pace := re.match(rb"POST /(\d+)/(\d+)/v1/chat/completions", head):
                    await self._complete(writer, body, int(pace[1]) / 1000, int(pace[2]) / 1000)
                else:
                    count = b"%d" % self._calls
                    writer.write(
                        b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n" % len(count) + count
                    )
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def _complete(
        self, writer: asyncio.StreamWriter, body: bytes, first: float, each: float
    ) -> None:
        self._calls += 1
        speaker = body.partition(b"Your name is ")[2][:2].decode()
        previous = body.rpartition(SIGNATURE)[2][:2].decode(errors="replace")
        frames = reply(speaker, successor(speaker, previous))
        if first:
            await asyncio.sleep(first)
        if not each:
            writer.write(b"".join([STREAM_HEAD, *frames, ending(body)]))
            return
        writer.write(STREAM_HEAD)
        for one in frames:
            writer.write(one)
            await writer.drain()
            await asyncio.sleep(each)
        writer.write(ending(body))


async def main() -> None:
    server = await asyncio.start_server(Model().serve, "127.0.0.1", 0, backlog=2048)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
