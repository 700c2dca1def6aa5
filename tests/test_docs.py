"""The manual's snippets run, and its links lead somewhere."""

import asyncio
import os
import re
import signal
import sys
from asyncio.subprocess import PIPE, STDOUT
from pathlib import Path

import pytest
import yaml

from nextspeaker import Graph
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker.authoring.config.file import ConfigFile
from nextspeaker.authoring.config.schema import Config, engine_config
from nextspeaker_service.config.schema import server_config
from support.conversations import EXAMPLES
from support.credentials import SECRET
from support.model_server import calls
from support.postgres import free_port
from support.processes import nextspeaker

ROOT = EXAMPLES.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- (.*?) -->\n)?```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SERVED_EXAMPLES = "http://127.0.0.1:8080"
CASES = re.compile("^cases:", re.MULTILINE)


def snippets(language):
    return [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, (_, kind, code) in enumerate(BLOCK.findall(page.read_text()))
        if kind == language and page.stem != "tutorial" and not CASES.search(code)
    ]


@pytest.mark.parametrize("code", snippets("yaml"))
def test_yaml_loads(code):
    keys = yaml.safe_load(code)
    if keys.keys() <= Config.model_fields.keys():
        engine_config(file := ConfigFile(keys))
        server_config(file)
    else:
        Path("help").mkdir()
        assert Graph(**{"speakers": {"a": {}}, **keys}).warnings == ()


@pytest.mark.parametrize(
    "page",
    [it for it in PAGES if CASES.search(it.read_text()) and it.stem != "tutorial"],
    ids=lambda page: page.stem,
)
async def test_cases_pass(page, model):
    """Each snippet names its file in its first line. Where a page shows the output, it is this."""
    Path("shop.py").write_text((EXAMPLES / "shop.py").read_text())
    model.will(calls(("find_order", {"number": "77"})), "NEXT: approver")
    output = ""
    for _, language, code in BLOCK.findall(page.read_text()):
        if language == "yaml" and (name := re.match(r"# ([\w.-]+)\n", code)):
            Path(name[1]).write_text(code)
        if language == "yaml" and CASES.search(code):
            command = ["test", name[1], *["--live"] * ("persona" in code)]
            status, output, errors = await nextspeaker(*command)
            assert (status, errors) == (0, ""), output
        elif language == "text" and re.search(r"^\d+ passed, ", code, re.MULTILINE):
            assert code == output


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


async def test_the_tutorial(monkeypatch):
    """Word for word, but for its set-up and its port numbers."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    text, output, server, checked = (ROOT / "docs" / "tutorial.md").read_text(), "", None, 0
    for port in ("50051", "8080"):
        text = text.replace(f":{port}", f":{free_port()}")
    try:
        for note, language, code in BLOCK.findall(text):
            if name := re.match(r"# ([\w.]+\.\w+)\n", code):
                Path(name[1]).write_text(code)
            elif language == "text":
                assert code.strip() in output
                checked += 1
            elif note == "keeps running":
                server = await asyncio.create_subprocess_shell(f"exec {code}", stderr=PIPE)
                assert b'"serving"' in await server.stderr.readline()
            elif language == "sh" and not note:
                shell = await asyncio.create_subprocess_exec(
                    "bash", "-c", code, stdout=PIPE, stderr=STDOUT
                )
                output = (await shell.communicate())[0].decode()
            elif language == "yaml":
                edited = re.sub("  clerk: +{kind.*\n", code, Path("desk.yaml").read_text())
                assert plan_of(Graph.parse(edited)).speakers["clerk"].kind == "llm"
    finally:
        if server:
            server.send_signal(signal.SIGTERM)
            await server.communicate()
    assert checked == text.count("```text")


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(
        r"`([\w/]+/\w+\.(?:py|sql))`", (ROOT / "docs" / "architecture.md").read_text()
    )
    files = [
        path.as_posix()
        for top in ("engine", "services", "tests")
        for path in (ROOT / top).rglob("*")
    ]
    assert len(named) > 30
    assert [name for name in named if not any(it.endswith(f"/{name}") for it in files)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)]+)\)", BLOCK.sub("", page.read_text())):
        path, _, anchor = target.partition("#")
        file = page.parent / path if path else page
        assert file.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings
            ]
