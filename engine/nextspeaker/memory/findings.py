"""How a prompt shows what was found for a turn: numbered passages, and recalled messages."""

from itertools import accumulate
from typing import NamedTuple

from nextspeaker.base import tokens
from nextspeaker.conversation.passages import Passage
from nextspeaker.conversation.views import MessageHit
from nextspeaker.memory.envelope import as_chat, enveloped
from nextspeaker.memory.parts import paragraphs
from nextspeaker.memory.window import MemoryWindow


class Findings(NamedTuple):
    """Both are best first."""

    passages: tuple[Passage, ...] = ()
    recalled: tuple[MessageHit, ...] = ()

    @property
    def oldest_first(self) -> list[MessageHit]:
        return sorted(self.recalled, key=lambda hit: (hit.time, hit.seq))

    def within(self, most_tokens: int) -> "Findings":
        """The best that fit. Recalled messages are sure of a third of the room."""
        sizes = [tokens.count(_passage(1, it)) for it in self.passages]
        room = max(most_tokens // 3, most_tokens - sum(sizes))
        totals = accumulate(tokens.count(_recalled(it)) for it in self.recalled)
        recalled = [total for total in totals if total <= room]
        room = most_tokens - max(recalled, default=0)
        passages = sum(total <= room for total in accumulate(sizes))
        return Findings(self.passages[:passages], self.recalled[: len(recalled)])

    def text(self, conversation_id: str, window: MemoryWindow) -> str:
        """Without any recalled message that the window turned out to have room for."""
        if not (self.passages or self.recalled):
            return ""
        shown = {(conversation_id, entry.seq) for entry in window.entries}
        recalled = (it for it in self.oldest_first if (it.conversation_id, it.seq) not in shown)
        passages = (_passage(*numbered) for numbered in enumerate(self.passages, 1))
        return paragraphs([*passages, *map(_recalled, recalled)])


NO_FINDINGS = Findings()


def _passage(number: int, passage: Passage) -> str:
    """A title is the document's own words too, so it is inside the envelope."""
    place = ", ".join(filter(None, (passage.title, passage.location)))
    return enveloped(f"Passage [{number}]", f"{place}\n{passage.text}")


def _recalled(hit: MessageHit) -> str:
    return f"Earlier, on {hit.time:%Y-%m-%d}, {as_chat(hit.message)}"
