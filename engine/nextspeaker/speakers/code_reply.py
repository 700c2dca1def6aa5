"""The turn of a function or a remote speaker, from its `Reply`."""

from msgspec.structs import replace

from nextspeaker.base.off_loop import without_stalling
from nextspeaker.base.text import quoted, well_formed
from nextspeaker.conversation.attachments import accepted
from nextspeaker.conversation.routing import as_hint
from nextspeaker.conversation.turn import Reply
from nextspeaker.conversation.typed_turns import Typed, typed
from nextspeaker.replies.reader import reader_for
from nextspeaker.speakers.context import StepResult, TurnContext


async def record_reply(
    context: TurnContext, reply: Reply, *, reads_hints: bool = True, is_question: bool = False
) -> StepResult:
    """A question comes before the result, so it needs no data."""
    name, limits, draft = context.state.speaker, context.services.limits, context.draft
    text = limits.checked_text(f"the reply of {quoted(name)}", reply.text)
    reader = reader_for(context.plan, name, is_exact=True)
    said = await without_stalling(reader.feed, text, last=True) if reads_hints else text.strip()
    turn = (
        Typed(said, {}, {})
        if is_question
        else await without_stalling(typed, context.plan, name, reply.data, limits, said)
    )
    updates = context.checked_updates({**reply.variables, **turn.variables})
    attachments = accepted(reply.attachments, limits)
    draft.write_exactly(turn.text)
    message = replace(
        (await draft.finish())[0],
        raw=text,
        variables=updates,
        data=turn.data,
        attachments=attachments,
        warning=context.warning,
    )
    hint = as_hint(context.plan, well_formed(str(reply.next))) if reply.next else reader.hint
    return context.record_turn(message, hint)
