"""The messages that a client should have, from those that it has and the seat's transcript."""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import msgspec
from ag_ui.core import AssistantMessage, Message, RunAgentInput, UserMessage

from nextspeaker.api.hosting.visits import Said, is_said_id

_DETAILS = ("author", "data", "attachments", "sources", "truncated")
_SEQ_OF_A_TASK = 1  # which never becomes a message


class OwnMessages:
    """The client's own messages have ids of its choosing, so they are known by their `seq`."""

    def __init__(self, run: RunAgentInput, stored: Mapping[str, int]) -> None:
        self.stored = stored
        self._unclaimed = {stored[it.id]: it for it in run.messages if it.id in stored}
        self._unclaimed.pop(_SEQ_OF_A_TASK, None)

    def claim(self, said: Said) -> list[str]:
        """The ids under which the client has this one. Ask in the order of the log."""
        if not said.is_own:
            return []
        if said.seq in self._unclaimed:
            return [self._unclaimed.pop(said.seq).id]
        # A post that is queued, or goes to a child, is heard later than it was stored.
        earlier = sorted(
            seq for seq, it in self._unclaimed.items() if seq < said.seq and it.content
        )
        return [self._unclaimed.pop(seq).id for seq in earlier[: said.message.queued_posts or 1]]


def is_shown(said: Said) -> bool:
    return not (said.is_history or said.message.interrupted)


def as_message(said: Said) -> AssistantMessage | UserMessage:
    kind, message = UserMessage if said.is_own else AssistantMessage, said.message
    details: dict[str, Any] = {it: value for it in _DETAILS if (value := getattr(message, it))}
    metadata = {"nextspeaker": msgspec.to_builtins(details)} if details else None
    return kind(id=said.id, name=message.speaker, content=message.text, metadata=metadata)


def caught_up(run: RunAgentInput, own: OwnMessages, transcript: Sequence[Said]) -> list[Message]:
    """Drafts that a cut stream left are taken out, and what is lacking goes where it was said."""
    log = [it for it in transcript if is_shown(it)]
    texts = {it.id: it.message.text for it in log}
    kept = [
        it
        for it in run.messages
        if not is_said_id(run.thread_id, it.id) or texts.get(it.id) == (it.content or "")
    ]
    kept_ids = {it.id for it in kept}
    places, lacking = dict[str, int](), deque[tuple[int, Said]]()
    # A client may leave out its oldest messages, and is not given those again.
    oldest = next((n for n, it in enumerate(log) if it.id in kept_ids), 0)
    for n, said in enumerate(log):
        if ids := [said.id] if said.id in kept_ids else own.claim(said):
            places |= dict.fromkeys(ids, n)
        elif n >= oldest:
            lacking.append((n, said))
    # Of several messages that were sent as one, only the last is stored under its id.
    for following, message in pairwise(reversed(kept)):
        if message.role == following.role == "user" and message.id not in own.stored:
            places.setdefault(message.id, places.get(following.id, 0))

    merged = list[Message]()
    for message in kept:
        while lacking and lacking[0][0] < places.get(message.id, 0):
            merged.append(as_message(lacking.popleft()[1]))
        merged.append(message)
    return merged + [as_message(said) for _, said in lacking]
