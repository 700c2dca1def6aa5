"""A conversation's state, and the one function that changes it."""

from collections.abc import Sequence
from datetime import datetime
from enum import auto
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from nextspeaker.conversation.bindings_record import BindingsRecord
from nextspeaker.conversation.child_ids import is_within_group
from nextspeaker.conversation.events import (
    NO_USAGE,
    ApprovalDecided,
    ChildEnded,
    ChildStarted,
    Delta,
    Ended,
    EndReason,
    Event,
    HandedBack,
    Handoff,
    Interrupted,
    Joined,
    MembersAsked,
    Message,
    OpenEnum,
    Passed,
    Paused,
    PauseReason,
    PostQueued,
    Resumed,
    Role,
    Started,
    Stored,
    Summarized,
    TakenOver,
    Usage,
    Waiting,
)
from nextspeaker.conversation.moves import next_phase
from nextspeaker.conversation.phases import (
    Awaiting,
    AwaitingApproval,
    AwaitingHandoff,
    AwaitingPost,
    ChildRunning,
    ChildWaiting,
    Choosing,
    Gathering,
    Joining,
    Over,
    Phase,
    RunningTools,
    Unstarted,
    Working,
)
from nextspeaker.plan.plan import Plan

DEFAULT_TENANT = "default"


class Status(OpenEnum):
    RUNNING = auto()
    WAITING = auto()
    PAUSED = auto()
    ENDED = auto()


class Address(NamedTuple):
    tenant: str
    id: str


class Attempt(NamedTuple):
    """One go at a turn. An interruption starts the next."""

    speaker: str
    turn: int
    restarts: int


class State(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The fold of a log. It holds no history, so storing it with every turn has a flat cost.

    It is stored as a snapshot. Any change to it needs a new `stores.snapshots.SNAPSHOT_VERSION`.
    """

    tenant: str
    id: str
    create_time: datetime
    update_time: datetime
    last_seq: int = 0

    graph: str = ""
    graph_version: str = ""
    seed: int = 0
    variables: dict[str, Any] = {}
    opener: str = ""  # the speaker whose first turn was fixed text
    parent_id: str = ""
    expire_time: datetime | None = None
    labels: dict[str, str] = {}

    phase: Phase = Unstarted()
    # The seq of the last event that made a move. Work that began at another step is out of date.
    step_id: int = 0
    speaker: str = ""
    asked_by: str = ""  # the last other speaker to hand off to this one
    turns: int = 0
    unattended_turns: int = 0
    visits: dict[str, int] = {}
    taken: dict[str, dict[str, int]] = {}  # handoffs, by source and then by target
    usage: Usage = NO_USAGE

    heard_private: frozenset[str] = frozenset()  # the speakers who have heard a private message
    summaries: dict[str, int] = {}  # by viewer: the seq of the latest

    asked_at: int = 0  # the seq at which a group or a child began this turn, and stopped hearing
    variables_when_asked: dict[str, Any] = {}  # which a group's members start from

    authors: tuple[str, ...] = ()  # who has taken a turn, if it is a child within a group
    last_note: int = 0  # the seq of the latest post out of turn
    queued: tuple[Message, ...] = ()
    interruptions: dict[str, int] = {}  # in this turn, by speaker
    taken_over: dict[str, str] = {}  # by speaker: the author who speaks for it

    paused: Paused | None = None
    pause_after_turn: int = 0
    outages: int = 0  # pauses for a provider's outage since the last turn

    # These two do not come from the log.
    bindings: BindingsRecord | None = None  # None if the graph names no code of its own
    traceparent: str = ""  # the span of whoever set it running, for the replica that does the work

    @property
    def address(self) -> Address:
        return Address(self.tenant, self.id)

    @property
    def status(self) -> Status:
        if isinstance(self.phase, Over):
            return Status.ENDED
        if self.paused:
            return Status.PAUSED
        return Status.RUNNING if self.is_busy else Status.WAITING

    @property
    def is_busy(self) -> bool:
        """Whether it goes on with no client acting, unless it is paused."""
        if isinstance(self.phase, Gathering):
            return self.phase.is_busy
        return not isinstance(self.phase, Awaiting)

    @property
    def runnable(self) -> bool:
        """Whether an engine has work to do on it. While a child runs, the work is the child's."""
        if isinstance(self.phase, Gathering):
            return not self.paused and any(it.has_work for it in self.phase.members.values())
        return isinstance(self.phase, Working) and not self.paused

    @property
    def gathering(self) -> Gathering | None:
        return self.phase if isinstance(self.phase, Gathering) else None

    @property
    def voices(self) -> list["State"]:
        """A state for each speaker who may speak now: this one, or one for each member."""
        if isinstance(self.phase, Gathering):
            return [self.voice(name) for name in self.phase.members]
        return [self]

    def voice(self, speaker: str) -> "State":
        """The conversation as it is for one member, were it alone. For anyone else, as it is."""
        if not (isinstance(self.phase, Gathering) and (member := self.phase.members.get(speaker))):
            return self
        return replace(
            self,
            speaker=speaker,
            phase=member.phase,
            step_id=self.asked_at + member.moves,
            variables=self.variables_when_asked | member.variables,
            paused=member.failure,
        )

    @property
    def heard_through(self) -> int:
        """The last event that a step which starts now is told of."""
        return self.asked_at or self.last_seq

    def unheard_from(self, heard_through: int) -> int:
        """For a reply by a speaker who was told of no later event: 0, unless it missed a post."""
        return heard_through + 1 if self.last_note > heard_through else 0

    def is_spoken_for(self, plan: Plan, speaker: str) -> bool:
        """Whether a person posts in this model's place. A graph's models are its child's."""
        return speaker in self.taken_over and plan.speakers[speaker].kind == "llm"

    def still_needs(self, basis: "State") -> bool:
        """Whether the work that a voice began at `basis` is still wanted."""
        if self.gathering and self.gathering.missing <= 0:
            return False  # it is paused, and joins once it is resumed
        voice = self.voice(basis.speaker)
        if voice.step_id == basis.step_id:
            return True
        return (  # an interruption leaves a running tool to finish
            isinstance(basis.phase, RunningTools)
            and voice.phase == replace(basis.phase, interrupted=True)
            and voice.attempt == (basis.speaker, basis.turns + 1, basis.attempt.restarts + 1)
        )

    @property
    def attempt(self) -> Attempt:
        return Attempt(self.speaker, self.turns + 1, self.interruptions.get(self.speaker, 0))

    @property
    def waiting(self) -> Waiting | None:
        if isinstance(self.phase, Gathering):
            waits = any(isinstance(it.phase, Awaiting) for it in self.phase.members.values())
            return self.phase.announced if waits else None
        return self.phase.waiting if isinstance(self.phase, Awaiting) else None

    @property
    def awaited_seats(self) -> list[str]:
        """Those that are awaited here, and not in a child."""
        phases = (voice.phase for voice in self.voices)
        asked = (it for it in phases if isinstance(it, AwaitingPost | AwaitingApproval))
        return list(dict.fromkeys(it.waiting.speaker for it in asked))

    @property
    def choosing(self) -> Choosing | None:
        """The turn that has been taken, while who speaks next is undecided."""
        phase = self.phase.choosing if isinstance(self.phase, AwaitingHandoff) else self.phase
        return phase if isinstance(phase, Choosing) else None

    @property
    def live_child_id(self) -> str:
        return self.phase.child_id if isinstance(self.phase, ChildRunning | ChildWaiting) else ""

    @property
    def live_children(self) -> dict[str, str]:
        """By id: the speaker that each is."""
        return {it.live_child_id: it.speaker for it in self.voices if it.live_child_id}

    @property
    def end_reason(self) -> EndReason | None:
        return self.phase.reason if isinstance(self.phase, Over) else None

    @property
    def turns_before_pause(self) -> int:
        """How many of the turns that a client resumed it for are left. 0: there is no limit."""
        return max(self.pause_after_turn - self.turns, 0)


def blank_state(address: Address, now: datetime, bindings: BindingsRecord | None = None) -> State:
    return State(
        tenant=address.tenant, id=address.id, create_time=now, update_time=now, bindings=bindings
    )


def apply(state: State, event: Event) -> State:
    if isinstance(body := event.body, Delta):
        raise TypeError("a delta is not part of the log")
    changes = _changes(state, body)
    if (phase := next_phase(state.phase, body)) is not None:
        changes["phase"], changes["step_id"] = phase, event.seq
    # Any event may spend tokens or set variables. An ending's usage is the total.
    if (usage := getattr(body, "usage", NO_USAGE)) != NO_USAGE:
        changes["usage"] = usage if isinstance(body, Ended) else state.usage + usage
    if variables := getattr(body, "variables", None):
        changes["variables"] = state.variables | variables
    return replace(state, last_seq=event.seq, update_time=event.time, **changes)


def usage_added(body: Stored | Delta, before: Usage) -> Usage:
    """An ending holds the total, which is more than `before` if it dropped a call."""
    if not isinstance(body, Ended):
        return getattr(body, "usage", NO_USAGE)
    if (total := body.usage).model_calls == before.model_calls:
        return NO_USAGE
    counts = ("input_tokens", "output_tokens", "cached_tokens", "model_calls", "cost")
    return replace(total, **{it: getattr(total, it) - getattr(before, it) for it in counts})


def _changes(state: State, body: Stored) -> dict[str, Any]:
    """What an event changes, other than the phase."""
    match body:
        case Message():
            return _spoken(state, body)
        case Handoff():
            return _handed_off(state, body)
        case Passed():
            return _answered(state, body)
        case Started():
            return {
                "graph": body.graph,
                "graph_version": body.graph_version,
                "seed": body.seed,
                "speaker": body.speaker,
                "opener": body.speaker if body.has_opening else "",
                "parent_id": body.parent_id,
                "expire_time": body.expire_time,
                "labels": body.labels,
            }
        case ChildEnded():
            return _with_authors(state, body.authors) | (
                {"unattended_turns": 0} if body.attended else {}
            )
        case ApprovalDecided():
            return {} if body.timed_out else {"unattended_turns": 0}
        case Summarized():
            return {"summaries": {**state.summaries, body.viewer: state.last_seq + 1}}
        case Paused():
            outages = state.outages + (body.reason is PauseReason.PROVIDER_UNAVAILABLE)
            return {"paused": body, "outages": outages}
        case Resumed():
            return {"paused": None, "pause_after_turn": body.turns and state.turns + body.turns}
        case Ended():
            return {"paused": None}
    return _changes_by_several(state, body)


def _changes_by_several(state: State, body: Stored) -> dict[str, Any]:
    """The same, for groups, children and people who cut in."""
    match body:
        case MembersAsked() if not state.gathering:
            return {"asked_at": state.last_seq + 1, "variables_when_asked": state.variables}
        case ChildStarted() if not state.gathering:
            return {"asked_at": state.last_seq + 1}
        case Joined():
            replies = state.phase.replies if isinstance(state.phase, Joining) else ()
            changes = _turn_taken(state, body.speaker, body.turn)
            if any(it.role is Role.HUMAN for it in replies):
                changes["unattended_turns"] = 0
            return changes | {"variables_when_asked": {}}
        case PostQueued():
            return {"queued": (*state.queued, body.message)}
        case Interrupted():
            return {"interruptions": one_more(state.interruptions, body.speaker)}
        case TakenOver():
            return {"taken_over": state.taken_over | dict.fromkeys(body.speakers, body.author)}
        case HandedBack():
            return {"taken_over": {}}
    return {}


def _spoken(state: State, message: Message) -> dict[str, Any]:
    speaker = message.speaker
    changes = _answered(state, message) if message.turn and not message.interrupted else {}
    if message.turn and message.author:
        changes |= _with_authors(state, [message.author])
    if not message.turn:
        changes["last_note"] = state.last_seq + 1
    if message.queued_posts:
        taken = [n for n, it in enumerate(state.queued) if it.speaker == speaker]
        del taken[message.queued_posts :]
        changes["queued"] = tuple(it for n, it in enumerate(state.queued) if n not in taken)
    if message.role is Role.HUMAN:
        changes["unattended_turns"] = 0
    if message.audience:
        changes["heard_private"] = state.heard_private.union(message.audience, [speaker])
    return changes


def _with_authors(state: State, authors: Sequence[str]) -> dict[str, Any]:
    return (
        {"authors": tuple(sorted({*state.authors, *authors}))} if is_within_group(state.id) else {}
    )


def _answered(state: State, turn: Message | Passed) -> dict[str, Any]:
    """A member's turn is its group's, which counts it."""
    if turn.group:
        return {"visits": one_more(state.visits, turn.speaker)}
    return _turn_taken(state, turn.speaker, turn.turn)


def _turn_taken(state: State, speaker: str, turn: int) -> dict[str, Any]:
    return {
        "turns": turn,
        "unattended_turns": state.unattended_turns + 1,
        "visits": one_more(state.visits, speaker),
        "outages": 0,
        "interruptions": {},
        "asked_at": 0,
    }


def _handed_off(state: State, handoff: Handoff) -> dict[str, Any]:
    source, target = handoff.speaker, handoff.next
    return {
        "speaker": target,
        "asked_by": state.asked_by if target == source else source,
        "taken": {**state.taken, source: one_more(state.taken.get(source, {}), target)},
    }


def one_more(counts: dict[str, int], name: str) -> dict[str, int]:
    return {**counts, name: counts.get(name, 0) + 1}
