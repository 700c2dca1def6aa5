"""What follows for a group, after any change: it joins, pauses, waits or goes on."""

from msgspec.structs import replace

from nextspeaker.base.text import quoted
from nextspeaker.conversation import routing
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Joined, Paused, Waiting
from nextspeaker.conversation.limits import budget_spent
from nextspeaker.conversation.phases import Gathering
from nextspeaker.conversation.state import State
from nextspeaker.conversation.values import PauseReason, WaitReason


def settle(decision: Decision) -> None:
    """Replies are stored during a pause, but the floor does not move."""
    if (gathering := decision.state.gathering) and not decision.state.paused:
        if gathering.missing <= 0:
            _join(decision, gathering)
        elif spent := budget_spent(decision):
            decision.end(spent)
        elif pause := _pause_for(gathering):
            _pause(decision, pause)
    if decision.state.gathering:
        _announce(decision)


def _join(decision: Decision, gathering: Gathering) -> None:
    state, dropped = decision.state, decision.wind_up()
    joined = Joined(
        speaker=state.speaker, turn=state.turns + 1, cancelled=gathering.unanswered, usage=dropped
    )
    routing.take_turn(decision, joined, None)


def _pause(decision: Decision, pause: Paused) -> None:
    """Its children are held too, or a post or a timer would set one running in a paused family."""
    decision.add(pause)
    for level in decision.with_descendants():
        own = level.state.paused
        could_go_on = own is None or own.reason is PauseReason.PROVIDER_UNAVAILABLE
        if level is not decision and could_go_on and not level.state.end_reason:
            level.add(Paused(reason=PauseReason.REQUESTED, planned=True))


def _pause_for(gathering: Gathering) -> Paused | None:
    """It pauses if it needs a member who failed. Those at work finish first, so nothing is wasted.

    If those who met an outage would be enough, it is an outage too, which ends by itself.
    """
    failures, spare = gathering.failures, len(gathering.unanswered) - gathering.missing
    if len(failures) <= spare or gathering.is_busy:
        return None
    outage = PauseReason.PROVIDER_UNAVAILABLE
    lasting = [it.reason for it in failures.values() if it.reason is not outage]
    return Paused(
        reason=lasting[0] if len(lasting) > spare else outage,
        detail="; ".join(_named(name, it) for name, it in failures.items()),
        retry_time=max(filter(None, (it.retry_time for it in failures.values())), default=None),
    )


def _named(name: str, failure: Paused) -> str:
    cause, member = failure.detail or "it was paused", quoted(name)
    return cause if member in cause else f"{member}: {cause}"


def _announce(decision: Decision) -> None:
    """It is said again when the last work ends, so that a stream that stops there ends with it."""
    state = decision.state
    has_stopped = decision.before.is_busy and not (state.is_busy or state.paused)
    is_new = decision.before.gathering and not decision.before.waiting  # even if it equals the last
    if (waiting := _awaited(state)) and (has_stopped or is_new or waiting != state.waiting):
        decision.add(waiting)


def _awaited(state: State) -> Waiting | None:
    """One event for all that members wait for. Only the first's approval fits, so those lead."""
    waits = [voice.waiting for voice in state.voices if voice.waiting]
    waits.sort(key=lambda it: (it.approval is None, it.reason is not WaitReason.POST))
    posts = (it for it in waits if it.reason is WaitReason.POST)
    seats = dict.fromkeys(seat for it in posts for seat in it.speakers or (it.speaker,))
    return replace(waits[0], speakers=tuple(seats)) if waits else None
