"""Speakers that are whole graphs.

The turn's first step starts a child, and its last repeats the child's last public message.
"""

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Message
from nextspeaker.conversation.family import start_child
from nextspeaker.conversation.typed_turns import typed
from nextspeaker.conversation.visibility import PUBLIC
from nextspeaker.memory.window import Entry
from nextspeaker.speakers.context import StepResult, TurnContext


async def start(context: TurnContext) -> StepResult:
    """The child's task is the last thing that this speaker heard."""
    heard = await context.history.last_words(
        context.state.speaker, _is_in_place, context.state.heard_through
    )
    task = heard.text if heard else context.history.task
    attachments = heard.attachments if heard else context.history.task_attachments

    def decide(decision: Decision) -> None:
        if not decision.whole.state.paused:  # a member's other results are stored during a pause
            start_child(decision, task, attachments)

    return StepResult(decide)


async def finish(context: TurnContext, child_id: str) -> StepResult:
    state = context.state
    child, history = await context.history.of_child(child_id)
    # A member's reply may be a vote, which a bystander's post must not cast.
    counts = _is_turn if state.speaker in context.plan.members else _is_in_place
    if (last := await history.last_words(PUBLIC, counts)) is None:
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


def _is_turn(entry: Entry) -> bool:
    return bool(entry.stored.turn) and not entry.stored.interrupted


def _is_in_place(entry: Entry) -> bool:
    """A post that was made during a reply is read after it, but does not take its place."""
    was_made_meanwhile = entry.was_moved or entry.stored.queued_posts
    return _is_turn(entry) or not (entry.stored.turn or was_made_meanwhile)
