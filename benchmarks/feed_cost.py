"""What the feed adds to a turn. It has no switch, so one server is made to leave it empty."""

import asyncio
import json
import secrets
from collections.abc import Callable
from contextlib import closing
from statistics import mean, median

import game
from rig import Mock, Server, scratch, serving

from nextspeaker_protos.v1 import conversations_pb2 as pb
from support.postgres import Cluster, find_binaries

PAIRS, ROUNDS, CONVERSATIONS, POSTS = 8, 3, 30, 5
_INDEXING_SECONDS = 1.3
_WITHOUT_FEED = "import nextspeaker.conversation.feed as feed\nfeed._IN_FEED = frozenset()\n"
# The feed's worst case: the conversation has labels, and waits after each turn of its model.
_DESK = {
    "name": "desk",
    "speakers": {"me": {"kind": "human"}, "A0": {"instructions": game.system_prompt("A0")}},
    "transitions": {"me": "A0", "A0": "me"},
}


async def measure(mock: Mock) -> None:
    await _compare(mock, "SQLite", new_store=lambda: "")
    if binaries := find_binaries():
        with closing(Cluster(binaries, fsync=True)) as cluster:
            await _compare(mock, "PostgreSQL", cluster.new_database)


async def _compare(mock: Mock, name: str, new_store: Callable[[], str]) -> None:
    """One process can be slower than its twin throughout, so there are several pairs."""
    pairs = [await _play_pair(mock, new_store, feed_first=it % 2 == 0) for it in range(PAIRS)]
    with_feed, without = map(median, zip(*pairs, strict=True))
    ratios = sorted(one / other for one, other in pairs)
    times = f"{with_feed:.2f} ms of CPU a model's turn, and {without:.2f} with no feed"
    print(f"{name}: {times}; median ratio {median(ratios):.2f} ({ratios[0]:.2f}-{ratios[-1]:.2f})")


async def _play_pair(
    mock: Mock, new_store: Callable[[], str], *, feed_first: bool
) -> tuple[float, float]:
    """Milliseconds a turn with the feed, and without."""
    with scratch() as folder:
        (folder / "sitecustomize.py").write_text(_WITHOUT_FEED)
        async with (
            serving(mock.url(), json.dumps(_DESK), store=new_store()) as usual,
            serving(mock.url(), json.dumps(_DESK), store=new_store(), code=str(folder)) as bare,
        ):
            with_feed: list[float] = []
            without: list[float] = []
            order = [(usual, with_feed), (bare, without)]
            if not feed_first:
                order.reverse()
            for _ in range(1 + ROUNDS):
                for server, times in order:
                    times.append(await _milliseconds_a_turn(server))
            assert await _count_items(usual) > ROUNDS * CONVERSATIONS * POSTS
            assert await _count_items(bare) == 0
    return mean(with_feed[1:]), mean(without[1:])  # the first round pays for imports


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
