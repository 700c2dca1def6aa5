"""A turn's message while it is being written, and its deltas.

A model that calls tools replies several times in one turn. Each reply is read on its own; their
texts are joined, and only the last one's hint counts. Slow reading is done in a thread.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from nextspeaker.base.beat import current_beat, until_next_beat
from nextspeaker.base.effort import TooSlowError, hastily
from nextspeaker.base.off_loop import TURNS, without_stalling
from nextspeaker.conversation.citations import cited
from nextspeaker.conversation.events import Delta, Message
from nextspeaker.conversation.passages import Passage
from nextspeaker.conversation.values import NO_USAGE, Usage
from nextspeaker.plan.plan import Plan
from nextspeaker.replies.hints import Hint
from nextspeaker.replies.reader import BETWEEN_REPLIES, ReplyReader, reader_for
from nextspeaker.replies.typed import TypedReader

# A model's socket is read on the beat. What it brings should share a delta with what is held.
_WAIT_FOR_READS = 0.01


class Draft:
    def __init__(
        self, plan: Plan, speaker: str, turn: int, attempt: int, publish: Callable[[Delta], None]
    ) -> None:
        self.speaker = speaker
        self.turn = turn
        self.attempt = attempt
        self.closed = False
        self.passages: tuple[Passage, ...] = ()  # those that it may cite
        self._plan = plan
        self._publish = publish
        models = plan.speakers[speaker].models
        self._starts_in_reasoning = bool(models and models[0].starts_in_reasoning)
        self._output = plan.speakers[speaker].output
        self._reader: ReplyReader | TypedReader
        self._raw: list[str]
        self._earlier_raw: list[str] = []
        self._earlier_text = ""
        self._timer: asyncio.TimerHandle | None = None
        self._slow_read: asyncio.Task[None] | None = None  # which has the reader to itself
        self._last_beat = 0
        self._final: Message | None = None
        self._start_reply()

    def write(self, piece: str) -> None:
        """The first text is shown at once, and after that at most once in each beat."""
        self._raw.append(piece)
        loop = asyncio.get_running_loop()
        if not self._shown or current_beat(loop) != self._last_beat:
            self._flush_in_beat(loop)
        elif self._timer is None:
            delay = until_next_beat(loop) + _WAIT_FOR_READS
            self._timer = loop.call_later(delay, self._flush_in_beat, loop)

    def preview(self, piece: str) -> None:
        """A piece of a reply that code is still composing. Only its hint is held back."""
        if not self._raw:
            self._reader = reader_for(self._plan, self.speaker, is_exact=True)
        self.write(piece)

    def write_exactly(self, text: str) -> None:
        """A whole reply that code has composed, from which nothing is to be taken out.

        It completes or replaces what a `preview` has shown.
        """
        if not (text := text.lstrip()).startswith("".join(self._shown)):
            self.restart()
        self._stop_slow_read()
        shown = "".join(self._shown)
        self._reader = ReplyReader(self.speaker, None, is_exact=True)
        self._reader.feed(shown)
        self._raw, self._read = [shown], 1
        self.write(text.removeprefix(shown))

    async def complete(self) -> None:
        """Read the reply to its end."""
        await self._catch_up(last=True)

    def objects(self) -> Iterator[dict[str, Any]]:
        """The JSON objects in the `complete` reply of a speaker with an `output`."""
        return self._reader.objects() if isinstance(self._reader, TypedReader) else iter(())

    def settle_on(self, text: str) -> None:
        """What a turn with data says. It completes or replaces what watchers have been shown."""
        assert isinstance(self._reader, TypedReader)
        self._reader.settle_on(text)

    def restart(self) -> None:
        """The reply that is being written is void."""
        if self._shown:
            self._void()
        self._start_reply()

    def expect_reasoning(self, starts_in_reasoning: bool) -> None:
        """A fallback model may differ from the first."""
        if starts_in_reasoning != self._starts_in_reasoning:
            self._starts_in_reasoning = starts_in_reasoning
            self.restart()

    async def end_reply(self) -> None:
        """It called tools, so another will follow."""
        if self._output:  # its message is made from its last reply alone
            self.settle_on("")
        await self.complete()
        self._earlier_text = self._text
        self._earlier_raw += filter(None, ["".join(self._raw)])
        self._start_reply()

    async def continue_from(self, stored: Sequence[str]) -> None:
        """Start a new reply after `stored`, the turn's earlier ones.

        They are read again if this draft has not seen them, as after a crash.
        """
        self.restart()
        if list(stored) != self._earlier_raw:
            if self._earlier_text:
                self._earlier_text = ""
                self._void()
            self._earlier_raw = []
            for raw in stored:
                self.write(raw)
                await self.end_reply()

    async def finish(
        self, *, truncated: bool = False, usage: Usage = NO_USAGE
    ) -> tuple[Message, Hint | None]:
        if truncated:
            await self._catch_up(last=False)
            self._reader.cut_short()
        await self.complete()
        self._final = message = self._message(truncated, usage)
        if self.passages:
            message = await without_stalling(self._with_sources, message)
        return message, None if truncated else self._reader.hint

    def cut_off(self) -> Message | None:
        """Stop here, and keep what has been written. Asking again gives the same."""
        if not (self.closed or self._final):
            self._read_if_quick(last=False)
            self._final = self._message(truncated=True, usage=NO_USAGE) if self._text else None
        self.close()
        return self._final and self._with_sources(self._final)

    def close(self) -> None:
        self._stop_timer()
        self.closed = True

    @property
    def _text(self) -> str:
        return BETWEEN_REPLIES.join(filter(None, (self._earlier_text, "".join(self._shown))))

    def _start_reply(self) -> None:
        self._stop_timer()
        self._stop_slow_read()
        thinks = self._starts_in_reasoning
        self._reader = (
            TypedReader(self._output, starts_in_reasoning=thinks)
            if self._output
            else reader_for(self._plan, self.speaker, starts_in_reasoning=thinks)
        )
        self._raw = []
        self._read = 0  # how many pieces of `_raw` the reader has had
        self._shown: list[str] = []

    def _flush_in_beat(self, loop: asyncio.AbstractEventLoop) -> None:
        self._last_beat = current_beat(loop)
        self._flush()

    def _flush(self, *, last: bool = False) -> None:
        self._stop_timer()
        if not (self._read_if_quick(last) or self._slow_read):
            self._slow_read = asyncio.create_task(self._read_slowly(last))

    async def _catch_up(self, last: bool) -> None:
        while self._slow_read:
            await self._slow_read
        self._flush(last=last)
        if self._slow_read:
            await self._slow_read

    def _read_if_quick(self, last: bool) -> bool:
        if not self._slow_read:
            with suppress(TooSlowError):
                restarts, unread = self._reader.restarts, "".join(self._raw[self._read :])
                text = hastily(self._reader.feed, unread, last=last)
                self._read = len(self._raw)
                self._take(text, restarts)
                return True
        return False

    async def _read_slowly(self, last: bool) -> None:
        while True:
            restarts, unread = self._reader.restarts, "".join(self._raw[self._read :])
            self._read = len(self._raw)
            self._take(await TURNS.run(self._reader.feed, unread, last=last), restarts)
            if self.closed or self._read == len(self._raw):
                break
        self._slow_read = None

    def _take(self, text: str, restarts: int) -> None:
        """What the reader gave, and how often it had restarted before that."""
        if self._reader.restarts != restarts:
            # A </think> with no opening tag showed that the text so far was reasoning, or the
            # data says something else.
            self.attempt += 1
            self._shown = [text] if text else []
            self._show(self._text)
        elif text:
            lead = BETWEEN_REPLIES if self._earlier_text and not self._shown else ""
            self._shown.append(text)
            self._show(lead + text)

    def _void(self) -> None:
        self.attempt += 1
        self._show(self._earlier_text)

    def _show(self, text: str) -> None:
        if not self.closed:
            self._publish(self._delta(text))

    def _delta(self, text: str) -> Delta:
        return Delta(speaker=self.speaker, turn=self.turn, attempt=self.attempt, text=text)

    def _message(self, truncated: bool, usage: Usage) -> Message:
        return Message(
            speaker=self.speaker,
            text=self._text,
            raw=BETWEEN_REPLIES.join([*self._earlier_raw, "".join(self._raw)]),
            turn=self.turn,
            truncated=truncated,
            usage=usage,
        )

    def _with_sources(self, message: Message) -> Message:
        return replace(message, sources=cited(message.text, self.passages))

    def _stop_slow_read(self) -> None:
        if self._slow_read:
            self._slow_read.cancel()
            self._slow_read = None

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
