"""The command line on a real terminal."""

import asyncio
import os
import pty
import re
import sys
from contextlib import asynccontextmanager

from support.conversations import until

_STYLES = re.compile(r"\x1b\[[\d;]*m")


class Screen:
    def __init__(self, descriptor):
        self._descriptor = descriptor
        self.written = bytearray()

    @property
    def text(self):
        return _STYLES.sub("", self.written.decode(errors="replace")).replace("\r\n", "\n")

    def type(self, line):
        os.write(self._descriptor, f"{line}\r".encode())

    async def shows(self, *parts):
        """Returns once they have all been written, in this order."""
        pattern = re.compile(".*".join(map(re.escape, parts)), re.DOTALL)
        await until(lambda: pattern.search(self.text))


@asynccontextmanager
async def on_terminal(*args):
    ours, theirs = pty.openpty()
    screen, loop = Screen(ours), asyncio.get_running_loop()
    command = [sys.executable, "-m", "nextspeaker_service", *args]
    process = await asyncio.create_subprocess_exec(
        *command, stdin=theirs, stdout=theirs, stderr=theirs
    )
    loop.add_reader(ours, lambda: screen.written.extend(os.read(ours, 4096)))
    try:
        yield screen
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)
