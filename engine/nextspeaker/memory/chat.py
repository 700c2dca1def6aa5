"""The one shape of prompt that all chat templates accept.

A system message, then user and assistant in turn, starting with the user, ending with the user or
a tool's result, and nothing empty.
"""

from collections.abc import Iterable

from nextspeaker.memory.envelope import enveloped
from nextspeaker.memory.tool_uses import ChatMessage, tool_use_messages
from nextspeaker.memory.window import Entry


class Chat:
    def __init__(self, cue: str) -> None:
        """`cue` is what the user says where it must say something."""
        self._cue = cue
        self._turns: list[tuple[str, list[str]] | ChatMessage] = []

    @property
    def messages(self) -> list[ChatMessage]:
        return [
            {"role": turn[0], "content": paragraphs(turn[1])} if isinstance(turn, tuple) else turn
            for turn in self._turns
        ]

    def say(self, role: str, text: str) -> None:
        if not text:
            return
        if role == "assistant" and not self._turns:
            self.say("user", self._cue)
        if parts := self._last_by(role):
            parts.append(text)
        else:
            self._turns.append((role, [text]))

    def quote(self, label: str, text: str) -> None:
        self.say("user", text and enveloped(label, text))

    def recount(self, viewer: str, entries: Iterable[Entry], origin: str) -> None:
        """Only the viewer's own turns are the assistant's."""
        for entry in entries:
            if entry.message.speaker != viewer:
                self.say("user", entry.rendered("messages"))
            elif entry.tool_uses:
                self.use_tools(tool_use_messages(entry.tool_uses, origin, with_text=False))
                self.say("assistant", entry.rendered() or "(done)")
            else:
                self.say("assistant", entry.rendered())

    def use_tools(self, messages: Iterable[ChatMessage]) -> None:
        if not self._last_by("user"):
            self.say("user", self._cue)
        self._turns += messages

    def _last_by(self, role: str) -> list[str] | None:
        last = self._turns[-1] if self._turns else None
        return last[1] if isinstance(last, tuple) and last[0] == role else None


def paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))
