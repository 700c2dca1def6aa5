"""The manual's pages, and a reader who does what one of them says.

A comment on the line before a code block tells the reader what the prose tells a person:

    <!-- save: help/returns.md -->   write the block to that file (or name it in the first line)
    <!-- exits with 1 -->            the commands must fail, with that status
    <!-- keeps running -->           a server; the same command again kills it and starts anew
    <!-- install -->                 run only when the test is of an installation
    <!-- not run: REASON -->         it cannot be run here

A `text` block is the whole output of the commands before it. In it, `…` stands for any text.
"""

import asyncio
import os
import re
import signal
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from pathlib import Path
from typing import NamedTuple

from support.postgres import free_port

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
WALKTHROUGHS = [ROOT / "README.md", DOCS / "tutorial.md", *sorted(DOCS.glob("how-to/*.md"))]

_BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_PORTS = ("50051", "50052", "8080", "8081", "9000")
_CHANGES_EACH_RUN = re.compile(r"\b[0-9a-f]{8,}\b|\d{4}-\d\d-\d\d[ T][\d:.]+Z?")


class Block(NamedTuple):
    note: str
    language: str
    code: str

    @property
    def file(self):
        named = re.match(r"save: (.+)", self.note) or re.match(r"(?:#|//) (\S+\.\w+)\n", self.code)
        return named and Path(named[1])


def blocks(text):
    return [Block(*it) for it in _BLOCK.findall(text)]


def prose(text):
    return _BLOCK.sub("", text)


def name_of(page):
    return page.relative_to(ROOT).with_suffix("").as_posix().removeprefix("docs/")


def shows(shown, output):
    """Ids, times and the widths of columns may differ, and nothing else."""

    def steady(text):
        lines = _CHANGES_EACH_RUN.sub("#", text).strip().splitlines()
        return "\n".join(" ".join(line.split()) for line in lines)

    pattern = ".*".join(map(re.escape, steady(shown).split("…")))
    return re.fullmatch(pattern, steady(output), re.DOTALL) is not None


class Reader:
    """Has one shell, whose folder and variables last from one block to the next."""

    def __init__(self, folder, environment, *, installs=False):
        self._ports = {port: str(free_port()) for port in _PORTS}
        self._state = folder / "shell-state"
        self._environment = environment | {
            "PWD": str(folder / "reader"),
            "NEXTSPEAKER__SERVER__LISTEN": f"127.0.0.1:{self._ports['50051']}",
        }
        self._installs = installs
        self._servers = {}
        self._output = None
        self._folder.mkdir()

    @property
    def _folder(self):
        return Path(self._environment["PWD"])

    async def follow(self, text):
        text = re.sub(rf"\b({'|'.join(_PORTS)})\b", lambda it: self._ports[it[0]], text)
        try:
            for block in blocks(text):
                await self._do(block)
        finally:
            for command in list(self._servers):
                await self._kill(command)

    async def _do(self, block):
        note, language, code = block
        if note.startswith("not run: ") or (note == "install" and not self._installs):
            self._output = None
        elif block.file:
            (file := self._folder / block.file).parent.mkdir(exist_ok=True)
            file.write_text(code)
        elif language == "text":
            assert shows(code, self._output), f"The page shows:\n{code}\nIt was:\n{self._output}"
        elif language == "python":
            await self._run(f"python - <<'END_OF_CODE'\n{code}END_OF_CODE", 0)
        elif (language, note) == ("sh", "keeps running"):
            await self._start(code)
        else:
            assert language == "sh", f"Nothing checks this block:\n{code}"
            await self._run(code, int(note.removeprefix("exits with ")) if "exits" in note else 0)

    async def _run(self, code, status):
        script = f"set -aeo pipefail\ntrap 'env -0 > {self._state}' EXIT\n{code}"
        shell = await self._shell(script)
        self._output = (await shell.communicate())[0].decode()
        assert shell.returncode == status, f"{code}\n{self._output}"
        variables = self._state.read_text().split("\0")[:-1]
        self._environment = dict(it.split("=", 1) for it in variables)

    async def _start(self, command):
        if command in self._servers:
            await self._kill(command)
        server, log = await self._shell(f"exec {command}"), b""
        while not re.search(rb'"serving"|Listening', log) and not server.stdout.at_eof():
            log += await server.stdout.readline()
        assert not server.stdout.at_eof(), f"{command}\n{log.decode()}"
        self._servers[command] = server, asyncio.create_task(server.stdout.read())

    async def _kill(self, command):
        server, rest_of_log = self._servers.pop(command)
        os.kill(server.pid, signal.SIGKILL)  # raises if it has stopped by itself
        await asyncio.gather(rest_of_log, server.wait())

    def _shell(self, script):
        pipes = {"stdin": DEVNULL, "stdout": PIPE, "stderr": STDOUT}
        return asyncio.create_subprocess_exec(
            "bash", "-c", script, cwd=self._folder, env=self._environment, **pipes
        )
