"""The part of a history that one viewer is shown."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from msgspec.structs import replace

from nextspeaker.base import tokens
from nextspeaker.base.json_values import value_as_text
from nextspeaker.conversation.events import Message
from nextspeaker.conversation.values import Role
from nextspeaker.conversation.visibility import hears
from nextspeaker.memory.envelope import FORMATS, inert, inert_json
from nextspeaker.memory.files import Texts, is_document, with_files
from nextspeaker.memory.parts import paragraphs
from nextspeaker.memory.tool_uses import ToolUses, tool_use_tokens
from nextspeaker.plan.output import TEXT
from nextspeaker.plan.plan import Memory

JUST_HEARD = 3
_OWN = "own"
_LOOK_BEYOND = 8  # how many older messages are searched for a long one that was never shown


@dataclass(slots=True)
class Entry:
    """A message, with the tool calls of its turn. It is rendered at most once in each format."""

    seq: int
    message: Message
    tool_uses: ToolUses = ()
    _rendered: dict[str, str] = field(default_factory=dict)
    # If it has attachments or a form's data, `message` has them written into its text, for models.
    _stored: Message | None = None
    has_unopened_documents: bool = False
    was_moved: bool = False  # from its place in the log, so `seq` is a neighbour's
    next: str = ""  # who got the floor after it

    @classmethod
    def of(cls, seq: int, message: Message) -> "Entry":
        entry = cls(seq, message)
        if message.attachments or (message.data and message.role is Role.HUMAN):
            entry._stored = message
            entry.open({})
            entry.has_unopened_documents = any(map(is_document, message.attachments))
        return entry

    @property
    def stored(self) -> Message:
        return self._stored or self.message

    def without_form(self) -> "Entry":
        """For what a person may read, who is not shown what others have filled in."""
        stored = self.stored
        is_form = stored.data and stored.role is Role.HUMAN
        return Entry.of(self.seq, replace(stored, data={})) if is_form else self

    def open(self, texts: Texts) -> None:
        stored = self.stored
        form = value_as_text(stored.data) if stored.role is Role.HUMAN else ""
        is_news = stored.data.keys() - {TEXT} and form != stored.text
        text = with_files(
            paragraphs([stored.text, form if is_news else ""]), stored.attachments, texts
        )
        self.message = replace(stored, text=text, tokens=0)
        self._rendered, self.has_unopened_documents = {}, False

    def counted(self) -> Message:
        """`message` with its tokens. A rewritten one is counted only once a window needs that."""
        message = self.message
        if self._stored and not message.tokens:
            size = tokens.count(message.text)
            if self.message is message:  # in a thread, it may have been opened meanwhile
                self.message = replace(message, tokens=size)
            return replace(message, tokens=size)
        return message

    def rendered(self, format: str = _OWN) -> str:
        """By default, as its own speaker is reminded of it."""
        if (text := self._rendered.get(format)) is None:
            text = _own(self.message) if format == _OWN else FORMATS[format](self.message)
            self._rendered[format] = text
        return text

    def tokens(self, format: str) -> int:
        message = self.counted()
        return message.tokens + _label_tokens(format, message.speaker, message.author, message.role)


class MemoryWindow(NamedTuple):
    """Oldest first. `cut` is whether something older was left out."""

    entries: list[Entry]
    tokens: int
    cut: bool
    # A message since the viewer last spoke that was shortened or left out for its own length.
    too_long: Message | None = None

    def just_heard_by(self, viewer: str) -> list[Entry]:
        """The last few messages, back to the viewer's own, or to the first of a person's."""
        heard: list[Entry] = []
        for entry in self.entries[: -JUST_HEARD - 1 : -1]:
            follows = heard and heard[0].message.role is Role.HUMAN
            if entry.message.speaker == viewer or (
                follows and entry.message.role is not Role.HUMAN
            ):
                break
            heard.insert(0, entry)
        return heard

    def text(self, format: str) -> str:
        parts = (entry.rendered(format) for entry in self.entries if entry.message.text)
        if format == "json":
            return f"[{', '.join(parts)}]"
        return ("\n" if format == "text" else "\n\n").join(parts)


def fill_window(
    newest_first: Iterable[Entry], viewer: str, memory: Memory, room: int | None = None
) -> MemoryWindow:
    """The newest messages that `viewer` hears, up to the first that does not fit.

    `room` is a further limit on tokens, from the model's context.
    """
    budget = min((it for it in (memory.token_limit, room) if it is not None), default=None)
    most, format = memory.message_limit, memory.format
    kept: list[Entry] = []
    used = 0
    for entry in (entries := iter(newest_first)):
        message = entry.message
        shows_tools = entry.tool_uses and message.speaker == viewer and format == "messages"
        if not (hears(viewer, message.speaker, message.audience) and (message.text or shows_tools)):
            continue
        size = entry.tokens(format)
        if len(kept) == most or (budget is not None and used + size > budget):
            too_long = None
            if budget and len(kept) != most and all(it.message.speaker != viewer for it in kept):
                too_long = _long_and_new([entry, *islice(entries, _LOOK_BEYOND)], viewer, budget)
            if not kept and budget is not None:
                kept.append(entry := _shortened(entry, budget - (size - entry.counted().tokens)))
                used = entry.tokens(format)
            return MemoryWindow(kept[::-1], used, True, too_long)
        tools = tool_use_tokens(entry.tool_uses) if shows_tools else 0
        # A large result does not push the conversation out: the calls go, and the words stay.
        if entry.tool_uses and (not tools or (budget is not None and used + size + tools > budget)):
            if not message.text:
                continue
            entry, tools = dataclasses.replace(entry, tool_uses=()), 0
        kept.append(entry)
        used += size + tools
    return MemoryWindow(kept[::-1], used, cut=False)


def _long_and_new(left_out: Iterable[Entry], viewer: str, budget: int) -> Message | None:
    new = takewhile(lambda it: it.speaker != viewer, (entry.counted() for entry in left_out))
    heard = (it for it in new if hears(viewer, it.speaker, it.audience))
    return next((it for it in heard if it.tokens > budget // 2), None)


def _shortened(entry: Entry, most: int) -> Entry:
    text = tokens.shortened(entry.message.text, most)
    message = replace(entry.message, text=text, raw="", data={}, tokens=tokens.count(text))
    return dataclasses.replace(entry, message=message, tool_uses=(), _rendered={})


def _own(message: Message) -> str:
    """A model that is shown its own turns as prose stops answering in JSON."""
    return inert_json(value_as_text(message.data)) if message.data else inert(message.text)


@lru_cache(maxsize=4096)
def _label_tokens(format: str, speaker: str, author: str, role: Role) -> int:
    """With the separator between messages."""
    return tokens.count(FORMATS[format](Message(speaker=speaker, author=author, role=role))) + 2
