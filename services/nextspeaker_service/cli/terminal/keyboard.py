"""Lines from a person at a terminal, or from a pipe. Reading can be interrupted without loss."""

import asyncio
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress

from nextspeaker.api.hosting import printable


class Terminal:
    def __init__(self) -> None:
        from prompt_toolkit import PromptSession  # slow, and most runs ask nobody

        # What is typed is erased, since the transcript shows it once it is stored.
        self._session: PromptSession[str] = PromptSession(
            erase_when_done=True, reserve_space_for_menu=0
        )
        self._half_typed = ""

    async def read(self, prompt: str, help_line: str, commands: Sequence[str]) -> str | None:
        """None at the end of input, or on Ctrl-C."""
        from prompt_toolkit.completion import WordCompleter
        from prompt_toolkit.shortcuts import CompleteStyle

        default, self._half_typed = self._half_typed, ""
        try:
            return await self._session.prompt_async(
                [("", "\n"), ("bold", f"{prompt}> ")],
                default=default,
                placeholder=[("ansibrightblack", help_line)],
                completer=WordCompleter(list(commands), ignore_case=True, sentence=True),
                complete_style=CompleteStyle.READLINE_LIKE,
            )
        except (EOFError, KeyboardInterrupt):
            return None
        except asyncio.CancelledError:
            self._half_typed = self._session.default_buffer.text
            raise

    def discard_typed(self) -> None:
        """Forget whatever has been typed and not yet read."""
        from prompt_toolkit.input.typeahead import clear_typeahead

        self._half_typed = ""
        clear_typeahead(self._session.input)
        _flush_terminal()


class Pipe:
    def __init__(self) -> None:
        self._line: asyncio.Future[bytes] | None = None

    async def read(self, prompt: str, help_line: str, commands: Sequence[str]) -> str | None:
        if sys.stdin is None:
            return None
        if sys.stdin.isatty():  # but stdout is not, or holds JSON
            print(f"{help_line}\n{prompt}> ", end="", file=sys.stderr, flush=True)
        self._line = self._line or asyncio.wrap_future(_read_in_background())
        line, self._line = await asyncio.shield(self._line), None
        text = line.decode(sys.stdin.encoding, errors="replace")
        return text.lstrip("\ufeff").rstrip("\r\n") if line else None

    def discard_typed(self) -> None:
        """Only at a terminal: the lines of a real pipe are all written ahead, and on purpose."""
        if sys.stdin is not None and sys.stdin.isatty():
            _flush_terminal()
            if self._line and self._line.done():
                self._line = None


def _flush_terminal() -> None:
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        with suppress(termios.error):  # it has hung up, and the next read says so
            termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _read_in_background() -> Future[bytes]:
    """Unbuffered: at exit, Python would wait for the lock of a buffer that a thread is reading."""
    line: Future[bytes] = Future()
    line.set_running_or_notify_cancel()

    def read() -> None:
        data = b""
        with suppress(OSError), open(sys.stdin.fileno(), "rb", 0, closefd=False) as stdin:
            data = stdin.readline()
        line.set_result(data)

    threading.Thread(target=read, daemon=True).start()
    return line


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


def keyboard(*, as_json: bool) -> Terminal | Pipe:
    interactive = sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
    return Terminal() if interactive and not as_json else Pipe()
