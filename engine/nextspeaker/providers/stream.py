"""Reading a chat completion from the bytes of its event stream.

The openai package's typed stream costs several times as much as reading the few fields we need.
"""

import json
from operator import attrgetter
from time import monotonic
from typing import Any

import msgspec
from msgspec import Struct

from nextspeaker.base.text import well_formed
from nextspeaker.conversation.values import Usage
from nextspeaker.providers import outcomes
from nextspeaker.providers.calls import ModelCallError
from nextspeaker.providers.failures import reported_in_stream
from nextspeaker.providers.reply_size import ReplySize
from nextspeaker.providers.tool_calls import BLOCK_LABELS, ToolCallReader

# JSON spends up to six bytes on one byte of text; the rest is for the fields around it.
_ESCAPED_BYTES, _CHUNK_OVERHEAD = 6, 65_536
_AROUND_ARGUMENTS = len(str({"index": 0, "function": {"arguments": ""}}))
_QUICK_BYTES = 2**18
_EXTRAS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")


class _Part(Struct):
    type: str = "text"
    text: str = ""


class _Delta(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    # Some servers want these back along with the calls that they led to.
    reasoning_content: Any = None
    reasoning: Any = None
    reasoning_details: Any = None
    extra_content: Any = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None  # from a server that ignored `stream`
    finish_reason: str | None = None


class _PromptDetails(Struct):
    cached_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


_decode = msgspec.json.Decoder(_Chunk, strict=False).decode
_beside_text = attrgetter("tool_calls", *_EXTRAS)
_NOTHING_BESIDE_TEXT = _beside_text(_Delta())


class StreamReader:
    def __init__(self, max_bytes: int, *, starts_in_reasoning: bool = False) -> None:
        self._size = ReplySize(max_bytes, starts_in_reasoning=starts_in_reasoning)
        self.tools = ToolCallReader()
        self._max_line = self._size.max_total * _ESCAPED_BYTES + _CHUNK_OVERHEAD
        self.is_event_stream: bool | None = None  # None until the first bytes show it
        self._line = bytearray()
        self._high_surrogate = ""
        self._pieces: list[str] = []
        self._usage: _Usage | None = None
        self.finish_reason: str | None = None
        self.first_text_time = 0.0

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    @property
    def written(self) -> str:
        """All that the model has produced, for estimating its tokens."""
        thought = self.tools.extras.get("reasoning_content") or self.tools.extras.get("reasoning")
        return "".join([str(thought or ""), self.text, self.tools.written])

    @property
    def overflowed(self) -> bool:
        return self._size.is_exceeded

    @property
    def verdict(self) -> outcomes.Verdict:
        if self.overflowed:
            return outcomes.OVER_SIZE_LIMIT
        return outcomes.of_finish_reason(self.finish_reason)

    @property
    def usage(self) -> Usage | None:
        """Servers that repeat it in every chunk send running totals, so the last one counts."""
        if self._usage is None or not self._usage.prompt_tokens:
            return None
        details = self._usage.prompt_tokens_details
        # xAI leaves reasoning out of `completion_tokens`, but not out of the total.
        beyond_prompt = (self._usage.total_tokens or 0) - self._usage.prompt_tokens
        return Usage(
            input_tokens=_count(self._usage.prompt_tokens),
            output_tokens=_count(max(self._usage.completion_tokens or 0, beyond_prompt)),
            cached_tokens=_count(details.cached_tokens if details else 0),
            model_calls=1,
        )

    def is_quick(self, data: bytes = b"") -> bool:
        """Whether the event loop can spare the time to `feed` these bytes, or to `finish`."""
        size = len(self._line) + len(data)
        return size <= _QUICK_BYTES and self._size.has_room_for(size)

    def feed(self, data: bytes) -> str:
        """The text that these bytes add to the reply."""
        if self.is_event_stream is None and data.strip():
            # A server that ignores `stream`, or fails under HTTP 200, sends one JSON document.
            self.is_event_stream = not data.lstrip().startswith(b"{")
        if self.is_event_stream and not self._line and data.endswith(b"\n"):
            lines = data.splitlines()
        else:
            lines = self._completed_lines(data)
        text = ""
        for line in lines:
            if line[:5] == b"data:":
                text += self._read(line[5:])
        return self._accept(text)

    def finish(self) -> str:
        """A last line need not end with a line break."""
        line, self._line = bytes(self._line), bytearray()
        text = ""
        if line.startswith(b"data:") or line.lstrip().startswith(b"{"):
            text = self._read(line.removeprefix(b"data:"))
        return self._accept(text, last=True)

    def _completed_lines(self, data: bytes) -> list[bytes]:
        """What follows the last line break is kept for the next call."""
        lines = data.splitlines() if self.is_event_stream else [data]
        ends_line = self.is_event_stream and data.endswith((b"\n", b"\r"))
        rest = lines.pop() if lines and not ends_line else b""
        if lines and self._line:
            lines[0], self._line = bytes(self._line) + lines[0], bytearray()
        self._line += rest
        if len(self._line) > self._max_line:
            raise ModelCallError("it sent a line with no end", outcomes.BROKE_OFF)
        return lines

    def _read(self, payload: bytes) -> str:
        try:
            chunk = _decode(payload)
        except (ValueError, RecursionError):
            chunk = _decode_leniently(payload)
        if chunk.error:
            raise reported_in_stream(chunk.error)
        self._usage = chunk.usage or self._usage
        if not chunk.choices:
            return ""
        choice = chunk.choices[0]
        self.finish_reason = choice.finish_reason or self.finish_reason
        if (delta := choice.delta or choice.message) is None:
            return ""
        if _beside_text(delta) != _NOTHING_BESIDE_TEXT:  # one quick test, as it runs for each word
            self._read_tools(delta)
        if isinstance(content := delta.content, list):
            return "".join(part.text for part in content if part.type == "text")
        return content or delta.refusal or ""

    def _read_tools(self, delta: _Delta) -> None:
        for part in delta.tool_calls or ():
            self._size.add_call(max(len(str(part)) - _AROUND_ARGUMENTS, 1))
            self.tools.add(part)
        for key in _EXTRAS:
            if (piece := getattr(delta, key)) is not None:  # DeepSeek wants even "" back
                self._size.add_reasoning(_size_of(piece))
                self.tools.add_extra(key, piece)

    def _accept(self, text: str, *, last: bool = False) -> str:
        # A server that counts in UTF-16 may cut an emoji in half between two chunks.
        if self._high_surrogate or not text.isascii():
            text, self._high_surrogate = self._high_surrogate + text, ""
            if not last and "\ud800" <= text[-1:] <= "\udbff":
                text, self._high_surrogate = text[:-1], text[-1]
            text = well_formed(text)
        if text := self._size.what_fits(text, self._pieces):
            self.first_text_time = self.first_text_time or monotonic()
            self._pieces.append(text)
        return text


def _decode_leniently(payload: bytes) -> _Chunk:
    """Invalid UTF-8, lone surrogates and raw control characters are no reason to lose a reply."""
    if payload.strip() in (b"[DONE]", b""):
        return _Chunk()
    try:
        parsed = json.loads(payload.decode(errors="replace"), strict=False)
        return msgspec.convert(parsed, _Chunk, strict=False)
    except (ValueError, RecursionError):
        message = "it sent something that is not a chat completion"
        raise ModelCallError(message, outcomes.BROKE_OFF) from None


def _count(tokens: int | None) -> int:
    return min(max(tokens or 0, 0), 2**31)


def _size_of(piece: Any) -> int:
    """Fragments of `reasoning_details` repeat far more labels than they hold text."""
    if isinstance(piece, list):
        return sum(map(_size_of, piece)) + 1
    if isinstance(piece, dict):
        return sum(_size_of(it) for key, it in piece.items() if key not in BLOCK_LABELS) + 1
    return len(str(piece or ""))
