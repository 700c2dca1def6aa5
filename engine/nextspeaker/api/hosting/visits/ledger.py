"""What a visitor has had stored, known by the ids of their requests.

A post's id has three parts: whose it is, its name, and a digest of its fingerprint. The name comes
from its `message_id`, or is a number. So "yes", "no", "yes" is three posts, while two copies of one
request that arrive together get the same id.
"""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple, Self

from nextspeaker.api.hosting.visits.values import Receipt, Utterance
from nextspeaker.api.hosting.visits.visitor import Visitor

_NO_LIMIT = 2**31 - 1


class _Entry(NamedTuple):
    seq: int  # notes in a child add nothing to its parent's log, so they may share one
    name: str
    content: str


@dataclass(frozen=True, slots=True)
class Ledger:
    visitor: Visitor
    entries: tuple[_Entry, ...] = ()  # the oldest first

    @classmethod
    async def of(cls, visitor: Visitor) -> Self:
        engine = visitor.engine
        address = engine._address(visitor.place.conversation_id)
        prefix = engine._request(own_id(visitor), "post").key
        stored = await engine._runtime.store.last_requests(address, prefix, _NO_LIMIT)
        return cls(visitor, tuple(sorted(_Entry(it.seq, *it.key.split()[-2:]) for it in stored)))

    def request_id(self, utterance: Utterance) -> str:
        number = f"{len(self.entries):09}"
        name = _digest(utterance.message_id) if utterance.message_id else number
        return f"{own_id(self.visitor)} {name} {_digest(utterance.fingerprint)}"

    @property
    def last_seq(self) -> int:
        return self.entries[-1].seq if self.entries else 0

    def repeat_of(self, utterance: Utterance) -> Receipt | None:
        """Its receipt, if it is stored already."""
        name, content = _digest(utterance.message_id), _digest(utterance.fingerprint)
        previous_seq = 0
        for it in self.entries:
            is_last_again = it is self.entries[-1] and it.content == content
            if it.name == name if utterance.message_id else is_last_again:
                return Receipt(it.seq, is_repeat=True, previous_seq=previous_seq)
            previous_seq = it.seq
        return None

    def ends_with(self, fingerprint: str) -> bool:
        return _digest(fingerprint) in (
            it.content for it in self.entries if it.seq == self.last_seq
        )

    def seqs_of(self, message_ids: list[str]) -> dict[str, int]:
        """For each of these that is stored."""
        seqs = {it.name: it.seq for it in self.entries}
        return {it: seq for it in message_ids if (seq := seqs.get(_digest(it)))}


def own_id(visitor: Visitor, *parts: str) -> str:
    """One visitor's request is never taken for a repeat of another's. It outlasts a renaming."""
    seat, added_at = visitor.seat, 0
    for change in reversed(visitor.place.graph_changes):
        if (earlier := change.name_before(seat)) is None:
            added_at = change.seq
            break
        seat = earlier
    return _digest(seat, added_at, visitor.author, *parts)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
