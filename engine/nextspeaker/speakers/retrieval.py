"""Searching for a speaker before its turn.

It is a step of its own, and what it finds is stored. So every call of the turn is shown the same,
also after a crash.
"""

from contextlib import aclosing
from functools import partial

from msgspec.structs import replace

from nextspeaker.base.off_loop import without_stalling
from nextspeaker.conversation.child_ids import are_fellows
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Retrieved
from nextspeaker.conversation.passages import Passage, Recalled
from nextspeaker.conversation.values import Role
from nextspeaker.memory.window import JUST_HEARD
from nextspeaker.plan.plan import FULL_MEMORY
from nextspeaker.search.excerpts import best_offset
from nextspeaker.speakers.context import StepResult, TurnContext

_LAST_MESSAGES = replace(FULL_MEMORY, kind="message_buffer", max_messages=JUST_HEARD)


async def retrieve(context: TurnContext) -> StepResult:
    query = await _question(context)
    retrieved = Retrieved(
        speaker=context.state.speaker,
        turn=context.turn,
        passages=await _passages(context, query),
        recalled=await _recalled(context, query),
    )
    return StepResult(partial(Decision.add, body=retrieved))


async def _question(context: TurnContext) -> str:
    """What it was just asked, newest first, since an embedding model reads only so far."""
    name, history = context.state.speaker, context.history
    through = context.state.heard_through
    window = await history.window(name, _LAST_MESSAGES, for_model=False, through=through)
    # A reply that was cut off has answered nothing.
    window = window._replace(entries=[it for it in window.entries if not it.stored.interrupted])
    asked = window.just_heard_by(name) or window.entries[-1:]
    is_everything = len(asked) == len(window.entries) and not window.cut
    needs_task = is_everything and all(it.message.role is not Role.HUMAN for it in asked)
    return "\n".join([*(it.message.text for it in reversed(asked)), history.task * needs_task])


async def _passages(context: TurnContext, query: str) -> tuple[Passage, ...]:
    if not (wanted := context.speaker.knowledge):
        return ()
    knowledge, tenant = context.services.knowledge, context.state.tenant
    find = partial(
        knowledge.collections, tenant, wanted.collections, context.plan, context.bindings.folder
    )
    return tuple(await knowledge.searcher.passages(find, query, wanted.top_k))


async def _recalled(context: TurnContext, query: str) -> tuple[Recalled, ...]:
    """Nothing that it remembers anyway, and nothing twice, though forks hold copies."""
    if not (recall := context.memory.recall):
        return ()
    state, scope = context.state, context.recall_scope
    window = await context.window(_least_room(context))
    if scope.conversation_id and not window.cut:
        return ()
    known = {(entry.stored.speaker, entry.stored.text) for entry in window.entries}
    first_remembered = window.entries[0].seq if window.entries else state.last_seq + 1
    scope = replace(scope, skip_from=(state.id, first_remembered))
    recalled: list[Recalled] = []
    hits = context.services.knowledge.searcher.messages(scope, query, with_neighbours=True)
    async with aclosing(hits):
        async for hit in hits:
            said = (hit.message.speaker, hit.message.text)
            if said in known or are_fellows(state.id, hit.conversation_id):
                continue
            known.add(said)
            offset = await without_stalling(best_offset, hit.message.text, query)
            recalled.append(
                Recalled(
                    conversation_id=hit.conversation_id, seq=hit.seq, score=hit.score, offset=offset
                )
            )
            if len(recalled) == recall.top_k:
                break
    return tuple(recalled)


def _least_room(context: TurnContext) -> int | None:
    """What its window is sure of, in a model whose context also holds findings and instructions."""
    sizes = [model.context_tokens for model in context.speaker.models if model.context_tokens]
    return min(sizes) // 4 if sizes else None
