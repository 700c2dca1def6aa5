"""Would an edited graph have decided a stored conversation otherwise?

Up to the first difference the two histories are the same, so each turn is simply decided again from
the recorded state, by the code that decides live ones.

A conversation that has been migrated is replayed from its last change of graph, since its earlier
turns were taken on a version that it has left. So was part of a turn that had begun by then.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from nextspeaker.analysis.member_order import member_of
from nextspeaker.analysis.replay_calls import CallReplay
from nextspeaker.conversation import commands, open_edges, remote_tasks, routing, timers
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import (
    Ended,
    Event,
    GraphChanged,
    Handoff,
    Joined,
    Message,
    Passed,
    Started,
    ToolCalled,
    takes_turn,
    unwrapped,
)
from nextspeaker.conversation.fold import apply
from nextspeaker.conversation.limits import budget_spent
from nextspeaker.conversation.open_turns import has_begun
from nextspeaker.conversation.phases import RunningTools
from nextspeaker.conversation.state import State, blank_state
from nextspeaker.conversation.values import DecidedBy, EndReason, Role
from nextspeaker.errors import RefusedError
from nextspeaker.plan.names import END
from nextspeaker.plan.plan import CODE_KINDS, Plan
from nextspeaker.replies.hints import Hint
from nextspeaker.replies.reader import BETWEEN_REPLIES, reader_for
from nextspeaker.replies.reasoning import has_closing_tag

_BUDGETS = (EndReason.MAX_TOTAL_TOKENS, EndReason.MAX_COST, EndReason.MAX_DURATION)
_OPEN = "waits for a choice"
_Beginning = TypeVar("_Beginning", Started, GraphChanged)


class Difference(Struct, frozen=True, kw_only=True):
    conversation_id: str
    seq: int
    turn: int
    speaker: str
    was: str
    now: str


@dataclass(slots=True)
class _Turn:
    """A recorded turn, and the events that followed it as far as its handoff or ending."""

    before: State
    event: Event
    body: Message | Passed | Joined
    last_reply: int  # where in `raw` it starts; earlier ones called tools
    named_by_tool: str
    after: list[Event] = field(default_factory=list)

    @property
    def outcome(self) -> Handoff | Ended | None:
        """A cancellation is nobody's decision."""
        last = self.after[-1].body if self.after else None
        cancelled = isinstance(last, Ended) and last.reason is EndReason.CANCELLED
        return last if isinstance(last, Handoff | Ended) and not cancelled else None

    @property
    def wanted(self) -> str | None:
        """Whom the speaker itself named, as far as the log says."""
        for event in self.after:
            if event.handoff_rejected:
                return event.handoff_rejected.wanted
            if event.waiting:
                return None
        match self.outcome:
            case Handoff(decided_by=DecidedBy.HINT | DecidedBy.CLIENT, next=name):
                return name
            case Ended(reason=EndReason.TERMINATED):
                return END
        return None


class Replay:
    """Feed it one conversation's events in order, until it gives a difference or they run out."""

    def __init__(self, head: State, recorded: Plan, edited: Plan) -> None:
        self._state = blank_state(head.address, head.create_time)
        self._last_seq = head.last_seq
        self._changed_at = head.graph_changes[-1].seq if head.graph_changes else 0
        self._is_in_old_turn = False  # one that began before that change
        self._recorded = recorded
        self._plan = edited
        self._turn: _Turn | None = None
        self._earlier_replies = 0
        self._named_by_tool = ""
        self._floor_time = head.create_time
        self._calls = CallReplay(recorded, edited)

    def feed(self, event: Event) -> Difference | None:
        before, body, found = self._state, event.body, None
        if event.seq <= self._changed_at or self._is_in_old_turn:
            return self._skip(event)
        if isinstance(body, Started):
            event = replace(event, body=self._as_started_now(body, event.time))
            if body.speaker != self._plan.start:
                was, now = (f"starts with {name}" for name in (body.speaker, self._plan.start))
                found = _difference(event, 0, body.speaker, was, now)
        # A group's `Waiting` names a seat, but only repeats what its members wait for.
        voice = before if event.waiting else before.voice(member_of(event))
        if differs := self._calls.feed(voice, event) or self._check_group(voice, event):
            return _difference(event, before.turns + 1, voice.speaker, *differs)
        self._state = apply(before, event)
        if isinstance(body, Message | Passed | Joined) and takes_turn(body):
            self._turn = _Turn(before, event, body, self._earlier_replies, self._named_by_tool)
            self._earlier_replies, self._named_by_tool = 0, ""
        elif event.interrupted:
            self._earlier_replies, self._named_by_tool = 0, ""
        elif event.tool_returned and event.tool_returned.next:
            is_too_late = isinstance(before.phase, RunningTools) and before.phase.interrupted
            self._named_by_tool = "" if is_too_late else event.tool_returned.next
        elif isinstance(body, ToolCalled) and body.raw:
            self._earlier_replies += len(body.raw + BETWEEN_REPLIES)
        elif self._turn:
            self._turn.after.append(event)
        elif isinstance(body, Ended) and body.reason in _BUDGETS:
            found = self._check_budget(before, event, body)
        elif isinstance(body, Handoff):
            found = self._check_choice(before, event, body)
        if self._turn and (event.handoff or event.ended or event.seq == self._last_seq):
            found, self._turn = self._check(self._turn), None
        if event.handoff:
            self._floor_time = event.time
        return found

    def _skip(self, event: Event) -> Difference | None:
        starts_here = self._is_in_old_turn and bool(event.handoff)
        if event.seq == self._changed_at and (changed := event.graph_changed):
            starts_here = not has_begun(self._state)
            event = replace(event, body=self._as_started_now(changed, self._state.create_time))
        self._state = apply(self._state, event)
        self._is_in_old_turn = event.seq >= self._changed_at and not starts_here
        self._floor_time, name = event.time, self._state.speaker
        if not starts_here or (name in self._plan.speakers and name not in self._plan.members):
            return None
        return _difference(event, self._state.turns + 1, name, "has the floor", "cannot have it")

    def _check_choice(self, before: State, event: Event, handoff: Handoff) -> Difference | None:
        """A client's, after a turn from before the change of graph."""
        if handoff.next in open_edges.allowed(self._plan, before):
            return None
        return _difference(event, before.turns, handoff.speaker, _described(handoff), "is refused")

    def _as_started_now(self, started: _Beginning, time: datetime) -> _Beginning:
        """A variable that had its old default is taken not to have been set."""
        old, plan = self._recorded.variables, self._plan
        chosen = {
            name: value for name, value in started.variables.items() if value != old.get(name)
        }
        expire_time = commands.expire_time(Decision(plan, self._state, time))
        return replace(started, variables=plan.variables | chosen, expire_time=expire_time)

    def _check_group(self, voice: State, event: Event) -> tuple[str, str] | None:
        """Whether the same members would be asked, and whether each one's answer would stand."""
        body = unwrapped(event.body)
        if isinstance(body, Message | Passed) and body.group and not event.message:
            obstacle = self._obstacle(voice, body, event.time, None)
            was = "replies" if isinstance(body, Message) else "times out"
            return obstacle and (was, "{} ({})".format(*obstacle))
        if event.members_asked or takes_turn(body):
            was, now = (_way_of_speaking(it, voice.speaker) for it in (self._recorded, self._plan))
            return None if was == now else (was, now)
        return None

    def _check_budget(self, before: State, event: Event, ended: Ended) -> Difference | None:
        if before.parent_id or budget_spent(Decision(self._plan, before, event.time)):
            return None
        return _difference(event, before.turns + 1, before.speaker, _described(ended), "goes on")

    def _check(self, turn: _Turn) -> Difference | None:
        outcome = turn.outcome
        cut_short = (
            isinstance(outcome, Ended) and outcome.reason in _BUDGETS and turn.before.parent_id
        )
        if cut_short or (outcome is None and self._state.end_reason):
            return None  # by a parent's budget or a client, neither of which is replayed
        was = _described(outcome)
        try:
            obstacle = self._obstacle(turn.before, turn.body, turn.event.time, turn.wanted)
            now, why = obstacle or self._decide(turn)
        except RefusedError as refusal:
            now, why = "is refused", str(refusal)
        if now == was:
            return None
        now = f"{now} ({why})" if why else now
        return _difference(turn.event, turn.body.turn, turn.body.speaker, was, now)

    def _obstacle(
        self, before: State, body: Message | Passed | Joined, time: datetime, wanted: str | None
    ) -> tuple[str, str] | None:
        """Why a turn, or a member's part in one, would not have been taken as it was."""
        seat, waiting = self._plan.speakers[body.speaker], before.waiting
        data = body.data if isinstance(body, Message) else None
        if data and seat.output and (faults := seat.output.faults_in(data)):
            return "is rejected", faults
        if isinstance(body, Message) and body.queued_posts:
            queues = seat.when_busy in ("queue", "interrupt")
            if not (queues and self._plan.may_queue(body.speaker)):
                return "keeps waiting", "its post is not queued"
        if waiting is None or seat.kind != "human":
            return None
        if isinstance(body, Passed):
            return None if seat.timeout else ("keeps waiting", "it has no timeout")
        deadline = self._floor_time + timedelta(seconds=seat.timeout or 0)
        shortened = seat.timeout != self._recorded.speakers[body.speaker].timeout
        if seat.timeout and shortened and deadline < time:
            return "times out", "the post came too late"
        if seat.require_next and waiting.allowed and not (wanted or waiting.require_next):
            return "is refused", "the post has no `next`"
        return None

    def _decide(self, turn: _Turn) -> tuple[str, str]:
        decision = self._decision(turn)
        body, outcome = turn.body, turn.outcome
        if isinstance(body, Passed) and body.timed_out:
            timers.time_out(decision)
        else:
            by_person = isinstance(body, Message) and body.role is Role.HUMAN
            decided_by = DecidedBy.CLIENT if by_person else DecidedBy.HINT
            routing.take_turn(decision, body, self._hint(turn), decided_by)
        self._repeat_choices(decision, turn)
        made = next((it.body for it in decision.events if it.handoff or it.ended), None)
        assert made is None or isinstance(made, Handoff | Ended)
        if self._is_same_draw(turn, made):
            made = outcome
        refused = next((it.handoff_rejected for it in decision.events if it.handoff_rejected), None)
        return _described(made), f"{refused.wanted} is refused: {refused.reason}" if refused else ""

    def _decision(self, turn: _Turn) -> Decision:
        """Without its queue, which would take the next turn too."""
        state = replace(turn.before, pause_after_turn=0, queued=())
        return Decision(self._plan, state, turn.event.time)

    def _hint(self, turn: _Turn) -> Hint | None:
        """A model's text is read again, since the roster may differ.

        For people, code and typed replies, the name that the log recorded is used.
        """
        body, wanted = turn.body, turn.wanted
        if isinstance(body, Joined):
            return None
        by_person = isinstance(body, Message) and body.role is Role.HUMAN
        kind = "human" if by_person else self._recorded.speakers[body.speaker].kind
        if turn.named_by_tool:
            return routing.as_hint(self._plan, turn.named_by_tool)
        by_name = kind in ("human", *CODE_KINDS) or self._recorded.speakers[body.speaker].output
        if wanted and by_name:
            return routing.as_hint(self._plan, wanted)
        if remote_tasks.in_turn(turn.before, body.turn):
            return None  # an agent's text is not read
        if isinstance(body, Message) and body.data and kind not in CODE_KINDS:
            return None
        if kind in CODE_KINDS and isinstance(turn.outcome, Ended):
            return None  # a limit ended it, so the log does not say whom it named
        is_opening = body.turn == 1 and turn.before.opener and kind != "human"
        if (
            isinstance(body, Passed)
            or body.truncated
            or (kind in ("human", "graph") and not is_opening)
        ):
            return None
        models = self._recorded.speakers[body.speaker].models
        may_think = not is_opening and any(model.starts_in_reasoning for model in models)
        # If it did start in reasoning, and never stopped, nothing was left of the text.
        thinks = may_think and (has_closing_tag(body.raw) or not body.text)
        (reader := reader_for(self._plan, body.speaker, starts_in_reasoning=thinks)).feed(
            body.raw[turn.last_reply :], last=True
        )
        return reader.hint

    def _repeat_choices(self, decision: Decision, turn: _Turn) -> None:
        """What a model or a client chose stands, if it is asked again and is still legal."""
        for event in turn.after:
            state, decision.now = decision.state, event.time
            if not state.choosing:
                return
            chosen = event.handoff and event.handoff.next
            legal = open_edges.allowed(self._plan, state)
            if state.waiting:
                if event.ended and event.ended.reason is EndReason.TERMINATED:
                    chosen = END
                if chosen in legal and any(it.waiting for it in turn.after):
                    routing.move_floor(decision, chosen, DecidedBy.CLIENT)
                elif event.ended:
                    timers.act_if_due(decision)
            elif event.ended and (spent := budget_spent(decision)):
                decision.end(spent)
            elif failed := event.selection_failed:
                routing.take_selection(decision, None, failed.usage, "")
            elif event.handoff and event.handoff.decided_by is DecidedBy.SELECT and chosen in legal:
                routing.take_selection(decision, chosen, event.handoff.usage, "")

    def _is_same_draw(self, turn: _Turn, made: Handoff | Ended | None) -> bool:
        """A recorded random choice stands if it is still a candidate.

        Otherwise any change to the candidates would alter nearly every draw.
        """
        drawn = turn.outcome
        if not (isinstance(made, Handoff) and isinstance(drawn, Handoff)):
            return False
        if not made.decided_by is drawn.decided_by is DecidedBy.RANDOM:
            return False
        return drawn.next in open_edges.candidates(self._plan, apply(turn.before, turn.event))


def _way_of_speaking(plan: Plan, name: str) -> str:
    if not (members := (speaker := plan.speakers[name]).members):
        return "speaks alone"
    return f"asks {', '.join(members)} and waits for {speaker.join}"


def _described(outcome: Handoff | Ended | None) -> str:
    if outcome is None:
        return _OPEN
    return (
        f"hands off to {outcome.next}"
        if isinstance(outcome, Handoff)
        else f"ends: {outcome.reason}"
    )


def _difference(event: Event, turn: int, speaker: str, was: str, now: str) -> Difference:
    return Difference(
        conversation_id=event.conversation_id,
        seq=event.seq,
        turn=turn,
        speaker=speaker,
        was=was,
        now=now,
    )
