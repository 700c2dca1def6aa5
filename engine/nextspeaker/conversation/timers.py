"""What happens to a conversation that is not running, when nobody acts."""

from datetime import datetime, timedelta

from nextspeaker.conversation import approvals, commands, routing
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Passed
from nextspeaker.conversation.state import State
from nextspeaker.conversation.values import DecidedBy, EndReason, PauseReason
from nextspeaker.conversation.voices import voices
from nextspeaker.replies.hints import Hint

_LONGEST_OUTAGE_DELAY = 60


def due_time(state: State) -> datetime | None:
    if state.live_child_id:
        return None  # the child's timers are the ones that run
    if state.paused:
        delay = timedelta(seconds=min(2 ** min(state.outages, 16), _LONGEST_OUTAGE_DELAY))
        heals = state.paused.reason is PauseReason.PROVIDER_UNAVAILABLE
        retry_time = state.paused.retry_time or state.update_time
        return max(state.update_time + delay, retry_time) if heals else None
    if state.waiting:
        return min(filter(None, (*map(_deadline, state.voices), state.expire_time)), default=None)
    return None


def _deadline(voice: State) -> datetime | None:
    return voice.waiting.deadline if voice.waiting and not voice.live_child_id else None


def act_if_due(decision: Decision) -> None:
    state = decision.state
    if (due := due_time(state)) is None or due > decision.now:
        return
    if state.expire_time and state.expire_time <= decision.now:
        decision.end(EndReason.MAX_DURATION)
    elif state.paused:
        commands.resume(decision, state.turns_before_pause)
    else:
        for voice in voices(decision):
            waiting, deadline = voice.state.waiting, _deadline(voice.state)
            if waiting is None or deadline is None or deadline > decision.now:
                continue
            if waiting.approval:
                approvals.time_out(voice, waiting)
            else:
                time_out(voice)


def time_out(decision: Decision) -> None:
    plan, state = decision.plan, decision.state
    target = plan.speakers[state.speaker].on_timeout
    routing.take_turn(
        decision,
        Passed(speaker=state.speaker, turn=state.turns + 1, timed_out=True),
        Hint(target) if target else None,
        DecidedBy.TIMEOUT,
    )
