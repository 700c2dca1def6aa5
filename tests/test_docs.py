"""The manual's snippets run, its commands exist, and its links lead somewhere.

The pages that are followed from top to bottom are run in test_walkthroughs.py.
"""

import asyncio
import os
import re
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

import pytest
import typer
import yaml

from nextspeaker import Graph
from nextspeaker.api.hosting.graphs import graph_schema
from nextspeaker.authoring.config.file import ConfigFile
from nextspeaker.authoring.config.schema import Config, engine_config
from nextspeaker_protos.v1 import conversations_pb2, graphs_pb2, knowledge_pb2
from nextspeaker_service.cli.app import app
from nextspeaker_service.config.schema import server_config
from support.conversations import EXAMPLES
from support.credentials import SECRET
from support.manual import DOCS, PAGES, ROOT, WALKTHROUGHS, Reader, blocks, name_of, prose
from support.model_server import calls
from support.processes import nextspeaker

OTHER_PAGES = [page for page in PAGES if page not in WALKTHROUGHS]
SERVED_EXAMPLES = "http://127.0.0.1:8080"
CASES = re.compile("^cases:", re.MULTILINE)


def snippets(language):
    return [
        pytest.param(block.code, id=f"{name_of(page)}-{number}")
        for page in OTHER_PAGES
        for number, block in enumerate(blocks(page.read_text()))
        if block.language == language and not CASES.search(block.code)
    ]


@pytest.mark.parametrize("code", snippets("yaml"))
def test_yaml_loads(code):
    keys = yaml.safe_load(code)
    if keys.keys() <= Config.model_fields.keys():
        engine_config(file := ConfigFile(keys))
        server_config(file)
    else:
        Path("help").mkdir()
        Path("graph.yaml").write_text((EXAMPLES / "starter.yaml").read_text())
        assert Graph(**{"speakers": {"a": {}}, **keys}).warnings == ()


@pytest.mark.parametrize(
    "page", [it for it in OTHER_PAGES if CASES.search(it.read_text())], ids=name_of
)
async def test_cases_pass(page, model):
    """Each snippet names its file in its first line. Where a page shows the output, it is this."""
    Path("shop.py").write_text((EXAMPLES / "shop.py").read_text())
    model.will(calls(("find_order", {"number": "77"})), "NEXT: approver")
    output = ""
    for block in blocks(page.read_text()):
        if block.file:
            block.file.write_text(block.code)
        if CASES.search(block.code):
            command = ["test", block.file, *["--live"] * ("persona" in block.code)]
            status, output, errors = await nextspeaker(*command)
            assert (status, errors) == (0, ""), output
        elif block.language == "text" and re.search(r"^\d+ passed, ", block.code, re.MULTILINE):
            assert block.code == output


@pytest.mark.parametrize("code", snippets("python"))
async def test_python_runs(model, monkeypatch, servers, code):
    model.otherwise = lambda body: "Hello."
    if SERVED_EXAMPLES in code:
        server = await servers.start("--graphs", EXAMPLES, "--http", "127.0.0.1:0")
        code = code.replace(SERVED_EXAMPLES, server.url)
    monkeypatch.setenv("JWT_SECRET", SECRET)
    await nextspeaker("init")
    entry = re.search(r"^async def (\w+)", code, re.MULTILINE)
    start = (
        f"import asyncio; asyncio.run({entry[1]}())" if entry and "asyncio.run" not in code else ""
    )
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", f"{code}\n{start}", stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    _, errors = await process.communicate(b"Hi\n\n")
    assert (process.returncode, errors.decode()) == (0, "")


async def test_the_http_calls_succeed(model, servers, tmp_path):
    page = (DOCS / "reference/api.md").read_text()
    [code] = [block.code for block in blocks(page) if block.code.startswith("api=")]
    server = await servers.start("--graphs", EXAMPLES, "--http", "127.0.0.1:0")
    code = code.replace(SERVED_EXAMPLES, server.url.rstrip("/"))
    await Reader(tmp_path, os.environ).follow(f"```sh\n{code}```")


def flags_of_commands(command=None, path=()):
    """By a command's words, such as ("keys", "create")."""
    context = typer.Context(command := command or typer.main.get_command(app))
    flags = {path: {flag for it in command.get_params(context) for flag in it.opts}}
    for name in command.list_commands(context) if hasattr(command, "list_commands") else ():
        flags |= flags_of_commands(command.get_command(context, name), (*path, name))
    return flags


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_commands_and_their_flags_exist(page):
    text, flags = page.read_text(), flags_of_commands()
    scripts = [it.code for it in blocks(text) if it.language in ("sh", "console")]
    code = "\n".join([*scripts, *re.findall(r"`([^`\n]+)`", prose(text))]).replace("\\\n", "")
    for line in re.findall(r"(?:^|[ (])nextspeaker ([a-z][^\n|#)]*)", code, re.MULTILINE):
        words = tuple(line.split())
        command = words[:2] if words[:2] in flags else words[:1]
        assert command in flags, line
        assert set(re.findall(r" (--?[a-z][\w-]*)", line)) <= flags[command], line


def test_posts_from_a_shell_name_their_seat():
    """Without one, a post goes to whichever seat is awaited, which may be the approver's."""
    scripts = [it.code for page in PAGES for it in blocks(page.read_text()) if it.language == "sh"]
    code = "".join(scripts).replace("\\\n", "")
    posts = re.findall(r"nextspeaker post .*|/PostMessage +-d '[^']*", code)
    assert len(posts) > 5
    assert [post for post in posts if not re.search('--speaker|"speaker"', post)] == []


def keys_in(schema):
    parts = [schema, *schema["$defs"].values()]
    return {key for part in parts for key in part.get("properties", ())}


def test_the_reference_names_every_key_command_and_call():
    text = "\n".join(page.read_text() for page in DOCS.glob("reference/*.md"))
    code = [*(block.code for block in blocks(text)), *re.findall(r"`([^`\n]+)`", prose(text))]
    protos = (conversations_pb2, graphs_pb2, knowledge_pb2)
    services = [it for proto in protos for it in proto.DESCRIPTOR.services_by_name.values()]
    names = {
        *keys_in(graph_schema()),
        *Config.model_fields,
        *(word for command in flags_of_commands() for word in command),
        *(method.name for service in services for method in service.methods),
    }
    assert {"when_busy", "webhooks", "take-over", "PostMessage"} <= names
    assert names - set(re.findall(r"\w[\w-]*", " ".join(code))) == set()


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([\w/]+/\w+\.(?:py|sql))`", (DOCS / "architecture.md").read_text())
    files = [
        path.as_posix()
        for top in ("engine", "services", "tests")
        for path in (ROOT / top).rglob("*")
    ]
    assert len(named) > 30
    assert [name for name in named if not any(it.endswith(f"/{name}") for it in files)] == []


def anchors_of(page):
    headings = re.findall("^#+ (.*)", prose(page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings]


def links_of(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page.read_text())):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_one_place(page):
    assert [
        (file.name, anchor)
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchors_of(file).count(anchor) != 1)
    ] == []


def test_every_page_is_in_an_index():
    indexes = [ROOT / "README.md", DOCS / "reference/README.md"]
    listed = {file for index in indexes for file, _ in links_of(index)}
    assert set(PAGES[1:]) - listed == set()
