"""PostgreSQL beside SQLite, and how long a dead replica's conversation stands still."""

import os
import signal
import time
from contextlib import closing
from itertools import pairwise
from statistics import median, quantiles

from rig import CHAT, Mock, Server, game_graph, serving

from nextspeaker_protos.v1 import conversations_pb2 as pb
from support.postgres import Cluster, find_binaries


async def measure(mock: Mock) -> None:
    if (binaries := find_binaries()) is None:
        print("Stores: skipped, as PostgreSQL is not installed")
        return
    with closing(Cluster(binaries, fsync=True)) as cluster:
        await _costs(mock, cluster.new_database())
        silences = [await _takeover_seconds(mock, cluster.new_database()) for _ in range(5)]
    print(f"Silence after a replica is killed: {min(silences):.1f} to {max(silences):.1f} s")


async def _costs(mock: Mock, postgres: str) -> None:
    for name, store in (("SQLite", ""), ("PostgreSQL", postgres)):
        async with serving(
            mock.url(), game_graph("game", 20, memory="full"), CHAT, store=store
        ) as server:
            cpu = median([await server.milliseconds_a_turn("game", 50) for _ in range(5)])
            delays = quantiles([await _post_to_first_token(server, n) for n in range(200)], n=100)
        post = f"p50 {delays[49]:.1f} ms, p99 {delays[98]:.1f} ms"
        print(f"{name}: {cpu:.2f} ms of CPU a turn; from a post to its first token, {post}")


async def _post_to_first_token(server: Server, number: int) -> float:
    name = f"chat-{number}"
    await server.stub.CreateConversation(
        pb.CreateConversationRequest(graph="chat", conversation_id=name)
    )
    events = server.stub.WatchConversation(
        pb.WatchConversationRequest(conversation_id=name, follow=True)
    )
    while not (await events.read()).HasField("waiting"):
        pass
    start = time.perf_counter()
    post = server.stub.PostMessage(
        pb.PostMessageRequest(conversation_id=name, text="Hi", next="A0")
    )
    while not (await events.read()).HasField("delta"):
        pass
    delay = (time.perf_counter() - start) * 1000
    while not (await events.read()).HasField("waiting"):
        pass
    events.cancel()
    await post
    return delay


async def _takeover_seconds(mock: Mock, store: str) -> float:
    """The longest silence that a watcher on the other replica hears."""
    url, graph = mock.url(300, 20), game_graph("game", 8)
    async with serving(url, graph, store=store) as doomed:
        await doomed.stub.CreateConversation(
            pb.CreateConversationRequest(graph="game", conversation_id="c")
        )
        async with serving(url, graph, store=store) as survivor:
            request = pb.WatchConversationRequest(conversation_id="c")
            os.kill(doomed.pid, signal.SIGKILL)
            times = [time.perf_counter() async for _ in survivor.stub.WatchConversation(request)]
    return max(later - earlier for earlier, later in pairwise(times))
