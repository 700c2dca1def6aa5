"""What a run of a conversation's events holds for its speakers."""

from collections import defaultdict
from dataclasses import dataclass, field

from nextspeaker.conversation.events import (
    Event,
    GraphChanged,
    Handoff,
    Interrupted,
    Message,
    ReplyRejected,
    Retrieved,
    ToolCalled,
    ToolReturned,
)
from nextspeaker.conversation.order import was_unheard
from nextspeaker.memory.window import Entry


@dataclass(slots=True)
class Unfinished:
    """What one speaker has done in a turn that has no message yet."""

    tool_uses: list[ToolCalled | ToolReturned] = field(default_factory=list)
    rejected: ReplyRejected | None = None  # its last reply, if that could not be used
    retrieved: Retrieved | None = None
    # The calls from before it was last interrupted. One of them may still be running.
    interrupted_uses: list[ToolCalled | ToolReturned] = field(default_factory=list)
    # Such calls that led to no message, as a member's do not. It must still be reminded of them.
    unspoken: list[Entry] = field(default_factory=list)


class Stretch:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.unfinished: defaultdict[str, Unfinished] = defaultdict(Unfinished)

    def add(self, event: Event) -> None:
        match body := event.body:
            case Message():
                self._add_message(Entry.of(event.seq, body))
            case Handoff():
                self.unfinished.clear()
                self.add_handoff(body)
            case GraphChanged():  # the new version has its own collections and its own `output`
                for turn in self.unfinished.values():
                    turn.rejected = turn.retrieved = None
            case ToolCalled() | ToolReturned():
                turn = self.unfinished[body.speaker]
                is_late = isinstance(body, ToolReturned) and not turn.tool_uses
                (turn.interrupted_uses if is_late else turn.tool_uses).append(body)
                turn.rejected = None
            case ReplyRejected():
                self.unfinished[body.speaker].rejected = body
            case Retrieved():
                self.unfinished[body.speaker].retrieved = body
            case Interrupted():
                turn = self.unfinished[body.speaker]
                if uses := turn.tool_uses:
                    silence = Message(speaker=body.speaker, turn=body.turn, interrupted=True)
                    turn.unspoken.append(Entry(event.seq, silence, uses))
                restart = Unfinished(interrupted_uses=uses, unspoken=turn.unspoken)
                self.unfinished[body.speaker] = restart

    def add_handoff(self, handoff: Handoff) -> None:
        """Posts out of turn may lie after the message that it follows."""
        turns = (entry for entry in reversed(self.entries) if entry.stored.turn)
        if (last := next(turns, None)) and last.stored.speaker == handoff.speaker and not last.next:
            last.next = handoff.next

    def _add_message(self, entry: Entry) -> None:
        message, entries = entry.stored, self.entries
        if message.turn and (turn := self.unfinished.get(message.speaker)):
            entry.tool_uses = turn.interrupted_uses if message.interrupted else turn.tool_uses or ()
            turn.unspoken.clear()
        place = len(entries)
        entries.append(entry)
        # Entries are found by `seq`, so those that change places exchange their numbers too.
        while place and was_unheard((post := entries[place - 1]).seq, post.stored, message):
            entries[place - 1 : place + 1] = entry, post
            entry.seq, post.seq = post.seq, entry.seq
            post.was_moved = entry.was_moved = True
            place -= 1
