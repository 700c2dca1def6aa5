"""Keeping a summary of what has fallen out of a speaker's window."""

from functools import partial
from typing import Self

from msgspec.structs import replace

from nextspeaker.base import tokens
from nextspeaker.base.off_loop import without_stalling
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Summarized
from nextspeaker.conversation.limits import record_within_turn
from nextspeaker.conversation.values import NO_USAGE
from nextspeaker.conversation.visibility import OPERATOR, PUBLIC, hears
from nextspeaker.memory.prompts import summary_prompt, wording_of
from nextspeaker.memory.window import Entry, MemoryWindow, fill_window
from nextspeaker.plan.plan import FULL_MEMORY
from nextspeaker.providers.calls import ModelRequest, Unwatched
from nextspeaker.providers.model_caller import Target
from nextspeaker.replies.reader import without_reasoning
from nextspeaker.speakers.context import StepResult, TurnContext
from nextspeaker.speakers.prompting import fitted_request
from nextspeaker.speakers.sent_requests import sent_by

_SHORTEST_SUMMARY = 128
_LARGEST_BATCH = 8192


async def summarize(context: TurnContext, earlier: Summarized) -> StepResult | None:
    """None if nothing has fallen out since `earlier`. A long backlog takes several steps."""
    shared, viewer = context.history.summarizing[earlier.viewer], earlier.viewer
    async with shared.lock:
        if not (shared.latest and shared.latest.through_seq > earlier.through_seq):
            shared.latest = summary = await _next_summary(context, earlier)
            return StepResult(partial(record_within_turn, bodies=[summary])) if summary else None
        copy = replace(shared.latest, usage=NO_USAGE, sent="")

    def store_unless_its_maker_has(decision: Decision) -> None:
        if decision.state.summaries.get(viewer) == context.state.summaries.get(viewer):
            decision.add(copy)

    return StepResult(store_unless_its_maker_has)


class Backlog:
    """The messages that a summary is to take in. One request takes as many as fit, oldest first."""

    def __init__(self, context: TurnContext, earlier: Summarized, entries: list[Entry]) -> None:
        self._earlier = earlier
        self._entries = entries
        self._wording = wording_of(context.plan, context.state.speaker)
        self._max_reply_bytes = context.services.limits.message_bytes
        self.max_tokens = max(context.memory.max_tokens // 4, _SHORTEST_SUMMARY)
        self.through_seq = 0  # the last message in the latest request

    @classmethod
    async def of(cls, context: TurnContext, earlier: Summarized) -> Self | None:
        speaker, history, memory = context.state.speaker, context.history, context.memory
        window_of = partial(history.window, speaker, memory, through=context.state.heard_through)
        window = await window_of()
        if not window.cut:
            return None
        viewer = earlier.viewer or PUBLIC
        entries = [
            entry
            for entry in await history.after(earlier.through_seq)
            if entry.message.text and hears(viewer, entry.message.speaker, entry.message.audience)
        ]
        if not entries or entries[0].seq >= window.entries[0].seq:
            return None
        # The older half of the window is summarized too, so that the next few turns need no call.
        recent = await window_of(memory.max_tokens // 2)
        entries = [it.without_form() for it in entries if it.seq < recent.entries[0].seq]
        for entry in entries:
            await history.open(entry)
        return cls(context, earlier, entries)

    async def request(self, target: Target) -> ModelRequest:
        prompt = partial(
            summary_prompt, self._wording, self._earlier.text, max_tokens=self.max_tokens
        )
        return await fitted_request(
            target, self._oldest, prompt, max_reply_bytes=self._max_reply_bytes
        )

    async def _oldest(self, room: int | None) -> MemoryWindow:
        # A window keeps the first entries that it is given, which here are the oldest.
        most = room or _LARGEST_BATCH
        batch = await without_stalling(fill_window, self._entries, OPERATOR, FULL_MEMORY, most)
        self.through_seq = batch.entries[0].seq
        return batch._replace(entries=batch.entries[::-1])


def _within(text: str, most: int) -> str:
    return text if tokens.count(text) <= most else tokens.shortened(text, most)


async def _next_summary(context: TurnContext, earlier: Summarized) -> Summarized | None:
    if not (backlog := await Backlog.of(context, earlier)):
        return None
    completion, _ = await context.services.model_caller.ask(
        context.speaker.models, backlog.request, Unwatched(), context.meter
    )
    text = await without_stalling(without_reasoning, completion.text) or earlier.text
    return Summarized(
        viewer=earlier.viewer,
        text=await without_stalling(_within, text, backlog.max_tokens),
        through_seq=backlog.through_seq,
        usage=context.meter.usage,
        sent=sent_by(context),
    )
