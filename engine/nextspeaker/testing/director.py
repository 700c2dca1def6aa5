"""Playing a case: whenever nothing moves, making the next move."""

from collections.abc import Awaitable, Callable
from enum import IntEnum, auto
from functools import partial
from typing import NamedTuple

from nextspeaker.base.text import quoted
from nextspeaker.conversation import routing
from nextspeaker.conversation.phases import AwaitingHandoff, Speaking
from nextspeaker.conversation.values import DecidedBy
from nextspeaker.errors import NextspeakerError
from nextspeaker.runtime.runtime import Runtime
from nextspeaker.speakers.tool_loop import named_next
from nextspeaker.testing import seats
from nextspeaker.testing.cast import Part
from nextspeaker.testing.gates import Gates, HeldStep, Voice
from nextspeaker.testing.persona import Personas
from nextspeaker.testing.script import Cue, Script
from nextspeaker.testing.stand_ins import take_pick

_TURNS_WITH_PERSONA = 20  # two models can be polite to each other for ever


class _Rank(IntEnum):
    """Among the members of a group. Any reply may be the one on which it joins."""

    GIVES_NO_REPLY = auto()
    ORDINARY = auto()
    WILL_RUN_OUT = auto()


class _Move(NamedTuple):
    rank: _Rank
    make: Callable[[], Awaitable[None]]


class Director:
    def __init__(self, runtime: Runtime, gates: Gates, script: Script) -> None:
        self.personas = Personas(runtime.store, runtime.services)
        self.refused_posts: list[str] = []  # whom each named. A refused post leaves no event
        self.was_stopped = False
        self._journal = runtime.journal
        self._limits = runtime.services.limits
        self._gates = gates
        self._script = script
        self._cast = script.cast
        self._absent: set[tuple[str, str, int]] = set()  # for one turn: late members, and leavers
        self._last_turn = script.case.spec.stop_after
        if self._last_turn is None and script.has_persona:
            self._last_turn = _TURNS_WITH_PERSONA

    async def play(self) -> None:
        while True:
            await self._gates.until_still()
            voices = list(self._gates.voices())
            if self._script.failures or not voices:
                return
            if self._has_had_its_turns():
                self.was_stopped = True
                return
            present = (it for it in voices if _turn_of(it) not in self._absent)
            if not (moves := list(filter(None, map(self._move_for, present)))):
                break
            await min(moves, key=lambda it: it.rank).make()
        if not any(it.state.waiting for it in voices):
            message = f"{quoted(voices[0].whole.speaker)} cannot join without those who are late"
            self._script.fail(self._script.case.line("says"), message)

    def _has_had_its_turns(self) -> bool:
        """Who is next after the last turn is still decided, if there is a way to."""
        root, script = self._gates.root, self._script
        can_decide = root.choosing and (script.picks or (script.live and not root.waiting))
        return self._last_turn is not None and root.turns >= self._last_turn and not can_decide

    def _move_for(self, voice: Voice) -> _Move | None:
        move = self._next_move(voice)
        is_late = self._script.will_be_late(voice.part)
        return move._replace(rank=_Rank.GIVES_NO_REPLY) if move and is_late else move

    def _next_move(self, voice: Voice) -> _Move | None:
        if step := self._gates.held(voice):
            return self._move_for_step(voice, step)
        if isinstance(voice.state.phase, AwaitingHandoff):
            step_name = self._step_that_waits(voice)
            is_due = self._script.picks or step_name == "random"
            return _Move(_Rank.ORDINARY, partial(self._pick, voice, step_name)) if is_due else None
        if (waiting := voice.state.waiting) is None:
            return None
        seat = Part(voice.part.place, waiting.speaker)
        if (cue := self._script.peek(seat)) is None:
            return None
        if cue.reply.late:
            return _Move(_Rank.GIVES_NO_REPLY, partial(self._sit_out, voice, seat))
        is_silent = cue.reply.timeout and not waiting.approval
        rank = _Rank.GIVES_NO_REPLY if is_silent else _Rank.ORDINARY
        return _Move(rank, partial(self._answer, voice, seat, cue))

    def _move_for_step(self, voice: Voice, step: HeldStep) -> _Move:
        release = partial(self._release, voice)
        is_speaking = isinstance(voice.state.phase, Speaking)
        if not is_speaking or named_next(step.context.unfinished.tool_uses):
            return _Move(_Rank.ORDINARY, release)
        if (cue := self._script.peek(voice.part)) is None:
            is_unscripted_model = step.context.speaker.kind == "llm" and not self._script.live
            runs_out = is_unscripted_model or self._script.speaks_for(voice.part)
            return _Move(_Rank.WILL_RUN_OUT if runs_out else _Rank.ORDINARY, release)
        if cue.reply.late:
            return _Move(_Rank.GIVES_NO_REPLY, partial(self._sit_out, voice, voice.part))
        if cue.reply.author:
            return _Move(_Rank.ORDINARY, partial(self._answer, voice, voice.part, cue))
        is_silent = cue.reply.passes or cue.reply.error
        return _Move(_Rank.GIVES_NO_REPLY if is_silent else _Rank.ORDINARY, release)

    async def _release(self, voice: Voice) -> None:
        """Live members speak at once, as they would in earnest."""
        unscripted = [
            it
            for it in self._gates.voices()
            if self._script.live and self._gates.held(it) and not self._script.speaks_for(it.part)
        ]
        for one in unscripted if voice in unscripted else [voice]:
            self._gates.release(one)

    async def _sit_out(self, voice: Voice, part: Part) -> None:
        self._script.take(part)
        self._absent.add(_turn_of(voice))

    async def _answer(self, voice: Voice, part: Part, cue: Cue) -> None:
        script, reply = self._script, cue.reply
        script.take(part)
        if reply.persona and not script.live:
            script.fail(cue.line, f"{quoted(part)} is played by a model; run with --live")
            return
        try:
            if reply.persona:
                plan = self._cast.plans[part.place]
                if (played := await self.personas.reply(reply.persona, plan, voice.state)) is None:
                    self._absent.add(_turn_of(voice))
                    return
                reply = played
            if voice.state.waiting:
                decide = seats.answer(voice, reply, self._limits)
            else:
                decide = partial(
                    seats.take_over_for_a_turn, speaker=part.name, reply=reply, limits=self._limits
                )
            await self._journal.commit(voice.whole, decide)
        except NextspeakerError as error:
            if error.reason == "ILLEGAL_HANDOFF" and self._counts_refusals(cue):
                self.refused_posts.append(reply.next)
            else:
                script.fail(cue.line, str(error))

    def _counts_refusals(self, cue: Cue) -> bool:
        """A persona would try for ever."""
        return self._script.case.spec.expect.refused is not None and not cue.reply.persona

    def _step_that_waits(self, voice: Voice) -> str:
        """In a case with `picks`, `random` waits as `manual` does. Neither ever passes."""
        routing_keys, choosing = self._cast.speaker(voice.part).routing, voice.state.choosing
        is_illegal = choosing and choosing.rejection
        steps = routing_keys.on_illegal if is_illegal else routing_keys.on_missing
        return next(str(it) for it in steps if it in ("random", "manual"))

    async def _pick(self, voice: Voice, step: str) -> None:
        plan = self._cast.plans[voice.part.place]
        if name := take_pick(self._script, voice.part, step, plan, voice.state):
            decided_by = DecidedBy.RANDOM if step == "random" else DecidedBy.CLIENT
            move = partial(routing.move_floor, target=name, decided_by=decided_by)
            await self._journal.commit(voice.whole, move)


def _turn_of(voice: Voice) -> tuple[str, str, int]:
    return voice.state.id, voice.state.speaker, voice.state.turns
