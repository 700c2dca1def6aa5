"""A reply that is being written, and its deltas."""

import asyncio
from collections.abc import Callable

from nextspeaker.conversation.events import NO_USAGE, Delta, Message, Usage
from nextspeaker.conversation.hints import Hint
from nextspeaker.conversation.reply import ReplyReader, reader_for
from nextspeaker.graph.graph import Graph

# A gRPC message costs far more than a token, so tokens share one.
MERGE_SECONDS = 0.05


class Draft:
    def __init__(
        self,
        graph: Graph,
        speaker: str,
        turn: int,
        attempt: int,
        publish: Callable[[Delta], None],
    ) -> None:
        self.speaker = speaker
        self.turn = turn
        self._first_attempt = attempt
        self._graph = graph
        model = graph.models.get(speaker)
        self.starts_in_reasoning = bool(model and model.starts_in_reasoning)
        self._publish = publish
        self._reader = self._new_reader()
        self._raw: list[str] = []
        self._read = 0  # how many pieces of `_raw` the reader has had
        self._kept = ""  # the stored start of the reply, which a restart does not void
        self._shown = False
        self._timer: asyncio.TimerHandle | None = None
        self.closed = False

    @property
    def attempt(self) -> int:
        return self._first_attempt + self._reader.restarts

    def write(self, piece: str) -> None:
        self._raw.append(piece)
        if not self._shown:
            self._flush()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(MERGE_SECONDS, self._flush)

    def restart(self) -> None:
        if "".join(self._raw) != self._kept:
            self._stop_timer()
            voids_deltas = self._shown
            self._first_attempt = self.attempt + 1
            self._reader, self._raw, self._read, self._shown = self._new_reader(), [], 0, False
            if voids_deltas:
                self._show("")
            if self._kept:
                self.write(self._kept)

    def expect_reasoning(self, starts_in_reasoning: bool) -> None:
        """A fallback model may differ from the first."""
        if not self._raw and starts_in_reasoning != self.starts_in_reasoning:
            self.starts_in_reasoning = starts_in_reasoning
            self._reader = self._new_reader()

    def continue_from(self, stored: str) -> None:
        if self._raw:
            self._kept = stored
            self.restart()
        elif stored:
            self._kept = stored
            self.write(stored)

    def end_part(self, separator: str) -> None:
        """Show all that there is, since nothing more will come for a while."""
        self._raw.append(separator)
        self._flush()

    def finish(
        self, *, truncated: bool = False, usage: Usage = NO_USAGE
    ) -> tuple[Message, Hint | None]:
        if truncated:
            self._flush()
            self._reader.drop_unfinished_marker()
        self._flush(last=True)
        return self._message(truncated, usage), None if truncated else self._reader.hint

    def so_far(self) -> Delta | None:
        """All that has been shown, for a watcher who arrives late."""
        return self._delta(self._reader.text) if self._shown and not self.closed else None

    def cut_off(self) -> Message | None:
        """Stop here, and keep what has been written."""
        self._flush()
        self.close()
        return self._message(truncated=True, usage=NO_USAGE) if self._shown else None

    def close(self) -> None:
        self._stop_timer()
        self.closed = True

    def _new_reader(self) -> ReplyReader:
        return reader_for(self._graph, self.speaker, starts_in_reasoning=self.starts_in_reasoning)

    def _flush(self, *, last: bool = False) -> None:
        self._stop_timer()
        restarts = self._reader.restarts
        text = self._reader.feed("".join(self._raw[self._read :]), last=last)
        self._read = len(self._raw)
        if text or self._reader.restarts != restarts:
            self._shown = bool(text)
            self._show(text)

    def _show(self, text: str) -> None:
        if not self.closed:
            self._publish(self._delta(text))

    def _delta(self, text: str) -> Delta:
        return Delta(speaker=self.speaker, turn=self.turn, attempt=self.attempt, text=text)

    def _message(self, truncated: bool, usage: Usage) -> Message:
        return Message(
            speaker=self.speaker,
            text=self._reader.text,
            raw="".join(self._raw),
            turn=self.turn,
            truncated=truncated,
            usage=usage,
        )

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
