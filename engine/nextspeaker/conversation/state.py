"""A conversation's state. `fold` has the one function that changes it."""

from datetime import datetime
from enum import auto
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from nextspeaker.conversation.bindings_record import BindingsRecord
from nextspeaker.conversation.events import (
    Message,
    Paused,
    RemoteTaskChanged,
    Waiting,
)
from nextspeaker.conversation.lineage import GraphChange
from nextspeaker.conversation.phases import (
    Awaiting,
    AwaitingApproval,
    AwaitingHandoff,
    AwaitingPost,
    ChildRunning,
    ChildWaiting,
    Choosing,
    Gathering,
    Over,
    Phase,
    RunningTools,
    Unstarted,
    Working,
)
from nextspeaker.conversation.values import NO_USAGE, EndReason, OpenEnum, Usage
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
    graph_changes: tuple[GraphChange, ...] = ()  # oldest first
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
    remote_tasks: dict[str, RemoteTaskChanged] = {}  # by speaker: the latest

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

    def version_at(self, seq: int) -> str:
        """The version of its graph just after that event."""
        later = (it.previous_version for it in self.graph_changes if it.seq > seq)
        return next(later, self.graph_version)

    def bindings_at(self, seq: int) -> BindingsRecord | None:
        """Those of the version that it had just after that event."""
        return next((it.bindings for it in self.graph_changes if it.seq > seq), self.bindings)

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
