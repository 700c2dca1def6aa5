"""Keeping a summary of what has fallen out of a speaker's window."""

from functools import partial

from nextspeaker import tokens
from nextspeaker.conversation import midturn
from nextspeaker.conversation.events import Summarized
from nextspeaker.conversation.reply import ReplyReader
from nextspeaker.graph.memory import FULL
from nextspeaker.memory.audience import OPERATOR, PUBLIC, hears
from nextspeaker.memory.prompts import summary_prompt
from nextspeaker.memory.window import Recollection, recall
from nextspeaker.providers.calls import Unwatched
from nextspeaker.speakers.floor import Floor, Step
from nextspeaker.speakers.prompting import fitted_request

_SHORTEST_SUMMARY = 128
_LARGEST_BATCH = 8192


async def summarize(floor: Floor, earlier: Summarized) -> Step | None:
    """None if nothing has fallen out since `earlier`. A long backlog takes several steps."""
    speaker, history, memory = floor.state.speaker, floor.history, floor.memory
    window = await history.recall(speaker, memory)
    if not window.cut:
        return None
    viewer = earlier.viewer or PUBLIC
    backlog = [
        entry
        for entry in await history.after(earlier.through_seq)
        if entry.message.text and hears(viewer, entry.message.speaker, entry.message.audience)
    ]
    if not backlog or backlog[0].seq >= window.entries[0].seq:
        return None
    # Running half a window ahead saves a call on every turn.
    recent = await history.recall(speaker, memory, memory.max_tokens // 2)
    backlog = [entry for entry in backlog if entry.seq < recent.entries[0].seq]
    most, through = max(memory.max_tokens // 4, _SHORTEST_SUMMARY), 0

    async def oldest(room: int | None) -> Recollection:
        nonlocal through
        # A window of the backlog read backward is as much of its start as fits.
        batch = recall(backlog, OPERATOR, FULL, room or _LARGEST_BATCH)
        through = batch.entries[0].seq
        return batch._replace(entries=batch.entries[::-1])

    compose = partial(
        fitted_request,
        recall=oldest,
        prompt=partial(summary_prompt, earlier.text, max_tokens=most),
        max_reply_bytes=floor.resources.limits.message_bytes,
    )
    completion, _ = await floor.resources.asker.ask(
        floor.graph.models[speaker], compose, Unwatched()
    )
    text = ReplyReader("", None).feed(completion.text, last=True) or earlier.text
    summary = Summarized(
        viewer=earlier.viewer,
        text=text if tokens.count(text) <= most else tokens.shortened(text, most),
        through_seq=through,
        usage=completion.usage,
    )
    return Step(partial(midturn.record, bodies=[summary]))
