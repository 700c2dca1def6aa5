"""A conversation's events in the order in which a transcript shows them, each reply and post once.

The log has things as they happened: members side by side, a post in the middle of a reply, and a
member's reply or a queued post twice. Messages come out as `conversation.order` has them, except
that what is live is not held back longer than it takes to finish the reply that is on the screen.
"""

from msgspec.structs import replace

from nextspeaker.analysis.member_order import MemberOrder
from nextspeaker.conversation.events import (
    ChildContinued,
    ChildStarted,
    Ended,
    Event,
    Handoff,
    Interrupted,
    MembersAsked,
    Message,
    Passed,
    Paused,
    Waiting,
)
from nextspeaker.conversation.lineage import GraphChange, in_present_names
from nextspeaker.conversation.order import was_unheard

# Whoever speaks after one of these has heard every post so far.
_FRESH_STARTS = Handoff | Ended | MembersAsked | ChildStarted | ChildContinued
_ENDS_PREVIEW = _FRESH_STARTS | Interrupted | Passed | Paused | Waiting


class TranscriptOrder:
    """Feed it one conversation's events, and call `release` whenever they stop coming."""

    def __init__(self) -> None:
        self._group: MemberOrder | None = None
        self._held: list[Event] = []  # a post or a takeover, and what has followed it
        self._is_previewing = False
        self._interrupted: Event | None = None
        self._queued: list[Event] = []
        self._queued_and_shown: set[int] = set()

    @property
    def is_in_group(self) -> bool:
        return self._group is not None

    def add(self, event: Event, *, is_live: bool = False) -> list[Event]:
        """The events whose place is now certain. `is_live` if someone is watching it happen."""
        is_live = is_live or bool(event.delta)
        return [placed for it in self._once(event) for placed in self._place(it, is_live)]

    def release(self) -> list[Event]:
        """All that is held back, and then the posts that are still queued."""
        events = [*filter(None, [self._interrupted]), *self._take_held()]
        self._interrupted, self._is_previewing = None, False
        events += self._group.release() if self._group else []
        events += [it for it in self._queued if it.seq not in self._queued_and_shown]
        self._queued_and_shown = {it.seq for it in self._queued}
        return events

    def _once(self, event: Event) -> list[Event]:
        """Leaves out an event that a later message will repeat."""
        if event.delta:
            return [event]
        stopped, self._interrupted, message = self._interrupted, None, event.message
        events = [stopped] if stopped and not (message and message.interrupted) else []
        if changed := event.graph_changed:
            change = GraphChange.of(event.seq, changed)
            self._queued = [in_present_names(it, [change]) for it in self._queued]
        if event.interrupted and not self._group:
            self._interrupted = event
        elif event.post_queued:
            self._queued.append(event)
        elif message and message.queued_posts:
            events += self._dequeued(event, message)
        else:
            events.append(event)
        return events

    def _dequeued(self, event: Event, message: Message) -> list[Event]:
        """A message whose words were shown while they were queued comes with none."""
        own = [it for it in self._queued if getattr(it.body, "speaker", "") == message.speaker]
        posts = own[: message.queued_posts]
        self._queued = [it for it in self._queued if it not in posts]
        unshown = [it for it in posts if it.seq not in self._queued_and_shown]
        if len(unshown) == len(posts):
            return [event]
        return [*unshown, replace(event, body=replace(message, text="", attachments=()))]

    def _place(self, event: Event, is_live: bool) -> list[Event]:
        if group := self._group:
            if not (event.joined or event.ended):
                return group.add(event, is_live=is_live)
            self._group = None
            return group.close(event)
        if asked := event.members_asked:
            self._group = MemberOrder(asked.members)
        if (reply := event.message) and reply.turn:
            return self._around(event, reply)
        if self._is_previewing:
            return self._beside_preview(event)
        self._is_previewing = bool(event.delta)
        cuts_short = event.interrupted and self._held and self._held[-1].taken_over
        self._held.insert(len(self._held) - bool(cuts_short), event)
        is_due = is_live or isinstance(event.body, _FRESH_STARTS) or not _cuts_in(self._held[0])
        return self._take_held() if is_due else []

    def _around(self, event: Event, reply: Message) -> list[Event]:
        was_previewing, self._is_previewing = self._is_previewing, False
        before: list[Event] = []
        after: list[Event] = []
        for it in self._take_held():
            (after if was_previewing or _follows(it, reply) else before).append(it)
        return [*before, event, *after]

    def _beside_preview(self, event: Event) -> list[Event]:
        if _cuts_in(event) or event.resumed:
            self._held.append(event)
            return []
        if not isinstance(event.body, _ENDS_PREVIEW):
            return [event]
        self._is_previewing = False
        held = self._take_held()
        return [event, *held] if event.interrupted or event.paused else [*held, event]

    def _take_held(self) -> list[Event]:
        held, self._held = self._held, []
        return held


def _cuts_in(event: Event) -> bool:
    is_post = event.message and not event.message.turn
    return bool(is_post or event.taken_over or event.handed_back)


def _follows(event: Event, reply: Message) -> bool:
    """A takeover is stored before the words that it cut short."""
    if event.message:
        return was_unheard(event.seq, event.message, reply)
    return bool(event.taken_over) and reply.interrupted
