"""Who speaks next, or why nobody does."""

from datetime import timedelta

from nextspeaker.base.text import quoted
from nextspeaker.conversation import queued_posts, remote_tasks, repair
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import (
    GuardFailed,
    Handoff,
    HandoffRejected,
    Joined,
    MembersAsked,
    Message,
    Passed,
    Paused,
    SelectionFailed,
    Waiting,
)
from nextspeaker.conversation.limits import budget_spent, limit_reached
from nextspeaker.conversation.open_edges import allowed, candidates, facts_of, needs_own_word
from nextspeaker.conversation.state import State
from nextspeaker.conversation.values import (
    NO_USAGE,
    DecidedBy,
    EndReason,
    PauseReason,
    RejectReason,
    Usage,
    WaitReason,
)
from nextspeaker.conversation.voices import voices
from nextspeaker.errors import RefusedError
from nextspeaker.plan.names import END, MAX_NAME_LENGTH
from nextspeaker.plan.plan import Fallback, Plan
from nextspeaker.replies.hints import Hint


def take_turn(
    decision: Decision,
    turn: Message | Passed | Joined,
    hint: Hint | None,
    decided_by: DecidedBy = DecidedBy.HINT,
) -> None:
    """Record a turn and route it. It stays in `Choosing` only if a model must pick who is next."""
    decision.add(turn)
    plan = decision.plan
    if turn.speaker in plan.members:
        return  # its group routes, once it has joined
    legal = _open_edges_noting_failures(decision)
    if decision.state.turns == 1 and decision.state.opener:
        # An opening is fixed text that the speaker did not choose. If the speaker is a gate, the
        # opening cannot pick a target that needs its approval.
        legal = allowed(plan, decision.state)
    wanted = hint.name if hint and hint.known and hint.name in legal else None
    if hint and not wanted:
        if decided_by is DecidedBy.CLIENT:  # a client is refused outright, and can try again
            raise _illegal_next(plan, decision.state, hint.name, legal)
        decision.add(_rejection(decision, hint, legal))

    if wanted == END:
        move_floor(decision, END, decided_by, named_by_speaker=True)
    elif not wanted and legal == (END,) and not needs_own_word(plan, decision.state, END):
        decision.end(EndReason.COMPLETED)
    elif limit := limit_reached(decision):
        decision.end(limit)
    elif wanted:
        move_floor(decision, wanted, decided_by, named_by_speaker=True)
    elif plan.speakers[turn.speaker].ends_on_silence and isinstance(turn, Passed):
        # The author set `require_next`, so no repair step may choose for a seat that timed out.
        decision.end(EndReason.NO_HANDOFF)
    elif not hint and len(only := candidates(plan, decision.state)) == 1:
        move_floor(decision, only[0], DecidedBy.ONLY)
    else:
        _try_repair_steps(decision)


def take_selection(
    decision: Decision, choice: str | None, usage: Usage, detail: str, sent: str = ""
) -> None:
    """Finish `Choosing` with what the `select` step's model chose, if it chose."""
    spent = budget_spent(decision, usage)
    if choice is not None and not spent:
        move_floor(decision, choice, DecidedBy.SELECT, usage, sent=sent)
        return
    detail = "the budget ran out" if spent else detail
    speaker = decision.state.speaker
    decision.add(SelectionFailed(speaker=speaker, detail=detail, usage=usage, sent=sent))
    if spent:
        decision.end(spent)
    else:
        _try_repair_steps(decision)


def move_floor(
    decision: Decision,
    target: str,
    decided_by: DecidedBy,
    usage: Usage = NO_USAGE,
    *,
    named_by_speaker: bool = False,
    sent: str = "",
) -> None:
    """The only way that the floor moves, whoever proposed it."""
    plan, state = decision.plan, decision.state
    goes_round_gate = not named_by_speaker and needs_own_word(plan, state, target)
    if goes_round_gate or not plan.machine.allows(state.speaker, target, facts_of(plan, state)):
        raise _illegal_next(plan, state, target, allowed(plan, state))
    if target == END:
        decision.end(EndReason.TERMINATED)
        return
    decision.add(
        Handoff(speaker=state.speaker, next=target, decided_by=decided_by, usage=usage, sent=sent)
    )
    open_floor(decision)
    is_still = decision.state.paused or decision.state.end_reason
    if state.pause_after_turn and state.turns >= state.pause_after_turn and not is_still:
        decision.add(Paused(reason=PauseReason.REQUESTED, planned=True))


def open_floor(decision: Decision) -> None:
    """Begin the turn of the speaker who has just been given the floor."""
    state = decision.state
    speaker = decision.plan.speakers[state.speaker]
    if state.queued and (turn := queued_posts.release(decision)):
        take_turn(decision, turn, None)
    elif members := speaker.members:
        due = state.turns + 1
        decision.add(
            MembersAsked(speaker=state.speaker, turn=due, members=members, join=speaker.join)
        )
        for member in voices(decision):
            wait_if_human(member)
    else:
        wait_if_human(decision)


def wait_if_human(decision: Decision) -> None:
    plan, state = decision.plan, decision.state
    seat = plan.speakers[state.speaker]
    is_spoken_for = state.is_spoken_for(plan, state.speaker)
    if seat.kind == "human" or is_spoken_for:
        legal = allowed(plan, state)
        must_choose = is_spoken_for and state.speaker in plan.gates and not seat.output
        decision.add(
            Waiting(
                speaker=state.speaker,
                reason=WaitReason.POST,
                allowed=legal,
                deadline=decision.now + timedelta(seconds=seat.timeout) if seat.timeout else None,
                turn=state.turns + 1,
                require_next=bool(legal) and (seat.require_next or must_choose),
            )
        )


def as_hint(plan: Plan, written: str) -> Hint:
    """A name that was given outright, and not within a reply."""
    name = plan.roster.find_target(written)
    return Hint(name) if name else Hint(written[:MAX_NAME_LENGTH], known=False)


def _illegal_next(plan: Plan, state: State, wanted: str, names: tuple[str, ...]) -> RefusedError:
    legal = ", ".join(names)
    closed = " now, as that edge is closed" if wanted in plan.edges[state.speaker] else ""
    return RefusedError(
        f"{quoted(state.speaker)} cannot hand off to {quoted(wanted)}{closed}; "
        f"choose from: {legal}",
        "ILLEGAL_HANDOFF",
        speaker=state.speaker,
        allowed=legal,
    )


def _open_edges_noting_failures(decision: Decision) -> tuple[str, ...]:
    facts = facts_of(decision.plan, decision.state)
    legal = decision.plan.machine.open_targets(decision.state.speaker, facts)
    for (speaker, target), detail in facts.failures.items():
        decision.add(GuardFailed(speaker=speaker, target=target, detail=detail))
    return legal


def _rejection(decision: Decision, hint: Hint, legal: tuple[str, ...]) -> HandoffRejected:
    speaker, reason = decision.state.speaker, RejectReason.UNKNOWN_SPEAKER
    if hint.known:
        has_edge = hint.name in decision.plan.edges[speaker]
        reason = RejectReason.EDGE_CLOSED if has_edge else RejectReason.NO_EDGE
    return HandoffRejected(speaker=speaker, wanted=hint.name, reason=reason, allowed=legal)


def _try_repair_steps(decision: Decision) -> None:
    """Steps are deterministic, so after a failed selection they are simply tried again."""
    plan, state = decision.plan, decision.state
    assert state.choosing is not None
    routing, names = plan.speakers[state.speaker].routing, candidates(plan, state)
    steps = routing.on_illegal if state.choosing.rejection else routing.on_missing
    if steps[:1] == ("select",) and remote_tasks.has_just_asked(state):
        steps = ("back", *steps)  # no model need guess whom an agent's question is for
    for step in (steps or ()) if names else ():
        choice: str | None
        if step == "stop":
            break
        if step == "manual":
            legal = allowed(plan, state)
            decision.add(Waiting(speaker=state.speaker, reason=WaitReason.HANDOFF, allowed=legal))
            return
        if isinstance(step, Fallback):
            choice, decided_by = step.speaker, DecidedBy.FALLBACK
        elif step == "select":
            if not plan.selection_models or state.choosing.selection_failed:
                continue
            if len(names) > 1:
                return  # the phase stays `Choosing`, so the runtime's next step asks the model
            choice, decided_by = names[0], DecidedBy.SELECT
        else:
            choice, decided_by = repair.PICKERS[step](plan, state, names), DecidedBy(step)
        if choice in names:
            move_floor(decision, choice, decided_by)
            return
    decision.end(EndReason.NO_HANDOFF)
