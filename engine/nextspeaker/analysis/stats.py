"""Where conversations go, which hints fail, and who spends the tokens."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from nextspeaker.conversation.events import (
    ApprovalDecided,
    CallDropped,
    ChildEnded,
    Ended,
    Event,
    GraphChanged,
    Handoff,
    HandoffRejected,
    Interrupted,
    Joined,
    MemberFailed,
    MemberReplied,
    Message,
    Passed,
    ReplyRejected,
    Retrieved,
    SelectionFailed,
    Started,
    ToolCalled,
    Waiting,
)
from nextspeaker.conversation.fold import usage_added
from nextspeaker.conversation.values import NO_USAGE, DecidedBy, EndReason, Role, Usage
from nextspeaker.plan.names import END

REACH_END = (EndReason.TERMINATED, EndReason.COMPLETED)
# These count for the speaker that they name, who may be a member. The rest count for the floor.
_OWN_WORK = (
    CallDropped,
    ChildEnded,
    Interrupted,
    MemberFailed,
    MemberReplied,
    Passed,
    ReplyRejected,
    Retrieved,
    ToolCalled,
)


@dataclass(slots=True)
class SpeakerStats:
    turns: int = 0
    legal_hints: int = 0
    refused_hints: int = 0
    missing_hints: int = 0  # where one was needed, and a step had to choose
    rejected_replies: int = 0  # that did not fit its `output`
    interruptions: int = 0  # by a post or a takeover
    cancelled: int = 0  # times that its group joined without it
    failed: int = 0  # times that it could not reply to its group
    approved: int = 0  # tool calls that this seat let run
    denied: int = 0
    searches: int = 0  # of its collections and of earlier messages, once for each turn
    recalled: int = 0  # messages that those searches found
    passages: Counter[str] = field(default_factory=Counter)  # that it was shown, by collection
    cited: Counter[str] = field(default_factory=Counter)  # those of them that it cited
    usage: Usage = NO_USAGE  # of its own calls, and the others made while it had the floor
    selection_tokens: int = 0  # the part of that which went on choosing for it

    def add_work(self, event: Event, usage: Usage) -> None:
        self.usage += usage
        match body := event.body:
            case Handoff() | SelectionFailed():
                self.selection_tokens += usage.total_tokens
            case Retrieved():
                self.searches += 1
                self.recalled += len(body.recalled)
                self.passages.update(it.collection for it in body.passages)
            case ReplyRejected():
                self.rejected_replies += 1
            case Interrupted():
                self.interruptions += 1
            case MemberFailed():
                self.failed += 1


@dataclass
class Stats:
    """Feed it whole conversations, one after another."""

    conversations: int = 0
    endings: Counter[str] = field(default_factory=Counter)
    edges: Counter[tuple[str, str]] = field(default_factory=Counter)
    refusals: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    speakers: defaultdict[str, SpeakerStats] = field(
        default_factory=lambda: defaultdict(SpeakerStats)
    )
    floor: str = ""
    count_copies: bool = False  # those of a fork, which its origin has too
    _copied: int = 0
    _spent: Usage = NO_USAGE  # by the conversation that is being fed
    _unjudged: bool = False  # the turn could hold a hint, and nothing has said whether it did

    def add(self, event: Event) -> None:
        body = event.body
        usage = usage_added(body, self._spent)
        self._spent = NO_USAGE if isinstance(body, Started) else self._spent + usage
        if isinstance(body, Started):
            self.conversations += 1
            self.floor, self._unjudged = body.speaker, False
            self._copied = 0 if self.count_copies else body.forked_after_seq
        elif isinstance(body, GraphChanged):
            self.floor = body.speaker
        elif not self.is_copy(event):
            self._count(event, usage)
        if isinstance(body, Handoff):
            self.floor = body.next

    def is_copy(self, event: Event) -> bool:
        """Whether it is left out, as one that the conversation being fed has from its origin."""
        return event.seq <= self._copied

    def carry_on_from(self, other: "Stats") -> None:
        """The rest of the conversation that `other` was being fed comes here."""
        self.floor, self._copied, self._spent = other.floor, other._copied, other._spent
        self._unjudged = other._unjudged

    def _count(self, event: Event, usage: Usage) -> None:
        body, name = event.body, self.floor
        if isinstance(body, _OWN_WORK) or (isinstance(body, Message) and body.turn):
            name = body.speaker
        speaker = self.speakers[name]
        speaker.add_work(event, usage)
        match body:
            case Message() if body.turn and not body.interrupted:
                speaker.turns += 1
                self._unjudged = body.role is Role.AI and not body.group
                speaker.cited.update(it.collection for it in body.sources)
            case Passed() | Joined():
                speaker.turns += 1
                self._unjudged = False
                for member in getattr(body, "cancelled", ()):
                    self.speakers[member].cancelled += 1
            case HandoffRejected():
                self.refusals[body.speaker, body.wanted, body.reason] += 1
                speaker.refused_hints += self._judge()
            case ApprovalDecided():
                self.speakers[body.speaker].approved += body.approved
                self.speakers[body.speaker].denied += not body.approved
            case Waiting():
                speaker.missing_hints += self._judge()
            case Handoff():
                self.edges[body.speaker, body.next] += 1
                judged = self._judge()
                speaker.legal_hints += judged and body.decided_by is DecidedBy.HINT
                speaker.missing_hints += judged and body.decided_by not in (
                    DecidedBy.HINT,
                    DecidedBy.ONLY,
                )
            case Ended():
                self.endings[body.reason] += 1
                if body.reason in REACH_END:
                    self.edges[self.floor, END] += 1
                judged = self._judge()
                speaker.legal_hints += judged and body.reason is EndReason.TERMINATED
                speaker.missing_hints += judged and body.reason is EndReason.NO_HANDOFF

    def _judge(self) -> bool:
        """True once for each turn."""
        unjudged, self._unjudged = self._unjudged, False
        return unjudged
