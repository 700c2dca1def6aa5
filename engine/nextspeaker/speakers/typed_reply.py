"""The turn of a speaker with an `output`, from the JSON that it wrote."""

from functools import partial
from typing import Any

from msgspec.structs import replace

from nextspeaker.base.mending import mended
from nextspeaker.base.off_loop import without_stalling
from nextspeaker.base.text import counted, quoted, well_formed
from nextspeaker.conversation.events import Message, Paused, ReplyRejected
from nextspeaker.conversation.limits import record_within_turn
from nextspeaker.conversation.phases import Speaking
from nextspeaker.conversation.routing import as_hint
from nextspeaker.conversation.typed_turns import Typed, typed
from nextspeaker.conversation.values import PauseReason
from nextspeaker.errors import InvalidInputError, NextspeakerError
from nextspeaker.plan.output import NEXT
from nextspeaker.providers.calls import Completion
from nextspeaker.replies.hints import Hint
from nextspeaker.speakers.context import StepResult, TurnContext
from nextspeaker.speakers.sent_requests import sent_by


async def read_written(context: TurnContext) -> tuple[Message, Hint | None]:
    """From what the draft has been given. Raises NextspeakerError with the last object's fault."""
    await context.draft.complete()
    turn, updates, named = await without_stalling(_last_that_fits, context)
    context.draft.settle_on(turn.text)
    message, _ = await context.draft.finish(usage=context.meter.usage)
    is_hint = context.speaker.routing.hints and isinstance(named, str) and named.strip()
    return (
        replace(
            message,
            data=turn.data,
            variables=updates,
            warning=context.warning,
            sent=sent_by(context),
        ),
        as_hint(context.plan, well_formed(str(named))) if is_hint else None,
    )


def _last_that_fits(context: TurnContext) -> tuple[Typed, dict[str, Any], object]:
    """With the variables that it sets, and its field `next`."""
    output, faults = context.speaker.output, list[NextspeakerError]()
    assert output is not None
    for written in reversed(list(context.draft.objects())):  # one before the last is an example
        named = written.pop(NEXT, None)
        try:
            data = mended(written, output.schema)
            turn = typed(context.plan, context.state.speaker, data, context.services.limits)
            return turn, context.checked_updates(turn.variables), named
        except NextspeakerError as fault:
            faults.append(fault)
    raise faults[0] if faults else InvalidInputError("the reply holds no JSON object", "BAD_DATA")


async def take_or_reject(context: TurnContext, completion: Completion) -> StepResult:
    try:
        return context.record_turn(*await read_written(context))
    except NextspeakerError as fault:
        cause = "the reply was cut off before its end" if completion.truncated else str(fault)
    context.draft.restart()
    name, phase, output = context.state.speaker, context.state.phase, context.speaker.output
    assert isinstance(phase, Speaking)
    assert output is not None
    rejected = ReplyRejected(
        speaker=name,
        turn=context.turn,
        detail=well_formed(cause),
        raw=completion.text,
        usage=context.meter.usage,
        sent=sent_by(context),
    )
    bodies: list[ReplyRejected | Paused] = [rejected]
    if (phase.rejected + 1) % (tries := output.retries + 1) == 0:  # a resume gives as many again
        advice = "; raise model.max_output_tokens" * completion.truncated
        attempts = counted(tries, "attempt")
        detail = f"{quoted(name)} gave no valid reply in {attempts}: {rejected.detail}{advice}"
        bodies.append(Paused(reason=PauseReason.SPEAKER_FAILED, detail=detail))
    return StepResult(partial(record_within_turn, bodies=bodies))
