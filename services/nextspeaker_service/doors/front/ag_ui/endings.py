"""Where a conversation stands, as the event that ends a run."""

from collections.abc import Sequence
from typing import Any

import msgspec
from ag_ui.core import (
    Interrupt,
    RunAgentInput,
    RunFinishedCancelledOutcome,
    RunFinishedEvent,
    RunFinishedInterruptOutcome,
    RunFinishedOutcome,
    RunFinishedSuccessOutcome,
    TokenUsage,
)

from nextspeaker import EndReason, Usage, Waiting
from nextspeaker.api.hosting.visits import Standing
from nextspeaker_service.access.visits import Visit
from nextspeaker_service.doors.front.ag_ui.requests import VERDICT_SCHEMA
from nextspeaker_service.doors.front.standings import notice, pause_error

_NOT_CUT_SHORT = (None, EndReason.TERMINATED, EndReason.COMPLETED, EndReason.NO_HANDOFF)


async def finished(
    run: RunAgentInput, visit: Visit, standing: Standing, not_due: Sequence[str]
) -> RunFinishedEvent:
    if standing.paused:
        raise pause_error(standing.paused)
    details = {
        "status": standing.status,
        "end_reason": standing.end_reason,
        "waiting": standing.waits,
        "notice": notice(standing, visit.seat),
        "form": await visit.form() if standing.waits else None,
        "not_due": not_due,
    }
    return RunFinishedEvent(
        thread_id=run.thread_id,
        run_id=run.run_id,
        outcome=_outcome(standing, visit),
        usage=[_tokens(standing.usage)] if standing.usage.total_tokens else None,
        metadata={"nextspeaker": msgspec.to_builtins(details)},
    )


def _outcome(standing: Standing, visit: Visit) -> RunFinishedOutcome:
    # A client runs no more until it has answered each interrupt, so a customer gets only their own.
    if interrupts := [
        _interrupt(it, visit.seat)
        for it in standing.waits
        if it.approval and (it.speaker == visit.seat or visit.could_take_any_seat)
    ]:
        return RunFinishedInterruptOutcome(interrupts=interrupts)
    if standing.end_reason in _NOT_CUT_SHORT:
        return RunFinishedSuccessOutcome()
    return RunFinishedCancelledOutcome()


def _interrupt(waiting: Waiting, seat: str) -> Interrupt:
    approval = waiting.approval
    assert approval is not None
    call: dict[str, Any] = {"seat": waiting.speaker, "tool": approval.tool}
    question = f"Waiting for approval from {waiting.speaker}."
    if waiting.speaker == seat:
        call["arguments"] = approval.arguments
        question = f"Run {approval.tool} with {approval.arguments}?"
    return Interrupt(
        id=approval.id,
        reason="confirmation",
        message=question,
        response_schema=VERDICT_SCHEMA,
        expires_at=waiting.deadline.isoformat() if waiting.deadline else None,
        metadata={"nextspeaker": call},
    )


def _tokens(usage: Usage) -> TokenUsage:
    return TokenUsage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        total_tokens=usage.total_tokens,
        cached_input_tokens=usage.cached_tokens or None,  # a zero would claim that it was reported
    )
