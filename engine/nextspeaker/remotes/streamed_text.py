"""From a remote speaker's deltas and its answer to a `Reply`, with its key hidden in both."""

from typing import Protocol

from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.text import byte_size
from nextspeaker.conversation.turn import Reply
from nextspeaker.remotes.failures import RemoteError
from nextspeaker.remotes.keys import Key
from nextspeaker.remotes.turn_call import Answer


class Preview(Protocol):
    """Where deltas go while the remote is still writing."""

    def preview(self, piece: str) -> None: ...

    def restart(self) -> None:
        """The pieces so far are void."""


class StreamedText:
    def __init__(self, preview: Preview, key: Key, limits: InputLimits) -> None:
        self._preview = preview
        self._key = key
        self._most_bytes = limits.message_bytes
        self._bytes = 0
        self._shown: list[str] = []
        self._held = ""

    def add(self, delta: str) -> None:
        self._bytes += byte_size(delta)
        if self._bytes > self._most_bytes:
            limit = f"input_limits.message_bytes is {self._most_bytes:,}"
            raise RemoteError(f"its deltas are too large together: {limit}")
        piece, self._held = self._key.split_unfinished(self._held + delta)
        if piece:
            self._shown.append(piece)
            self._preview.preview(piece)

    def restart(self) -> None:
        self._bytes, self._shown, self._held = 0, [], ""
        self._preview.restart()

    def completed_by(self, answer: Answer) -> Reply | None:
        """The deltas are the text, unless the answer has one of its own."""
        if answer is None and not self._bytes:
            return None
        try:
            fields = self._key.hidden_within(answer or {})
        except RecursionError:
            raise RemoteError("its answer is nested too deeply") from None
        return Reply(fields.pop("text", "") or "".join([*self._shown, self._held]), **fields)
