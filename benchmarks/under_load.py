"""What a server costs as conversations grow long, many or watched."""

import asyncio
import sqlite3
import time
from contextlib import closing
from statistics import median, quantiles

import aiohttp
import game
import grpc
from rig import INDEXING_SECONDS, Mock, game_graph, serving

from nextspeaker_protos.v1 import conversations_pb2 as pb
from nextspeaker_protos.v1 import conversations_pb2_grpc as stubs


async def long_conversations(mock: Mock) -> None:
    async def started(group: str, turns: int) -> list[str]:
        names = [f"{group}-{n}" for n in range(5)]
        for name in names:
            request = pb.CreateConversationRequest(graph="game", conversation_id=name, paused=True)
            await server.stub.CreateConversation(request)
        await milliseconds(names, turns)
        return names

    async def advance(name: str, turns: int) -> None:
        head = await server.stub.ResumeConversation(
            pb.ResumeConversationRequest(conversation_id=name, turns=turns)
        )
        request = pb.WatchConversationRequest(conversation_id=name, after_seq=head.last_seq)
        async for _ in server.stub.WatchConversation(request):
            pass

    async def milliseconds(names: list[str], turns: int) -> float:
        start = server.cpu_ms
        await asyncio.gather(*(advance(name, turns) for name in names))
        return (server.cpu_ms - start) / turns / len(names)

    async with serving(mock.url(), game_graph("game", 9999)) as server:
        empty, empty_with_index = (_kilobytes(server.store, with_index=it) for it in (False, True))
        old = await started("old", 200)
        at_200 = (_kilobytes(server.store) - empty) / len(old)
        await asyncio.sleep(INDEXING_SECONDS)
        indexed = (_kilobytes(server.store, with_index=True) - empty_with_index) / len(old)
        await milliseconds(old, 1800)
        at_2000 = (_kilobytes(server.store) - empty) / len(old)
        # In turn, since the machine's speed drifts by more than the difference.
        pairs = [
            (await milliseconds(await started(f"young{n}", 50), 50), await milliseconds(old, 50))
            for n in range(9)
        ]
    early, late = map(median, zip(*pairs, strict=True))
    print(f"CPU a turn: {early:.2f} ms from turn 50, {late:.2f} from 2,000 ({late / early:.2f}x)")
    print(f"Disk a conversation: {at_200:.0f} KB after 200 turns, {at_2000:.0f} after 2,000")
    print(f"With its search index: {indexed:.0f} KB after 200 turns")


async def streaming(mock: Mock) -> None:
    async with serving(mock.url(0, 200), game_graph("game", 2)) as server:
        turns = await asyncio.gather(*(server.play("game") for _ in range(1000)))
        print(f"1,000 at once: {turns.count(2)} complete, peak {server.megabytes('VmHWM'):.0f} MB")


async def first_token(mock: Mock) -> None:
    url = mock.url(20)
    body = {"messages": [{"role": "system", "content": game.system_prompt("A0")}]}

    async def direct() -> float:
        start = time.perf_counter()
        async with http.post(f"{url}/chat/completions", json=body) as response:
            await response.content.readline()
            return (time.perf_counter() - start) * 1000

    async def served() -> float:
        start, times = time.perf_counter(), []
        async for event in server.stub.RunConversation(pb.RunConversationRequest(graph="warm-up")):
            times += [time.perf_counter()] * event.HasField("delta")
        return (times[0] - start) * 1000

    async def added() -> tuple[float, float]:
        pairs = [(await direct(), await served()) for _ in range(500)]
        theirs, ours = (quantiles(column, n=100) for column in zip(*pairs, strict=True))
        return ours[49] - theirs[49], ours[98] - theirs[98]

    async with serving(url) as server, aiohttp.ClientSession() as http:
        p50s, p99s = zip(*[await added() for _ in range(5)], strict=True)
    print(
        f"Added to the first token, with the commit that starts the conversation: "
        f"p50 {median(p50s):.1f} ms, p99 {median(p99s):.1f} ms ({min(p99s):.1f} to {max(p99s):.1f})"
    )


async def watchers(mock: Mock) -> None:
    async def seconds(name: str, readers: int, *, one_stalls: bool) -> float:
        await server.stub.CreateConversation(
            pb.CreateConversationRequest(graph="game", conversation_id=name, paused=True)
        )
        watch = pb.WatchConversationRequest(conversation_id=name, follow=True)
        # A small window, or the connection's buffers would take the whole conversation.
        small = [("grpc.http2.lookahead_bytes", 1024), ("grpc.http2.bdp_probe", 0)]
        async with grpc.aio.insecure_channel(server.address, small) as channel:
            stalled: object = (
                stubs.ConversationServiceStub(channel).WatchConversation(watch)
                if one_stalls
                else None
            )
            start = time.perf_counter()
            await server.stub.ResumeConversation(pb.ResumeConversationRequest(conversation_id=name))
            await asyncio.gather(*(read(watch) for _ in range(readers)))
            del stalled
            return time.perf_counter() - start

    async def read(watch: pb.WatchConversationRequest) -> None:
        async for _ in server.stub.WatchConversation(watch):
            pass

    async with serving(mock.url(300, 20), game_graph("game", 5)) as server:
        alone = await seconds("alone", 1, one_stalls=False)
        crowd = await seconds("crowd", 99, one_stalls=True)
    print(f"Five paced turns: {alone:.2f} s with one watcher, {crowd:.2f} s with 100, one stalled")


def _kilobytes(path: str, *, with_index: bool = False) -> float:
    """The pages in use, with their slack. The search index is dropped from a copy."""
    with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(":memory:")) as db:
        live.backup(db)
        for table in () if with_index else ("indexed_messages", "message_terms", "unindexed"):
            db.execute(f"DROP TABLE {table}")
        sql = """SELECT (page_count - freelist_count) * page_size / 1000.0
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        return float(db.execute(sql).fetchone()[0])
