"""Holding a tool call until a seat lets it run."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from nextspeaker.base.text import quoted
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import ApprovalDecided, ToolReturned, Waiting
from nextspeaker.conversation.values import Approval, WaitReason
from nextspeaker.conversation.voices import all_voices
from nextspeaker.errors import AbortedError, PermissionDeniedError
from nextspeaker.plan.guards import GuardError, compile_guard
from nextspeaker.plan.names import name_key
from nextspeaker.plan.plan import Approve


def is_needed(
    conditions: Iterable[Approve], arguments: Mapping[str, Any], variables: Mapping[str, Any]
) -> bool:
    """A `when` that cannot be worked out asks, since this may be just the call that it means."""
    try:
        return any(
            not it.when or compile_guard(it.when, True).holds_for_call(arguments, variables)
            for it in conditions
        )
    except GuardError:
        return True


def ask(decision: Decision, seat: str, tool: str, call_id: str, arguments: str) -> None:
    state, timeout = decision.state, decision.plan.speakers[seat].timeout
    question = (state.tenant, state.id, state.create_time.isoformat(), state.last_seq)
    approval_id = hashlib.sha256(repr(question).encode()).hexdigest()[:20]
    decision.add(
        Waiting(
            speaker=seat,
            reason=WaitReason.POST,
            deadline=decision.now + timedelta(seconds=timeout) if timeout else None,
            turn=state.turns + 1,
            approval=Approval(id=approval_id, tool=tool, arguments=arguments, call_id=call_id),
        )
    )


def decide(
    decision: Decision,
    *,
    approval_id: str,
    approved: bool,
    author: str,
    text: str,
    seats: Sequence[str],
) -> None:
    held = {
        waiting.approval.id: (voice, waiting)
        for voice in all_voices(decision)
        if (waiting := voice.state.waiting) and waiting.approval
    }
    if approval_id not in held:
        due = "another is" if held else "none is"
        message = f"approval {quoted(approval_id)} is not due; {due}"
        raise AbortedError(message, "WRONG_APPROVAL")
    decision, waiting = held[approval_id]
    if seats and name_key(waiting.speaker) not in map(name_key, seats):
        message = f"only {quoted(waiting.speaker)} may decide on this call"
        raise PermissionDeniedError(message, "SEAT_NOT_GRANTED")
    _record(decision, waiting, approved=approved, author=author, text=text.strip())


def time_out(decision: Decision, waiting: Waiting) -> None:
    _record(decision, waiting, timed_out=True)


def _record(decision: Decision, waiting: Waiting, **verdict: Any) -> None:
    approval, state = waiting.approval, decision.state
    assert approval is not None
    decided = ApprovalDecided(
        speaker=waiting.speaker, approval_id=approval.id, tool=approval.tool, **verdict
    )
    decision.add(decided)
    if not decided.approved:
        how = "did not decide in time" if decided.timed_out else "denied this call"
        reason = f" They said: {decided.text}" if decided.text else ""
        decision.add(
            ToolReturned(
                speaker=state.speaker,
                tool=approval.tool,
                call_id=approval.call_id,
                turn=state.turns + 1,
                result=f"{waiting.speaker} {how}, so it was not run.{reason}",
                is_error=True,
            )
        )
