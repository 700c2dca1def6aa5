"""Searching for a speaker before its turn.

It is a step of its own, and what it finds is stored. So every call of the turn is shown the same,
also after a crash.
"""

import asyncio
from contextlib import aclosing
from functools import partial

from msgspec.structs import replace

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Retrieved, Role
from nextspeaker.conversation.passages import Passage, Recalled
from nextspeaker.plan.plan import FULL_MEMORY
from nextspeaker.search.excerpts import best_offset
from nextspeaker.speakers.context import StepResult, TurnContext

_MESSAGES_IN_QUERY = replace(FULL_MEMORY, kind="message_buffer", max_messages=3)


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
    """What it was just asked, newest first: back to its own last words, or to a person's."""
    name, history = context.state.speaker, context.history
    window = await history.window(name, _MESSAGES_IN_QUERY, for_model=False)
    asked: list[str] = []
    has_person = False
    for entry in reversed(window.entries):
        message = entry.message
        is_person = message.role is Role.HUMAN
        if (asked and message.speaker == name) or (has_person and not is_person):
            return "\n".join(asked)
        asked.append(message.text)
        has_person |= is_person
    return "\n".join(asked if has_person or window.cut else [*asked, history.task])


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
    state, scope, window = context.state, context.recall_scope, await context.window()
    if scope.conversation_id and not window.cut:
        return ()
    known = {(entry.stored.speaker, entry.stored.text) for entry in window.entries}
    first_remembered = window.entries[0].seq if window.entries else state.last_seq + 1
    scope = replace(scope, skip_from=(state.id, first_remembered))
    recalled: list[Recalled] = []
    hits = context.services.knowledge.searcher.messages(scope, query, with_neighbours=True)
    async with aclosing(hits):
        async for hit in hits:
            if (said := (hit.message.speaker, hit.message.text)) in known:
                continue
            known.add(said)
            offset = await asyncio.to_thread(best_offset, hit.message.text, query)
            recalled.append(
                Recalled(
                    conversation_id=hit.conversation_id, seq=hit.seq, score=hit.score, offset=offset
                )
            )
            if len(recalled) == recall.top_k:
                break
    return tuple(recalled)
