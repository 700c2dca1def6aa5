"""Python programs, run as users run them."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager
from pathlib import Path
from textwrap import dedent

from jupyter_client import AsyncKernelManager

from support.processes import finish


async def start_script(*parts):
    Path("script.py").write_text("\n".join(map(dedent, parts)))
    command = [sys.executable, "-u", "-W", "error::ResourceWarning", "script.py"]
    return await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE)


async def printed(process):
    """The rest of its lines. It must end well, with nothing on standard error."""
    code, out, err = await finish(process)
    assert (code, err) == (0, "")
    return out.splitlines()


async def run_script(*parts):
    return await printed(await start_script(*parts))


class Notebook:
    def __init__(self, manager, client):
        self.interrupt = manager.interrupt_kernel
        self._client = client

    async def run(self, cell):
        """The lines that it printed, on either stream, and the name of what it raised."""
        shown = []

        def show(message):
            content = message["content"]
            shown.append(content.get("text") or content.get("ename") or "")

        await self._client.execute_interactive(dedent(cell), output_hook=show)
        return "".join(shown).splitlines()


@asynccontextmanager
async def open_notebook(monkeypatch):
    """A real kernel, on loopback."""
    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(variable, str(Path(".jupyter").resolve()))
    await (manager := AsyncKernelManager(ip="127.0.0.1")).start_kernel()
    (client := manager.client()).start_channels()
    try:
        await client.wait_for_ready()
        yield Notebook(manager, client)
    finally:
        client.stop_channels()
        await manager.shutdown_kernel(now=True)
