"""How long each awkward input holds the event loop, in turns' worth of CPU.

Each generator sets its inputs up, and yields the work that is to be watched.
"""

import asyncio
import base64
import gc
import random
import time
from collections.abc import AsyncIterator, Awaitable
from typing import Any

from stall_rig import Rig, as_json, document, longest_stall, reply, rigged

from nextspeaker import Attachment, Engine, Graph
from nextspeaker.api.hosting.serving import without_stalling
from nextspeaker_protos.v1 import conversations_pb2 as pb
from nextspeaker_protos.v1 import graphs_pb2
from nextspeaker_service.cli.app import _YOUNG_OBJECTS
from nextspeaker_service.cli.logs import configure_logs
from nextspeaker_service.wire.rpcs import RPCS

Inputs = AsyncIterator[tuple[str, Awaitable[object]]]

MIB = 2**20
HUMAN: dict[str, Any] = {"kind": "human"}
ANY_DATA = {"type": "object", "properties": {"text": {"type": "string"}, "a": {"type": "array"}}}
POST, CHAT = RPCS["PostMessage"].path, "/v1/chat/completions"
DESK = Graph(
    name="desk",
    variables={"a": []},
    speakers={"me": {**HUMAN, "sets": ["a"]}, "bot": {}},
)


def filled(unit: str, size: int = MIB - 100) -> str:
    return unit * (size // len(unit.encode()))


def noise(first: int, last: int, count: int) -> str:
    """Text with no repeats, which is the slowest to count in tokens."""
    return "".join(map(chr, random.Random(1).choices(range(first, last), k=count)))


PROSE = filled("The quick brown fox jumps over the lazy dog, and then it runs far away.\n")
LETTERS, HAN = noise(97, 123, MIB - 100), noise(0x4E00, 0x9FFF, MIB // 3 - 100)
ACCENTS = "a" + filled("\u0301\u0316", 100_000)  # which Unicode's normal forms must sort
REPLIES = {
    "prose": PROSE,
    "markers on one line": filled("NEXT: "),
    "markers on many lines": "a" + filled("NEXT:\n"),
    "reasoning tags": "a" + filled("`a` <think>b</think>"),
    "open code spans": filled(" `aa", MIB // 8) + " <think> NEXT: me",
    "stars": filled("*") + "a NEXT: me",
    "Chinese": HAN + " NEXT: me",
}


def pair(first: dict[str, Any], **keys: Any) -> Graph:
    return Graph(speakers={"bot": first, "me": HUMAN}, **keys)


async def waiting(rig: Rig, graph: Graph | str = "desk") -> str:
    return (await rig.engine.create(graph)).id


async def answered(rig: Rig, conversation_id: str, request: Awaitable[object]) -> None:
    await request
    async for event in rig.engine.watch(conversation_id):
        (await without_stalling(RPCS["WatchConversation"].response, event)).SerializeToString()
        await asyncio.sleep(0)  # as sending it would
    assert not event.paused, event.paused
    await rig.engine.search_messages("x", conversation_id=conversation_id)


async def requests(rig: Rig) -> Inputs:
    numbers = as_json({"variables": {"a": [0] * 3_000_000}})
    yield "HTTP: 6 MB of numbers", rig.over_http(POST, numbers, 413)
    for name, value in (("audience", ""), ("attachments", {})):
        one = pb.PostMessageRequest(**{name: [value]}).SerializeToString()  # type: ignore[arg-type]
        call = rig.over_grpc("PostMessage", one * (11 * MIB // len(one)), "INVALID_ARGUMENT")
        yield f"gRPC: 11 MiB of empty {name}", call
    viewer = pb.GetMemoryRequest(conversation_id=await waiting(rig), viewer=ACCENTS)
    call = rig.over_grpc("GetMemory", viewer.SerializeToString(), "INVALID_ARGUMENT")
    yield "gRPC: a viewer of 100 KB", call
    empty = as_json({"model": "desk", "messages": [{"role": "user"}] * 500_000})
    yield "OpenAI: 500,000 messages", rig.over_http(CHAT, empty, 413)
    history = [{"role": "user", "content": PROSE[:1000]}] * 1000
    yield (
        "OpenAI: 1,000 messages",
        rig.over_http(CHAT, as_json({"model": "desk", "messages": history})),
    )
    messages = [{"id": str(n), "role": "user", "content": "Hi."} for n in range(12_000)]
    run = as_json({"threadId": "t", "runId": "r", "messages": messages})
    yield "AG-UI: 12,000 messages", rig.over_http("/ag-ui/desk", run)
    parts = [{"kind": "data", "data": {"a": [0] * 19_000}}]
    message = {"kind": "message", "messageId": "m", "role": "user", "parts": parts}
    send = {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": message}}
    yield "A2A: 19,000 values", rig.over_http("/a2a/desk", as_json(send))

    data = base64.b64encode(random.Random(1).randbytes(10 * MIB)).decode()
    image = {"type": "image_url", "image_url": f"data:image/png;base64,{data}"}
    chat = {"model": "desk", "messages": [{"role": "user", "content": [image]}]}
    yield "OpenAI: an image of 10 MiB", rig.over_http(CHAT, as_json(chat))
    posts: dict[str, dict[str, Any]] = {
        "64 KiB of variables": {"variables": {"a": [0] * 32_000}},
        "an image of 10 MiB": {"attachments": [{"name": "a.png", "data": data}]},
    }
    for name, fields in posts.items():
        body = as_json({"conversation_id": (it := await waiting(rig)), **fields})
        yield f"HTTP: {name}", answered(rig, it, rig.over_http(POST, body))


async def replies(rig: Rig) -> Inputs:
    for name, text in REPLIES.items():
        rig.model.replies.append(reply(text, 1000))
        yield f"streamed reply: {name}", rig.play(pair({}))
    worst = REPLIES["reasoning tags"]
    rig.model.replies.append(reply(worst))
    yield "reply in one piece", rig.play(pair({}))
    rig.model.replies.append(reply(filled("a <think> b\n", MIB + 9000), 1000))
    yield "reply past the limit", rig.play(pair({}))
    yield "script", rig.play(pair({"kind": "script", "replies": [worst[: MIB // 2]]}))
    yield "function", rig.play(pair({"kind": "function", "call": lambda _: PROSE}))
    rig.model.replies.append(document({"text": worst}))
    yield "remote", rig.play(pair({"kind": "remote", "url": rig.model.url}))
    yield "opening", rig.play(pair({}), opening=worst)
    for name, data in (
        ("long text", {"text": PROSE[:-50_000]}),
        ("9,000 values", {"a": [0] * 9000}),
    ):
        rig.model.replies.append(reply(as_json(data).decode(), 1000))
        yield f"typed reply: {name}", rig.play(pair({"output_schema": ANY_DATA}))
    rig.model.replies.append(reply(as_json({"a": [[]] * 340_000}).decode(), 1000))
    rig.model.replies.append(reply("{}"))
    yield "typed reply: 340,000 values", rig.play(pair({"output_schema": ANY_DATA}))

    def look(numbers: list[int]) -> str:
        """Look it up."""
        return LETTERS

    numbers = as_json({"numbers": [0] * 200_000}).decode()
    call = {"index": 0, "id": "a", "function": {"name": "look", "arguments": numbers}}
    rig.model.replies.append(reply(PROSE[: MIB // 2], 1000, tool_calls=[call]))
    yield "tool call and result", rig.play(pair({"tools": [look]}))


async def posts(rig: Rig) -> Inputs:
    engine = rig.engine
    texts = {"prose": PROSE, "letters": LETTERS, "Chinese": HAN, "accents": ACCENTS}
    for name, text in {**texts, "control tokens": filled("<s>"), "brackets": filled("<")}.items():
        yield f"post: {name}", answered(rig, it := await waiting(rig), engine.post(it, text))
    it = await waiting(rig, Graph(speakers={"me": HUMAN, "bot": {}}, memory={"kind": "full"}))
    yield "post: brackets, in full", answered(rig, it, engine.post(it, filled("<")))
    it = await waiting(rig)
    for _ in range(20):
        seq = await engine.post(it, variables={"a": [0] * 32_000})
        async for _ in engine.watch(it, after_seq=seq):
            pass
    page = as_json({"conversation_id": it})
    yield "20 posts of variables, listed", rig.over_http(RPCS["ListMessages"].path, page)
    busy = {"me": {**HUMAN, "when_busy": "queue"}, "bot": {}}
    it = (await engine.create(Graph(speakers=busy, start="bot"), paused=True)).id
    for _ in range(99):
        await engine.post(it, LETTERS[:10_000])
    yield "100 queued posts", answered(rig, it, engine.resume(it))
    yield "task", rig.play(pair({}), task=LETTERS)
    for kind in ("summary", "full"):
        graph = Graph(speakers={"me": HUMAN, "bot": {}}, memory={"kind": kind})
        it = await waiting(rig, graph)
        for _ in range(9):
            await engine.post(it, LETTERS, keep_floor=True)
        yield f"ten long posts, {kind} memory", answered(rig, it, engine.post(it, LETTERS))
    yield "GetPrompt of them", engine.get_prompt(it, 2)
    yield "GetMemory of them", engine.get_memory(it, viewer="bot")
    yield "fork of them", engine.fork(it, (await engine.get(it)).last_seq)
    it = await waiting(rig, Graph(speakers={"me": {**HUMAN, "output_schema": ANY_DATA}, "bot": {}}))
    form = engine.post(it, data={"a": [LETTERS[:-50_000], *range(9000)]})
    yield "form", answered(rig, it, form)
    file = Attachment("a.txt", data=LETTERS.encode() * 10)
    it = await waiting(rig)
    yield "attached text of 10 MiB", answered(rig, it, engine.post(it, attachments=[file]))
    labels = {f"label{n}": "x" * 256 for n in range(32)}
    yield "32 labels", rig.play(pair({}), labels=labels)
    members: dict[str, Any] = {f"m{n}": {} for n in range(50)}
    speakers = {"all": {"kind": "parallel", "speakers": list(members)}, **members, "me": HUMAN}
    yield "group of 50", rig.play(Graph(speakers=speakers))


def forget_plans(engine: Engine) -> None:
    engine._runtime.catalog.stored._graphs.clear()


async def graphs(rig: Rig) -> Inputs:
    engine, names = rig.engine, [f"s{n}" for n in range(315)]
    dense = {"name": "dense", "speakers": dict.fromkeys(names, HUMAN)}
    for name, text in (
        ("keys", "\n    k: 1"),
        ("line breaks", "\n\t"),
        ("no-break spaces", "\xa0"),
    ):
        yaml = "speakers:\n  a:\n    instructions: >-\n      x" + filled(text)
        request = graphs_pb2.CheckGraphRequest(yaml=yaml).SerializeToString()
        yield f"CheckGraph: {name}", rig.over_grpc("CheckGraph", request)
    request = graphs_pb2.PutGraphRequest(yaml=as_json(dense).decode()).SerializeToString()
    yield "PutGraph: 100,000 edges", rig.over_grpc("PutGraph", request)

    async def first_turn(engine: Engine) -> None:
        await engine.create("dense", conversation_id="dense")
        await engine.post("dense", "Hello.", next="s1")

    forget_plans(engine)
    yield "its first turn, from the store", first_turn(engine)
    rules = [{"from": name, "to": "pay", "through": "gate"} for name in names[:200]]
    speakers = dict.fromkeys([*names[:300], "gate", "pay"], HUMAN)
    keys = {"teams": {"all": [*names[:300], "gate"]}, "transitions": {"gate": "pay"}}
    await engine.put_graph(
        as_json({**dense, **keys, "speakers": speakers, "rules": rules}).decode()
    )
    yield "its migration, with 200 rules", engine.migrate("dense")
    shared = {"name": "shared", "model": {"stop": [PROSE[:60_000]]}, "transitions": {"s0": "s1"}}
    many = as_json({**shared, "speakers": {f"s{n}": {} for n in range(1000)}}).decode()
    yield "PutGraph: 60 MB written out", engine.put_graph(many)
    forget_plans(engine)
    yield "its plan, from the store", engine.create("shared", paused=True)
    edges = [{"to": name, "when": f"text.contains('{name}.')"} for name in names[1:101]]
    guarded = {"speakers": dict.fromkeys(names[:101], HUMAN), "transitions": {"s0": edges}}
    loops = "{0}.all(x, {0}.all(y, !text.contains('abc')))".format([*range(90)])
    looping = {"transitions": {"me": [{"to": "END", "when": loops}]}}
    it = await waiting(rig, Graph(speakers={"me": HUMAN}, **looping))  # type: ignore[arg-type]
    yield "a guard of nested loops", engine.post(it, "ab" * 10_000)
    for name, text in (("a short post", "s1."), ("a post of 1 MiB", PROSE + "s1.")):
        it = await waiting(rig, Graph(**guarded))  # type: ignore[arg-type]
        yield f"100 guards on {name}", engine.post(it, text)


async def knowledge(rig: Rig) -> Inputs:
    engine = rig.engine
    for name, text in (("prose", PROSE * 10), ("Chinese", HAN), ("accents", ACCENTS)):
        yield f"document: {name}", engine.put_document("c", name, text=text)
    page = f"<p>{PROSE[:100]}</p>".encode() * 10_000
    yield "document: HTML", engine.put_document("c", "a.html", data=page)
    yield "query", engine.search("c", PROSE, top_k=100)


async def turn_seconds(rig: Rig) -> float:
    graph = Graph(speakers={"a": {}, "b": {}}, limits={"max_turns": 20})
    start = time.process_time()
    await asyncio.gather(*(rig.play(graph, task="Talk.") for _ in range(20)))
    return (time.process_time() - start) / 400


async def measure() -> None:
    configure_logs("error")
    gc.set_threshold(_YOUNG_OBJECTS)  # as `nextspeaker serve` has it
    async with rigged(DESK) as rig:
        for door, status in ((CHAT, 400), ("/ag-ui/desk", 400), ("/a2a/desk", 200)):
            await rig.over_http(door, b"{}", status)  # so that no import is counted
        await turn_seconds(rig)
        print(f"one turn: {(turn := await turn_seconds(rig)) * 1000:.1f} ms of CPU")
        for inputs in (requests, replies, posts, graphs, knowledge):
            async for name, work in inputs(rig):
                stall = await longest_stall(work)
                print(f"{name}: {stall * 1000:.0f} ms, {stall / turn:.0f} turns", flush=True)
