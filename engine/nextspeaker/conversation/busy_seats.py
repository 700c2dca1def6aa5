"""What a post does when it is not its seat's turn."""

from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.text import quoted
from nextspeaker.conversation import queued_posts
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Message
from nextspeaker.conversation.interruptions import can_interrupt, interrupt
from nextspeaker.conversation.limits import record_within_turn
from nextspeaker.conversation.visibility import hears
from nextspeaker.errors import AbortedError


def post_out_of_turn(
    decision: Decision, said: Message, keep_floor: bool, limits: InputLimits
) -> None:
    state, when_busy = decision.state, decision.plan.speakers[said.speaker].when_busy
    if when_busy == "reject" and state.is_busy:
        message = f"{quoted(state.speaker)} has the floor; post again when it has finished"
        raise AbortedError(message, "BUSY", speaker=state.speaker)
    stops_model = when_busy == "interrupt" and state.is_busy and can_interrupt(decision)
    if stops_model and hears(state.speaker, said.speaker, said.audience):
        interrupt(decision)
        decision.receipt_seq = decision.state.last_seq + 1
        record_within_turn(decision, [said])  # it leads to a call, and no turn limit bounds that
    elif not (stops_model or keep_floor) and _is_queued(decision, said.speaker):
        queued_posts.hold(decision, said, limits)
    else:
        decision.add(said)


def _is_queued(decision: Decision, seat: str) -> bool:
    """A post that cannot interrupt waits too, so that it is not left unanswered."""
    state, when_busy = decision.state, decision.plan.speakers[seat].when_busy
    awaits_approval = when_busy == "queue" and state.waiting and state.waiting.approval
    follows_its_own = any(it.speaker == seat for it in state.queued)
    may_be_a_vote = any(it.state.speaker in it.plan.gates for it in decision.with_ancestors[1:])
    return (
        when_busy in ("queue", "interrupt")
        and bool(state.is_busy or awaits_approval or follows_its_own)
        and decision.plan.may_queue(seat)
        and not may_be_a_vote
    )
