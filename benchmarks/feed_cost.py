"""What the feed adds to a turn. It has no switch, so one server is made to leave it empty."""

import asyncio
import json
import secrets
from contextlib import AsyncExitStack, closing
from statistics import median

import game
from rig import Mock, Server, scratch, serving

from nextspeaker_protos.v1 import conversations_pb2 as pb
from support.postgres import Cluster, find_binaries

ROUNDS, CONVERSATIONS, POSTS = 21, 30, 5
_INDEXING_SECONDS = 1.3
_WITHOUT_FEED = "import nextspeaker.conversation.feed as feed\nfeed._IN_FEED = frozenset()\n"
# The feed's worst case: the conversation has labels, and waits after each turn of its model.
_DESK = {
    "name": "desk",
    "speakers": {"me": {"kind": "human"}, "A0": {"instructions": game.system_prompt("A0")}},
    "transitions": {"me": "A0", "A0": "me"},
}


async def measure(mock: Mock) -> None:
    await _compare(mock, "SQLite", ["", ""])
    if binaries := find_binaries():
        with closing(Cluster(binaries, fsync=True)) as cluster:
            await _compare(mock, "PostgreSQL", [cluster.new_database() for _ in range(2)])


async def _compare(mock: Mock, name: str, stores: list[str]) -> None:
    with scratch() as folder:
        (folder / "sitecustomize.py").write_text(_WITHOUT_FEED)
        async with AsyncExitStack() as stack:
            servers = [
                await stack.enter_async_context(
                    serving(mock.url(), json.dumps(_DESK), store=store, code=code)
                )
                for store, code in zip(stores, ["", str(folder)], strict=True)
            ]
            rounds = [[await _milliseconds_a_turn(it) for it in servers] for _ in range(ROUNDS)]
            items = [await _count_items(it) for it in servers]
    assert items[0] > ROUNDS * CONVERSATIONS * POSTS and items[1] == 0, items  # noqa: PT018
    with_feed, without = map(median, zip(*rounds, strict=True))
    ratio = median(one / other for one, other in rounds)
    times = f"{with_feed:.2f} ms of CPU a model's turn, and {without:.2f} with no feed"
    print(f"{name}: {times}; median ratio {ratio:.2f}")


async def _milliseconds_a_turn(server: Server) -> float:
    start = server.cpu_ms
    await asyncio.gather(*(_converse(server) for _ in range(CONVERSATIONS)))
    await asyncio.sleep(_INDEXING_SECONDS)
    return (server.cpu_ms - start) / (CONVERSATIONS * POSTS)


async def _converse(server: Server) -> None:
    name, stub = secrets.token_hex(8), server.stub
    await stub.CreateConversation(
        pb.CreateConversationRequest(graph="desk", conversation_id=name, labels={"customer": name})
    )
    for _ in range(POSTS):
        post = await stub.PostMessage(pb.PostMessageRequest(conversation_id=name, text="Go on."))
        request = pb.WatchConversationRequest(conversation_id=name, after_seq=post.seq)
        events = [event async for event in stub.WatchConversation(request)]
        assert events[-1].HasField("waiting"), events[-1]


async def _count_items(server: Server) -> int:
    return len([item async for item in server.stub.WatchFeed(pb.WatchFeedRequest())])
