"""Speakers that are Python functions."""

import asyncio

from msgspec.structs import replace

from nextspeaker.authoring.compiled import Function
from nextspeaker.base.text import quoted
from nextspeaker.conversation.turn import Reply
from nextspeaker.speakers.code_reply import record_reply
from nextspeaker.speakers.context import CannotSpeakError, StepResult, TurnContext
from nextspeaker.speakers.typed_reply import read_written
from nextspeaker.tools import functions
from nextspeaker.tools.threads import NoThreadError


async def speak(context: TurnContext) -> StepResult:
    function = context.services.functions.find(context.bindings, context.speaker.call)
    return await speak_through(function, context)


async def speak_through(function: Function, context: TurnContext) -> StepResult:
    name, turn = quoted(context.state.speaker), await context.as_turn()
    threads, seconds = context.services.functions.threads, context.speaker.timeout
    try:
        async with (
            functions.thread_for(function, threads, turn.tenant, seconds) as thread,
            asyncio.timeout(seconds),
        ):
            context.running_code = True
            result = await functions.call(function, turn, thread=thread)
    except NoThreadError as error:
        raise CannotSpeakError(f"{name} was not run: {error}") from None
    except TimeoutError:
        detail = f"{name} gave no reply within its timeout of {seconds:g} s; it may yet take effect"
        raise CannotSpeakError(detail) from None
    except functions.CodeError as error:
        raise CannotSpeakError(f"{name} raised {error}") from None
    if result is None:
        return context.passed()
    limits = context.services.limits
    if isinstance(result, Reply):
        return await record_reply(context, result)
    if context.speaker.output and not isinstance(result, str):
        return await record_reply(context, Reply(data=result))
    context.draft.write(limits.checked_text(f"the reply of {name}", result))
    reading = read_written(context) if context.speaker.output else context.draft.finish()
    message, hint = await reading
    return context.record_turn(replace(message, warning=context.warning), hint)
