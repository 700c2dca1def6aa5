"""Speakers that are Python functions."""

import asyncio

from msgspec.structs import replace

from nextspeaker.base.text import quoted, well_formed
from nextspeaker.conversation.attachments import accepted
from nextspeaker.conversation.routing import as_hint
from nextspeaker.conversation.turn import Reply
from nextspeaker.conversation.typed_turns import typed
from nextspeaker.replies.reader import reader_for
from nextspeaker.speakers.context import CannotSpeakError, StepResult, TurnContext, record_turn
from nextspeaker.speakers.typed_reply import read_written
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
    limits = context.services.limits
    if isinstance(result, Reply):
        return _as_turn(context, result)
    if context.speaker.output and not isinstance(result, str):
        return _as_turn(context, Reply(data=result))
    context.draft.write(limits.checked_text(f"the reply of {name}", result))
    message, hint = read_written(context) if context.speaker.output else context.draft.finish()
    return record_turn(replace(message, warning=context.warning), hint)


def _as_turn(context: TurnContext, reply: Reply) -> StepResult:
    name, limits, draft = context.state.speaker, context.services.limits, context.draft
    text = limits.checked_text(f"the reply of {quoted(name)}", reply.text)
    reader = reader_for(context.plan, name, is_exact=True)
    turn = typed(context.plan, name, reply.data, limits, reader.feed(text, last=True))
    updates = context.checked_updates({**reply.variables, **turn.variables})
    attachments = accepted(reply.attachments, limits)
    draft.write_exactly(turn.text)
    message = replace(
        draft.finish()[0],
        raw=text,
        variables=updates,
        data=turn.data,
        attachments=attachments,
        warning=context.warning,
    )
    hint = as_hint(context.plan, well_formed(str(reply.next))) if reply.next else reader.hint
    return record_turn(message, hint)
