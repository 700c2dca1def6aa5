"""What a speaker is handed when its turn comes, and what it hands back."""

import copy
import hashlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from nextspeaker.authoring.compiled import Bindings
from nextspeaker.base.text import quoted
from nextspeaker.conversation import open_edges, routing
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Message, Passed, Stored
from nextspeaker.conversation.state import State
from nextspeaker.conversation.turn import Turn
from nextspeaker.conversation.visibility import as_heard_by, message_for
from nextspeaker.memory.findings import NO_FINDINGS, Findings
from nextspeaker.memory.window import MemoryWindow
from nextspeaker.plan.plan import Memory, Plan, Speaker
from nextspeaker.plan.variables import checked_updates
from nextspeaker.providers.meter import Meter
from nextspeaker.replies.hints import Hint
from nextspeaker.search.excerpts import part_at
from nextspeaker.search.hearing import Room
from nextspeaker.search.index import Messages
from nextspeaker.speakers.draft import Draft
from nextspeaker.speakers.history import History
from nextspeaker.speakers.services import SpeakerServices
from nextspeaker.speakers.stretch import Unfinished


@dataclass(frozen=True, slots=True)
class StepResult:
    """Finished work, to be recorded. If a race is lost, `decide` is called again."""

    decide: Callable[[Decision], None]
    # Whether it may be stored while the conversation is paused. A tool's result may, but a turn,
    # which moves the floor, is held until the conversation is resumed.
    during_pause: bool = False


async def _record_nothing(_: Stored) -> None:
    """For a step that is only being rebuilt."""


@dataclass(slots=True)
class TurnContext:
    services: SpeakerServices
    plan: Plan
    bindings: Bindings
    state: State
    history: History
    draft: Draft
    meter: Meter
    all_variables: Mapping[str, Any]  # with what fellow members have set, which `state` leaves out
    # A pause stops a model call, but lets code finish: it may be halfway through a side effect.
    running_code: bool = False
    warning: str = ""  # for the turn's message, about the last window that was taken
    # Stores an aside at once, for work that must find it again after a crash.
    record_aside: Callable[[Stored], Awaitable[None]] = _record_nothing

    @property
    def speaker(self) -> Speaker:
        return self.plan.speakers[self.state.speaker]

    @property
    def turn(self) -> int:
        return self.state.turns + 1

    @property
    def memory(self) -> Memory:
        return self.speaker.memory

    @property
    def unfinished(self) -> Unfinished:
        return self.history.unfinished(self.state.speaker)

    @property
    def turn_key(self) -> tuple[int | str, ...]:
        """Tells this turn from all others of the conversation. It is the same after a crash."""
        attempt = self.state.attempt
        is_plain = not attempt.restarts and attempt.speaker not in self.plan.members
        return (attempt.turn,) if is_plain else attempt

    @property
    def recall_scope(self) -> Messages:
        """A conversation that lacks the label recalls only from itself."""
        state, by = self.state, self.memory.recall.by if self.memory.recall else ""
        labels = {by: state.labels[by]} if by in state.labels else {}
        return Messages(
            tenant=state.tenant,
            labels=labels,
            conversation_id="" if labels else state.id,
            heard_by=Room(self.plan, bool(state.parent_id)).recalls_as(state.speaker),
        )

    async def findings(self) -> Findings:
        """What was retrieved for this turn, without any message that has been erased since."""
        if not (retrieved := self.unfinished.retrieved):
            return NO_FINDINGS
        knowledge, scope, recalled = self.services.knowledge, self.recall_scope, []
        if retrieved.recalled:  # a fork recalls from its own copies, which are new
            await knowledge.words.catch_up(scope)
        for one in retrieved.recalled:
            hit = await knowledge.searcher.message(scope, one.conversation_id, one.seq)
            if hit and (heard := as_heard_by(self.state.speaker, hit.message)):
                part = replace(heard, text=part_at(heard.text, one.offset), raw="")
                recalled.append(replace(hit, message=part))
        return Findings(retrieved.passages, tuple(recalled))

    async def window(self, room: int | None = None) -> MemoryWindow:
        """What the speaker remembers. `room` is how many tokens its model has left for that."""
        memory = self.memory
        window = await self.history.window(
            self.state.speaker,
            memory,
            room,
            for_model=self.speaker.kind == "llm",
            through=self.state.heard_through,
        )
        self.warning = ""
        if message := window.too_long:
            limit, remedy = memory.token_limit, "raise memory.max_tokens"
            if room is not None and (limit is None or room < limit):
                limit, remedy = room, "raise model.context_tokens, or use a larger model"
            self.warning = (
                f"a message by {quoted(message.speaker)} was "
                f"cut for {quoted(self.state.speaker)}: it has {message.tokens:,} tokens, and the "
                f"whole window holds {limit:,}; {remedy}"
            )
        return window

    async def as_turn(self, *within_turn: object) -> Turn:
        """What a function or a tool is given. `within_turn` gives each call its own key."""
        state = self.state
        window, findings = await self.window(), await self.findings()
        heard = (message_for(state.speaker, entry.stored) for entry in window.entries)
        call = (state.tenant, state.id, state.create_time.isoformat(), *self.turn_key, *within_turn)
        return Turn(
            conversation_id=state.id,
            speaker=state.speaker,
            number=self.turn,
            task=self.history.task,
            messages=tuple(filter(None, heard)),
            variables=copy.deepcopy(state.variables),
            allowed=open_edges.allowed(self.plan, state),
            idempotency_key=hashlib.sha256(repr(call).encode()).hexdigest()[:32],
            attachments=self.history.task_attachments,
            passages=findings.passages,
            recalled=tuple(hit.message for hit in findings.oldest_first),
            tenant=state.tenant,
            _reader=self.history.attachments,
        )

    def checked_updates(self, values: Mapping[str, Any]) -> dict[str, Any]:
        state = self.state
        if not values:
            return {}
        updates = checked_updates(self.plan.variables, state.speaker, self.speaker.sets, values)
        self.services.limits.check_variables(state.variables | updates)
        return updates

    def record_turn(self, turn: Message | Passed, hint: Hint | None = None) -> StepResult:
        def decide(decision: Decision) -> None:
            unheard_from = decision.state.unheard_from(self.state.heard_through)
            if unheard_from and isinstance(turn, Message):
                routing.take_turn(decision, replace(turn, unheard_from=unheard_from), hint)
            else:
                routing.take_turn(decision, turn, hint)

        return StepResult(decide)

    def passed(self) -> StepResult:
        return self.record_turn(Passed(speaker=self.state.speaker, turn=self.turn))


class CannotSpeakError(Exception):
    """The turn cannot be taken now, so the conversation pauses."""
