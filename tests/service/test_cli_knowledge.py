"""`knowledge`, `search`, `erase` and the filters of `list`, against a store and a server."""

import asyncio
import json
import os
import pty
import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from nextspeaker import Engine
from support.conversations import graph_of, human, play, until, yaml_of
from support.processes import nextspeaker

MARKUP = "[bold]x[/bold] :smile: \u202e"
AS_TEXT = r"[bold]x[/bold] :smile: \u202e"


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def column(result, name):
    return [json.loads(line).get(name) for line in result.out.splitlines()]


@pytest.fixture(params=["store", "server"])
async def cli(request, store, servers, model):
    flags = ["--store", store]
    if request.param == "server":
        flags = ["--server", (await servers.start()).address]
    return lambda *args, **more: nextspeaker(*args, *flags, **more)


@pytest.fixture
def pages():
    write(
        {
            "help/refunds.md": "# Refunds\n## Timing\nA refund takes five days.",
            "help/post/parcels.html": "<title>Parcels</title><p>A parcel takes a week.",
            "help/.draft.md": "A refund takes for ever.",
        }
    )


@pytest.fixture
async def tickets(store):
    async with Engine(store) as engine:
        graph = graph_of({"me": human(), "boss": human()})
        for name, who in {"a": "Ada", "b": "Ada", "c": "Bo"}.items():
            await play(engine, graph, conversation_id=name, labels={"who": who, "at": "x=y"})
            await engine.post(name, f"My parcel\n{MARKUP}", author=who, keep_floor=True)
        await engine.fork("b", 2, fork_id="f")
        await engine.post("a", "It is fraud.", speaker="boss", audience="boss")


@asynccontextmanager
async def in_a_terminal(*args):
    """Gives the process, what is on its screen, and a way to type."""
    ours, theirs = pty.openpty()
    screen, loop = bytearray(), asyncio.get_running_loop()
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "nextspeaker_service", *args),
        **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
        env=os.environ | {"TERM": "xterm"},
    )
    loop.add_reader(ours, lambda: screen.extend(os.read(ours, 4096)))
    try:
        yield process, screen, lambda keys: os.write(ours, keys)
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)


async def test_adding_listing_searching_and_removing(cli, pages):
    write({"odd [x].txt": f"Refund {MARKUP}\n[9] Not a result"})
    added = await cli("knowledge", "add", "help", "help", "odd [x].txt")
    assert added == (0, "Added 3 documents (3 passages) to 'help'.\n", "")
    rows = [re.split(" {2,}", it)[:4] for it in (await cli("knowledge", "list")).out.splitlines()]
    assert rows == [
        ["COLLECTION", "ID", "TITLE", "PASSAGES"],
        ["help", "odd [x].txt", "odd [x].txt", "1"],
        ["help", "post/parcels.html", "Parcels", "1"],
        ["help", "refunds.md", "Refunds", "1"],
    ]
    found = await cli("knowledge", "search", "help", "refund", "timing")
    assert re.sub(r" · score [\d.]+", "", found.out).splitlines() == [
        "[1] Refunds > Timing (help: refunds.md)",
        "  A refund takes five days.",
        "",
        "[2] line 1 (help: odd [x].txt)",
        f"  Refund {AS_TEXT}",
        "  [9] Not a result",
    ]
    removals = [await cli("knowledge", "remove", "help", "refunds.md") for _ in range(2)]
    assert [it.code for it in removals] == [0, 2]
    left = await cli("knowledge", "search", "help", "refund", "--json")
    assert column(left, "document_id") == ["odd [x].txt"]


async def test_a_file_that_cannot_be_read_is_named_and_skipped(cli, pages):
    old = "Les remboursements sont effectués à la réception du café déjà payé. " * 3
    write(
        {"help/empty.md": "", "help/logo.png": b"\x89PNG", "help/huge.txt": "", "refunds.md": "2"}
    )
    write({"help/old.txt": old.encode("cp1252")})
    os.truncate("help/huge.txt", 2**36)
    os.mkfifo("pipe.md")
    paths = ["help", "gone\x1b.md", "pipe.md", "refunds.md"]
    result = await cli("knowledge", "add", "help", *paths, "--json")
    assert column(result, "document_id") == ["old.txt", "post/parcels.html", "refunds.md"]
    expected = [
        "Skipped help/empty.md: it has no text",
        "Skipped help/huge.txt: it is too large",
        "Skipped help/logo.png: it is not named as Markdown, text, HTML or PDF",
        "Warning on help/old.txt: ",
        r"Skipped gone\x1b.md: no such file or directory",
        "Skipped pipe.md: it is not a file",
        "Skipped refunds.md: help/refunds.md has the same id",
        "Added 3 documents (3 passages) to 'help'. Skipped 6 files.",
    ]
    lines = result.err.splitlines()
    assert [line[: len(start)] for line, start in zip(lines, expected, strict=True)] == expected
    assert result.code == 0
    assert (await cli("knowledge", "add", "help", *paths, "--strict")).code == 1
    assert (await cli("knowledge", "add", "help", "help/logo.png")).code == 2


async def test_a_prefix_and_a_media_type():
    write({"README": "Read me."})
    flags = ["--prefix", "v2/", "--media-type", "text/plain", "--json"]
    added = json.loads((await nextspeaker("knowledge", "add", "notes", "README", *flags)).out)
    assert (added["document_id"], added["media_type"]) == ("v2/README", "text/plain")


async def test_a_folder_is_added_within_the_tenants_rate(servers):
    write({"c.yaml": "tenants: {default: {requests_per_second: 4}}"})
    write({f"many/{number}.txt": "Tea." for number in range(9)})
    server = await servers.start("--config", "c.yaml")
    added = await nextspeaker("knowledge", "add", "many", "many", "--server", server.address)
    assert added == (0, "Added 9 documents (9 passages) to 'many'.\n", "")


async def test_a_terminal_is_shown_progress(pages):
    write({"help/[red]x.png": b""})
    async with in_a_terminal("knowledge", "add", "help", "help") as (process, screen, _):
        await until(lambda: b"Added 2 documents" in screen)
        assert await process.wait() == 0
    assert b"3/3" in screen
    assert b"Skipped help/[red]x.png" in screen


async def test_a_graphs_folder_by_its_file_or_its_name(pages, servers, model):
    graph = yaml_of({"bot": {"knowledge": "help"}}, knowledge={"help": {"path": "../help"}})
    write({"graphs/g.yaml": graph, "c.yaml": "server: {graphs: graphs}", "help/empty.md": ""})
    server = ["--server", (await servers.start("--config", "c.yaml")).address]
    for flags in (["graphs/g.yaml"], ["test", "--config", "c.yaml"], ["test", *server]):
        found = await nextspeaker(
            "knowledge", "search", "help", "parcel", "--json", "--graph", *flags
        )
        assert column(found, "document_id") == ["post/parcels.html"]
    listed = await nextspeaker("knowledge", "list", "--graph", "graphs/g.yaml", *server)
    ids = [line.split()[1] for line in listed.out.splitlines()[1:]]
    assert ids == ["empty.md", "post/parcels.html", "refunds.md"]
    assert listed.err == "Warning on empty.md: skipped: it has no text\n"
    assert (await nextspeaker("knowledge", "list")).out == "No documents.\n"


async def test_the_config_gives_the_embeddings_and_the_store(pages, tickets, model, monkeypatch):
    model.synonyms = {"package": "parcel"}
    write({"c.yaml": "embeddings: {model: mock}\nserver: {store: store.db}"})
    monkeypatch.setenv("NEXTSPEAKER_CONFIG", "c.yaml")
    assert (await nextspeaker("knowledge", "add", "help", "help")).code == 0
    assert any("five days" in text for text in model.embedded)
    found = await nextspeaker("knowledge", "search", "help", "package", "--top-k", "1", "--json")
    assert column(found, "document_id") == ["post/parcels.html"]
    found = await nextspeaker("search", "package", "--label", "who=Bo", "--json")
    assert column(found, "conversation_id") == ["c"]
    assert (await nextspeaker("erase", "--label", "who=Bo", "--yes")).out.startswith("Erased 1 ")
    assert not Path("nextspeaker.db").exists()


async def test_searching_messages(tickets, cli):
    found = await cli("search", "parcels", "--label", "who=Bo", "--label", "at=x=y")
    heading, *text = found.out.splitlines()
    assert re.fullmatch(r"me \(Bo\) · conversation c · event 3 · [-\d]+ [:\d]+", heading)
    assert text == ["  My parcel", f"  {AS_TEXT}"]
    assert column(await cli("search", "fraud", "--top-k", "1", "--json"), "conversation_id") == [
        "a"
    ]
    for narrower in (["--viewer", "me"], ["--conversation", "b"]):
        assert await cli("search", "fraud", *narrower) == (0, "No messages found.\n", "")


async def test_the_filters_of_list(tickets, cli, monkeypatch):
    async def ids(*flags):
        return "".join(column(await cli("list", "--json", *flags), "id"))

    assert await ids("--label", "who=Ada") == "fba"
    assert await ids("--author", "Bo") == "c"
    assert await ids("--query", "parcel fraud") == "a"
    assert await ids("--query", "fraud", "--viewer", "me") == ""
    assert await ids("--order-by", "update_time", "--limit", "2") == "af"
    [forked_at] = column(await cli("list", "--json", "--limit", "1"), "update_time")
    assert await ids("--updated-after", forked_at) == "a"
    assert await ids("--updated-before", forked_at) == "cb"
    monkeypatch.setenv("TZ", "EAST-9")  # where that hour on the clock is long past
    assert await ids("--updated-after", forked_at.removesuffix("Z")) == "fcba"
    assert (await cli("list", "--count", "--label", "who=Ada", "--limit", "1")).out == "3\n"
    headings, row = (await cli("list", "--author", "Bo")).out.splitlines()
    assert row[headings.index("LABELS") :] == "at=x=y, who=Bo"


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (["erase", "--yes"], "say which conversations"),
        (["erase", "--yes", "--label", "who"], "NAME=VALUE, not 'who'"),
        (["erase", "--yes", "--label", "who="], "NAME=VALUE, not 'who='"),
        (["erase", "--yes", "--label", "who=Ada", "--label", "who=Bo"], "two values"),
        (["list", "--updated-after", "Monday"], "--updated-after takes a time"),
        (["run", "--resume", "a", "--label", "who=Cy"], "for a new conversation"),
        (["knowledge", "add", "", "x.md"], "collection must be"),
        (["knowledge", "search", "nothing", "x"], "unknown collection 'nothing'"),
    ],
    ids=str,
)
async def test_bad_input_is_one_line(tickets, store, args, complaint):
    result = await nextspeaker(*args, "--store", store)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert complaint in result.err


async def test_with_no_terminal_erase_needs_its_flag(tickets, cli):
    refused = await cli("erase", "--label", "who=Ada", stdin="y\n")
    assert refused.code == 2
    assert re.search("would erase 3 conversations with who=Ada .* give --yes", refused.err)
    assert (await cli("list", "--count")).out == "4\n"
    erased = await cli("erase", "--label", "who=Ada", "--yes")
    assert erased.out.startswith("Erased 3 conversations with who=Ada")
    assert column(await cli("list", "--json"), "id") == ["c"]
    again = await cli("erase", "--label", "who=Ada")
    assert (again.code, again.out.startswith("There is no conversation")) == (0, True)


@pytest.mark.parametrize(
    ("keys", "code", "left"), [(b"y\r", 0, 1), (b"\r", 1, 4), (b"yy\r", 1, 4), (b"\x04", 1, 4)]
)
async def test_erase_says_how_many_and_asks(tickets, store, keys, code, left):
    args = ["erase", "--label", "who=Ada", "--store", store]
    async with in_a_terminal(*args) as (process, screen, type_):
        type_(b"y\r")  # before the question, so it is no answer
        await until(lambda: b"Erase?" in screen)
        assert b"This erases 3 conversations with who=Ada" in screen
        type_(keys)
        assert await process.wait() == code
    assert (await nextspeaker("list", "--count", "--store", store)).out == f"{left}\n"


async def test_erasing_a_store_that_a_server_has_open_leaves_no_text(tickets, store, servers):
    def has_text():
        return any(b"fraud" in file.read_bytes() for file in Path().glob("store.db*"))

    client = (await servers.start()).client
    assert await client.search_messages("fraud")
    assert has_text()
    assert (await nextspeaker("erase", "--label", "who=Ada", "-y", "--store", store)).code == 0
    assert (has_text(), await client.search_messages("fraud")) == (False, [])
