"""Replies fit a gRPC client's default limit, or are refused past the server's own."""

import asyncio
import json
import tracemalloc
from contextlib import AsyncExitStack

import aiohttp
import grpc
import pytest

from nextspeaker import Attachment, Engine, RefusedError
from nextspeaker_protos.v1 import graphs_pb2, graphs_pb2_grpc
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from support.conversations import graph_of, human, settle, yaml_of
from support.http_client import HttpClient
from support.processes import finish, nextspeaker
from support.releases import start_release
from support.stores import with_each_store

ROOM = graph_of({"a": human(), "b": human()}, limits={"max_turns": 1000})
LONG = "word " * 20_000
NUMBERS = [0] * 30_000  # 60 KB as JSON, and 330 KB as protobuf


@pytest.fixture
async def serve(model, store):
    """Gives the engine, and a Client on a channel that has gRPC's default limit."""
    async with AsyncExitStack() as stack:

        async def start(**server):
            engine = Engine(store, config={"server": server}, recover=True)
            start.at = await stack.enter_async_context(
                serving(engine, "127.0.0.1:0", http="127.0.0.1:0")
            )
            start.channel = await stack.enter_async_context(
                grpc.aio.insecure_channel(start.at.grpc)
            )
            return engine, Client(start.channel)

        yield start


async def everything(listing, *args, **options):
    found, token = [], ""
    while True:
        page = await listing(*args, page_size=1000, page_token=token, **options)
        found += getattr(page, "messages", page)
        if not (token := page.next_page_token):
            return found


async def talk(engine, posts):
    await engine.create(ROOM, conversation_id="c")
    for n in range(posts):
        await engine.post("c", f"{n} {LONG}")


async def test_pages_of_messages_fit_whatever_makes_them_large(serve):
    engine, plain = await serve()
    seat = human(sets="numbers")
    graph = graph_of({"a": seat, "b": seat}, variables={"numbers": []})
    await engine.create(graph, conversation_id="c")
    for _ in range(16):
        await engine.post("c", "short", variables={"numbers": NUMBERS})
    await engine.post("c", "x " * 2**19)  # as long as a message may be
    assert len(await everything(plain.list_messages, "c")) == 17
    assert len(await everything(plain.get_memory, "c", kind="full")) == 17
    assert 1 < len(await plain.search_messages("short", top_k=100)) < 16


@with_each_store
async def test_pages_of_conversations_fit(serve):
    engine, plain = await serve()
    large = graph_of({"a": human()}, variables={"numbers": NUMBERS})
    made = [(await engine.create(large if n < 16 else ROOM)).id for n in range(300)]
    assert [it.id for it in await everything(plain.list_conversations)] == made[::-1]
    assert len(await plain.list_conversations(page_size=256)) == 256


async def test_pages_of_graphs_fit(serve):
    engine, plain = await serve()
    for n in range(5):
        await engine.put_graph(yaml_of({"a": human()}, name=f"g{n}", description=LONG * 9))
    assert [it.name for it in await everything(plain.list_graphs)] == [f"g{n}" for n in range(5)]


async def test_pages_of_documents_and_the_most_passages_fit(serve):
    engine, plain = await serve()
    wide = "\N{MATHEMATICAL BOLD CAPITAL A}"  # four bytes
    text = f"# {wide * 5000}\n\nrefund {wide * 500}"
    for n in range(400):
        await engine.put_document(wide * 128, f"{n:03}{wide * 500}", title=wide * 5000, text=text)
    assert len(await plain.list_documents(page_size=1000)) < 400
    assert len(await everything(plain.list_documents)) == 400
    assert len(await plain.search(wide * 128, "refund", top_k=100)) == 100


async def test_a_graph_with_the_most_edges_fits_and_loses_none(serve):
    engine, plain = await serve()
    text = yaml_of({f"{'s' * 60}{n:03}": human() for n in range(300)})
    put = await plain.put_graph(text)
    assert put == await plain.get_graph("test") == await engine.get_graph("test")
    stub = graphs_pb2_grpc.GraphServiceStub(serve.channel)
    first = (await stub.GetGraph(graphs_pb2.GetGraphRequest(name="test"))).speakers[0]
    assert (list(first.targets), list(first.target_numbers)) == ([], list(range(1, 301)))


async def test_a_report_of_long_problems_fits(serve):
    _, plain = await serve()
    names = [f"{'s' * 60}{n:03}" for n in range(600)]
    edges = dict(zip(names, [*names[1:], "END"], strict=True))
    rules = [{"to": name, "through": names[-1]} for name in names[-150:-1]]
    problems = await plain.check_graph(
        yaml_of(dict.fromkeys(names, human()), transitions=edges, rules=rules)
    )
    assert len(problems) >= 149


async def test_a_reply_past_the_limit_is_refused_unbuilt_and_can_be_had_in_pages(serve):
    engine, plain = await serve(max_reply_bytes=20_000_000)
    await talk(engine, 80)
    await engine.search_messages("word")  # so that indexing is over
    async with HttpClient(serve.at.http) as http:
        for client in (plain, http):
            tracemalloc.start()
            with pytest.raises(RefusedError, match=r"max_reply_bytes.* 20,000,000.*page_size") as e:
                await client.get_memory("c", kind="full")
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert (e.value.reason, peak < 8 * 2**20) == ("REPLY_TOO_LARGE", True)
            assert len(await everything(client.get_memory, "c", kind="full")) == 80
    assert len((await engine.get_memory("c", kind="full")).messages) == 80  # it is not served


async def test_only_what_the_viewer_is_sent_counts(serve):
    engine, plain = await serve(max_reply_bytes=50_000)
    await engine.create(ROOM, conversation_id="c")
    for _ in range(40):
        await engine.post("c", LONG, speaker="a", audience=["a"], keep_floor=True)
        await engine.post("c", "Public", speaker="a", keep_floor=True)
    assert len((await plain.get_memory("c", viewer="b", kind="full")).messages) == 40


async def test_client_and_the_released_client_take_a_large_reply_within_the_limit(
    serve, release, tmp_path
):
    engine, _ = await serve()
    await talk(engine, 30)
    async with Client(serve.at.grpc) as client:
        assert len((await client.get_memory("c", kind="full")).messages) == 30
    (program := tmp_path / "program.py").write_text("""
import asyncio, sys
from nextspeaker_service import Client
async def main():
    async with Client(sys.argv[1]) as client:
        print(len((await client.get_memory("c", kind="full")).messages))
asyncio.run(main())
""")
    assert await finish(await start_release(release, program, serve.at.grpc)) == (0, "30\n", "")


async def test_a_prompt_past_the_limit_is_refused(serve, model):
    engine, plain = await serve(max_reply_bytes=150_000)
    model.will("One. NEXT: me", "Two. NEXT: me")
    await engine.create(graph_of({"me": human(), "bot": {}}, memory="full"), conversation_id="c")
    for _ in range(2):
        await engine.post("c", LONG)
        await settle(engine)
    assert (await plain.get_prompt("c", 2)).exact
    with pytest.raises(RefusedError, match="max_reply_bytes"):
        await plain.get_prompt("c", 4)


async def test_the_command_line_gives_a_page_and_says_how_to_go_on(engine, store):
    await engine.create(ROOM, conversation_id="c")
    for text in ("one", "two", "three"):
        await engine.post("c", text)
    command = ["show", "c", "--store", store, "--memory", "--page-size", 2]
    first = await nextspeaker(*command)
    assert first.out == "Human (a): one\nHuman (b): two\n"
    second = await nextspeaker(*command, "--json", *first.err.split()[-2:])
    assert [it["text"] for it in json.loads(second.out)["messages"]] == ["three"]


@with_each_store
async def test_downloads_that_stall_hold_only_a_piece_each(serve):
    engine, plain = await serve()
    data = bytes(range(251)) * 40_000
    await engine.create(ROOM, conversation_id="c")
    await engine.post("c", attachments=[Attachment(name="f", media_type="image/x-raw", data=data)])
    [file] = (await engine.list_messages("c"))[0].attachments
    async with aiohttp.ClientSession(serve.at.http) as http:
        tracemalloc.start()
        path = f"/v1/conversations/c/attachments/{file.id}"
        stalled = await asyncio.gather(*(http.get(path) for _ in range(20)))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert await stalled[0].read() == data
        for response in stalled:
            response.close()
    assert peak < 20 * len(data) / 2
    assert (await plain.get_attachment("c", file.id)).data == data
