"""A visitor's first utterance, with the history that they bring.

That history is only their word. So all of it is stored as said by their own seat, out of turn, or
as part of the task. None of it appears under another speaker's name, or is read for hints.
"""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from nextspeaker.api import arguments
from nextspeaker.api.hosting.visits.values import Earlier, Utterance
from nextspeaker.api.hosting.visits.visitor import Visitor
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.json_values import plain_data
from nextspeaker.base.text import byte_size, well_formed
from nextspeaker.conversation import commands, posts
from nextspeaker.conversation.attachments import accepted
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Message
from nextspeaker.conversation.state import blank_state
from nextspeaker.conversation.values import Role
from nextspeaker.errors import InvalidInputError
from nextspeaker.runtime.clock import now

_MOST_ENTRIES = 1000
_LEAD_INS = {
    "system": "For context: ",
    "user": "",
    "assistant": "I was answered: ",
    "tool": "A tool of mine gave: ",
}


async def start(visitor: Visitor, utterance: Utterance, request_id: str) -> int:
    """Gives the `seq` that holds the utterance, or 0 if it is to be posted once a seat is asked."""
    engine, limits = visitor.engine, visitor.engine._config.input_limits
    graph = await engine._graph(visitor.place.graph)
    address = engine._address(visitor.place.conversation_id)
    history = _checked(utterance.history, limits)
    seed, labels = secrets.randbits(31), arguments.labels(utterance.labels)
    begin = partial(commands.start, opening="", variables={}, seed=seed, labels=labels)

    begin(rehearsal := Decision(graph.plan, blank_state(address, time := now()), time), task="")
    opens_with_seat = bool(rehearsal.state.awaited_seats)
    is_turn = opens_with_seat and visitor.seat in graph.plan.seats
    has_form = is_turn and bool(graph.plan.speakers[visitor.seat].output)
    post = _post(visitor, utterance.fitted(to_form=has_form), limits)
    if is_turn:

        def decide(decision: Decision) -> None:
            begin(decision, task="")
            for it in history:
                decision.add(_as_note(visitor, it))
            decision.receipt_seq = decision.state.last_seq + 1
            posts.post(decision, post, limits)

        await engine._store_start(address, graph, engine._request(request_id, "post"), decide)
        return rehearsal.state.last_seq + len(history) + 1

    is_task = not (opens_with_seat or graph.plan.starting_seat)
    if is_task:
        _check_is_a_task(post)
        history.append(Earlier("user", post.text, post.attachments))
    as_task = partial(
        begin,
        task=limits.checked_text("the task", "\n\n".join(filter(None, map(_worded, history)))),
        attachments=accepted([file for it in history for file in it.attachments], limits),
    )
    await engine._store_start(
        address, graph, engine._request(request_id * is_task, "post"), as_task
    )
    return int(is_task)


def _post(visitor: Visitor, utterance: Utterance, limits: InputLimits) -> posts.Post:
    return posts.Post(
        text=limits.checked_text("text", utterance.text),
        speaker=visitor.seat,
        author=visitor.author,
        next=limits.checked_text("next", utterance.next),
        variables=utterance.variables,
        data=plain_data(utterance.data),
        attachments=accepted(utterance.attachments, limits),
    )


def _check_is_a_task(post: posts.Post) -> None:
    if post.next or post.variables or post.data:
        cause = "no seat opens this graph, so the first message is its task"
        raise InvalidInputError(f"{cause}, and has no `next`, `data` or `variables`", "NOT_A_TURN")
    if not (post.text.strip() or post.attachments):
        raise InvalidInputError("the message has no text and no attachment", "EMPTY_POST")


def _checked(history: Sequence[Earlier], limits: InputLimits) -> list[Earlier]:
    """As a whole, it is held to the limits of one message."""
    if len(history) > _MOST_ENTRIES:
        message = f"the history has {len(history):,} messages, and may have {_MOST_ENTRIES:,}"
        raise InvalidInputError(message, "TOO_LARGE", limit="history")
    limits.check_size("the history", sum(byte_size(it.text) for it in history), "message_bytes")
    files = iter(accepted([file for it in history for file in it.attachments], limits))
    return [
        replace(it, text=well_formed(it.text).strip(), attachments=[next(files) for _ in attached])
        for it in history
        if (attached := it.attachments) or it.text.strip()
    ]


def _as_note(visitor: Visitor, earlier: Earlier) -> Message:
    return Message(
        speaker=visitor.seat,
        author=visitor.author,
        role=Role.HUMAN,
        text=(text := _worded(earlier)),
        raw=text,
        attachments=tuple(earlier.attachments),
    )


def _worded(earlier: Earlier) -> str:
    return _LEAD_INS[earlier.role] + earlier.text
