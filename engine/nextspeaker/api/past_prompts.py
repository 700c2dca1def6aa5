"""Finding the model calls of one turn in a log, to rebuild their requests."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from nextspeaker.api import arguments
from nextspeaker.base.text import byte_size, quoted
from nextspeaker.conversation.events import (
    Event,
    Handoff,
    MemberReplied,
    Message,
    ReplyRejected,
    SelectionFailed,
    Summarized,
    ToolCalled,
)
from nextspeaker.conversation.fold import apply
from nextspeaker.conversation.phases import Speaking
from nextspeaker.conversation.state import State, blank_state
from nextspeaker.conversation.views import Prompt, RequestDetails
from nextspeaker.conversation.visibility import OPERATOR
from nextspeaker.errors import InvalidInputError, NotFoundError
from nextspeaker.providers.meter import Meter
from nextspeaker.providers.sent import Sent
from nextspeaker.runtime.large_calls import Load
from nextspeaker.runtime.runtime import Runtime
from nextspeaker.speakers.context import TurnContext
from nextspeaker.speakers.draft import Draft
from nextspeaker.speakers.history import History
from nextspeaker.speakers.outline import Outline
from nextspeaker.speakers.rebuilding import Expect, Purpose, rebuild
from nextspeaker.speakers.sent_requests import requests_in
from nextspeaker.stores.reading import log_of

_Answer = Message | ToolCalled | ReplyRejected | Summarized | Handoff | SelectionFailed


class _Call(NamedTuple):
    purpose: Purpose
    basis: State  # that its step began with
    member: str
    requests: list[Sent]  # its own, after the earlier ones of its step


async def rebuilt(runtime: Runtime, head: State, turn: int, load: Load) -> Prompt:
    if not arguments.not_negative("turn", turn):
        raise InvalidInputError("turns are numbered from 1", "BAD_TURN")
    if turn > (last := head.turns + (not head.end_reason or bool(head.attempt.restarts))):
        message = f"conversation {quoted(head.id)} has no turn {turn}; its last is {last}"
        raise NotFoundError(message, "NO_SUCH_TURN")
    calls = await _answered_calls(runtime, head, turn)
    if turn > head.turns:
        calls += _unanswered_calls(head)
    found, size = list[tuple[str, RequestDetails]](), 0

    async def expect(more: int) -> None:
        load.check_reply(size + more, "read it from the store, with no server")
        await load.hold(more)

    for call in calls:
        if request := await _rebuild(runtime, call, load, expect):
            await expect(request_size := byte_size(request[0]))
            size += request_size
            found.append(request)
    return Prompt(
        requests=tuple(text for text, _ in found),
        exact=all(details.exact for _, details in found),
        details=tuple(details for _, details in found),
    )


async def _answered_calls(runtime: Runtime, head: State, turn: int) -> list[_Call]:
    state = blank_state(head.address, head.create_time)
    states: dict[int, State] = {}
    calls: list[_Call] = []
    async for event in log_of(runtime.store, head):
        if state.turns > turn:
            break
        if state.turns >= turn - 1:
            states[state.last_seq] = replace(state, bindings=head.bindings_at(state.last_seq))
            # A selection comes after the turn that it routes has been counted.
            if state.turns + (_purpose_of(event) != "select") == turn:
                calls += _calls_behind(event, states)
        state = apply(state, event)
    return calls


def _calls_behind(event: Event, states: dict[int, State]) -> Iterator[_Call]:
    body, purpose = event.body, _purpose_of(event)
    if isinstance(body, MemberReplied):
        body = replace(body.message, usage=body.usage, group="")
    if not isinstance(body, _Answer) or (isinstance(body, Message) and body.group):
        return  # a member's message is a copy of its reply
    requests = requests_in(body.sent)
    for count, sent in enumerate(requests, 1):
        yield _Call(purpose, states[sent.after_seq], sent.member, requests[:count])
    if not requests and body.usage.model_calls:  # it was interrupted, or stored as format 1
        yield _Call(purpose, states[event.seq - 1], getattr(body, "speaker", ""), [Sent()])


def _purpose_of(event: Event) -> Purpose:
    if event.handoff or event.selection_failed:
        return "select"
    return "summary" if event.summarized else "reply"


def _unanswered_calls(head: State) -> list[_Call]:
    """Those that are under way, or that failed and are made again after a pause."""
    speaking = (it.speaker for it in head.voices if isinstance(it.phase, Speaking))
    return [_Call("reply", head, speaker, [Sent()]) for speaker in speaking]


async def _rebuild(
    runtime: Runtime, call: _Call, load: Load, expect: Expect
) -> tuple[str, RequestDetails] | None:
    voice = call.basis.voice(call.member)
    plan = await runtime.catalog.plan_of(voice)
    if call.purpose != "select" and plan.speakers[voice.speaker].kind != "llm":
        return None
    context = TurnContext(
        runtime.services,
        plan,
        await runtime.bindings.find(voice, plan),
        voice,
        await History.of(runtime.store, voice),
        Draft(plan, voice.speaker, voice.turns + 1, attempt=1, publish=lambda _: None),
        Meter(),
        call.basis.variables,
    )
    outline = Outline(runtime.store, voice, OPERATOR, load.hold)
    await outline.catch_up(voice.last_seq)
    return await rebuild(context, call.purpose, call.requests, outline, expect)
