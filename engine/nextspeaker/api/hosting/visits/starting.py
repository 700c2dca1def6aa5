"""Starting a conversation with a visitor's first utterance."""

import secrets
from functools import partial

from nextspeaker.api import arguments
from nextspeaker.api.hosting.visits.history import checked, post_after_history, worded
from nextspeaker.api.hosting.visits.values import Earlier, Utterance
from nextspeaker.api.hosting.visits.visitor import Visitor
from nextspeaker.conversation import commands
from nextspeaker.conversation.attachments import accepted
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.state import blank_state
from nextspeaker.errors import InvalidInputError
from nextspeaker.runtime.clock import now


async def start(visitor: Visitor, utterance: Utterance, request_id: str) -> int:
    """Gives the `seq` that holds the utterance, or 0 if it is to be posted once a seat is asked."""
    engine, limits = visitor.engine, visitor.engine._config.input_limits
    graph = await engine._graph(visitor.place.graph)
    address = engine._address(visitor.place.conversation_id)
    store = partial(engine._store_start, address, graph)
    request, history = engine._request(request_id, "post"), checked(utterance.history, limits)
    seed, labels = secrets.randbits(31), arguments.labels(utterance.labels)
    begin = partial(commands.start, task="", opening="", variables={}, seed=seed, labels=labels)

    begin(rehearsal := Decision(graph.plan, blank_state(address, time := now()), time))
    opens_with_seat = bool(rehearsal.state.awaited_seats)
    if opens_with_seat and visitor.seat in graph.plan.seats:
        has_form = bool(graph.plan.speakers[visitor.seat].output)
        post = post_after_history(visitor, utterance.fitted(to_form=has_form))

        def begin_and_post(decision: Decision) -> None:
            begin(decision)
            post(decision)

        await store(request, begin_and_post)
        return rehearsal.state.last_seq + len(history) + 1

    said = utterance.fitted(to_form=False)
    text, files = limits.checked_text("text", said.text), accepted(said.attachments, limits)
    steers = said.next or said.variables or said.data
    if not (steers or text.strip() or files):
        raise InvalidInputError("the message has no text and no attachment", "EMPTY_POST")
    if opens_with_seat or graph.plan.starting_seat:
        await store(engine._request(""), begin)
        return 0

    if steers:
        cause = "no seat opens this graph, so the first message is its task"
        raise InvalidInputError(f"{cause}, and has no `next`, `data` or `variables`", "NOT_A_TURN")
    history.append(Earlier("user", text, files))
    task = limits.checked_text("the task", "\n\n".join(filter(None, map(worded, history))))
    files = accepted([file for it in history for file in it.attachments], limits)
    await store(request, partial(begin, task=task, attachments=files))
    return 1
