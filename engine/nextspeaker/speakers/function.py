"""Speakers that are Python functions."""

import asyncio

from msgspec.structs import replace

from nextspeaker.base.text import quoted, well_formed
from nextspeaker.conversation.routing import as_hint
from nextspeaker.conversation.turn import Reply
from nextspeaker.speakers.context import CannotSpeakError, StepResult, TurnContext, record_turn
from nextspeaker.tools import functions


async def speak(context: TurnContext) -> StepResult:
    function = context.services.functions.find(context.bindings, context.speaker.call)
    name, turn = quoted(context.state.speaker), await context.as_turn()
    context.running_code = True
    try:
        async with asyncio.timeout(seconds := context.speaker.timeout):
            result = await functions.call(function, turn)
    except TimeoutError:
        detail = f"{name} gave no reply within its timeout of {seconds:g} s; it may yet take effect"
        raise CannotSpeakError(detail) from None
    except functions.CodeError as error:
        raise CannotSpeakError(f"{name} raised {error}") from None
    if result is None:
        return context.passed()
    reply = result if isinstance(result, Reply) else Reply(result)
    updates = context.checked_updates(reply.variables)
    write = context.draft.write_exactly if reply is result else context.draft.write
    write(context.services.limits.checked_text(f"the reply of {name}", reply.text))
    message, hint = context.draft.finish()
    if reply.next:
        hint = as_hint(context.plan, well_formed(str(reply.next)))
    return record_turn(replace(message, variables=updates, warning=context.warning), hint)
