"""The one shape of prompt that all chat templates accept.

A system message, then user and assistant in turn, starting with the user, ending with the user or
a tool's result, and nothing empty.
"""

from collections.abc import Iterable

from nextspeaker.conversation.values import Attachment
from nextspeaker.memory.envelope import enveloped, inert
from nextspeaker.memory.files import images_in
from nextspeaker.memory.hand_off import with_hint
from nextspeaker.memory.parts import PromptMessage, PromptRole, Text
from nextspeaker.memory.tool_uses import tool_use_messages
from nextspeaker.memory.window import Entry


class Chat:
    def __init__(self, viewer: str, *, shows_hints: bool = False) -> None:
        self._viewer = viewer
        self._shows_hints = shows_hints
        # For wherever the shape needs a message from the user, and there is none.
        self._filler = f"It is your turn, {inert(viewer)}."
        self.messages: list[PromptMessage] = []

    def say(self, role: PromptRole, text: str) -> None:
        if not text:
            return
        if role == "assistant" and not self.messages:
            self.say("user", self._filler)
        if self.messages and self.messages[-1].role == role:
            self.messages[-1].parts.append(Text(text))
        else:
            self.messages.append(PromptMessage(role, [Text(text)]))

    def ask(self, cue: str) -> None:
        self.say("user", cue)
        self._end_with_user()

    def quote(self, label: str, text: str) -> None:
        self.say("user", text and enveloped(label, text))

    def show(self, files: Iterable[Attachment]) -> None:
        """After the words of the user's that name them."""
        self.messages[-1].parts.extend(images_in(files))

    def recount(self, entries: Iterable[Entry], origin: str) -> None:
        """Only the viewer's own turns are the assistant's."""
        for entry in entries:
            if entry.message.speaker != self._viewer:
                self.say("user", entry.rendered("messages"))
                if entry.message.attachments:
                    self.show(entry.message.attachments)
            elif entry.tool_uses:
                self.use_tools(tool_use_messages(entry.tool_uses, origin, with_text=False))
                silence = "(interrupted)" if entry.message.interrupted else "(done)"
                self.say("assistant", self._own(entry) or silence)
            else:
                self.say("assistant", self._own(entry))

    def use_tools(self, messages: Iterable[PromptMessage]) -> None:
        self._end_with_user()
        self.messages += messages

    def _end_with_user(self) -> None:
        if not self.messages or self.messages[-1].role != "user":
            self.say("user", self._filler)

    def _own(self, entry: Entry) -> str:
        text = entry.rendered()
        return with_hint(text, entry.next) if self._shows_hints and text and entry.next else text
