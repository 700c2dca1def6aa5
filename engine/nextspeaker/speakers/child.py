"""Speakers that are whole graphs.

The turn's first step starts a child, and its last repeats the child's last public message.
"""

from functools import partial

from nextspeaker.conversation.events import Message
from nextspeaker.conversation.family import start_child
from nextspeaker.conversation.typed_turns import typed
from nextspeaker.conversation.visibility import PUBLIC
from nextspeaker.speakers.context import StepResult, TurnContext


async def start(context: TurnContext) -> StepResult:
    """The child's task is the last thing that this speaker heard."""
    heard = await context.history.last_words(context.state.speaker, context.state.heard_through)
    task = heard.text if heard else context.history.task
    attachments = heard.attachments if heard else context.history.task_attachments
    return StepResult(partial(start_child, task=task, attachments=attachments))


async def finish(context: TurnContext, child_id: str) -> StepResult:
    state = context.state
    child, history = await context.history.of_child(child_id)
    if (last := await history.last_words(PUBLIC)) is None:
        return context.passed()
    sets = {name.casefold() for name in context.speaker.sets}
    results = {name: value for name, value in child.variables.items() if name.casefold() in sets}
    data = last.data if context.speaker.output else {}
    turn = typed(context.plan, state.speaker, data, context.services.limits, last.text)
    return context.record_turn(
        Message(
            speaker=state.speaker,
            text=last.text,
            raw=last.text,
            turn=context.turn,
            truncated=last.truncated,
            variables=context.checked_updates(results | turn.variables),
            data=turn.data,
            attachments=last.attachments,
            sources=last.sources,
        )
    )
