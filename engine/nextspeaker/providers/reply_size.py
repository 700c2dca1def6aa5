"""Holding a streamed reply to its size limit, against which reasoning does not count."""

from collections.abc import Sequence

from nextspeaker.base.text import byte_size
from nextspeaker.replies.reasoning import ReasoningFilter

# Reasoning has a limit of its own, so that it ends: this, or the reply's if that is larger.
_LEAST_REASONING_BYTES = 2**20


class ReplySize:
    def __init__(self, max_bytes: int, *, starts_in_reasoning: bool) -> None:
        self._max_answer = max_bytes
        self.max_total = max_bytes + max(max_bytes, _LEAST_REASONING_BYTES)
        self._starts_in_reasoning = starts_in_reasoning
        self._total = self._calls = self._answer = 0
        self._filter: ReasoningFilter | None = None
        self.is_exceeded = False

    def add_reasoning(self, size: int) -> None:
        self._total += size
        self.is_exceeded |= self._total > self.max_total

    def add_call(self, size: int) -> None:
        self._calls += size
        self.add_reasoning(size)
        self.is_exceeded |= self._calls > self._max_answer

    def has_room_for(self, size: int) -> bool:
        """Until it has not, nothing needs to tell reasoning from the answer."""
        return self._total + size <= self._max_answer

    def what_fits(self, text: str, earlier: Sequence[str]) -> str:
        """As much as fits of the text that follows `earlier`."""
        if self.is_exceeded:
            return ""
        size = byte_size(text)
        self._total += size
        if self._total <= self._max_answer:
            return text
        if self._filter:
            self._count_answer(self._filter, text)
        else:
            # Few replies get this far, so only now is it worth telling reasoning from the answer.
            self._filter, self._answer = ReasoningFilter(self._starts_in_reasoning), 0
            self._count_answer(self._filter, "".join([*earlier, text]))
        excess = max(self._answer + self._calls - self._max_answer, self._total - self.max_total)
        if excess <= 0:
            return text
        self.is_exceeded = True
        return text.encode()[: max(size - excess, 0)].decode(errors="ignore")

    def _count_answer(self, reasoning: ReasoningFilter, text: str) -> None:
        answer, voids_earlier = reasoning.feed(text, last=False)
        self._answer = byte_size(answer) + (0 if voids_earlier else self._answer)
