"""What the page of one conversation needs beside its events."""

from functools import partial
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor
from msgspec import Struct
from starlette.datastructures import QueryParams
from starlette.responses import Response

from nextspeaker.api.hosting import several_seats
from nextspeaker.api.hosting.graphs import Plan, portable
from nextspeaker.api.hosting.serving import without_stalling
from nextspeaker.api.hosting.waits import Situation, Wait, plan_running, situation_of
from nextspeaker_protos.v1 import conversations_pb2, events_pb2
from nextspeaker_service.access.admission import Admission
from nextspeaker_service.doors.console.caller import GET, GET_GRAPH, WATCH, viewers
from nextspeaker_service.doors.console.drawings import Drawings
from nextspeaker_service.doors.http.events import seq_in, stream_of_events
from nextspeaker_service.wire import values
from nextspeaker_service.wire.rpcs import RPCS


async def situation(admitted: Admission, query: QueryParams) -> dict[str, Any]:
    """`GetConversation`, with every question that is open and not only the first."""
    found = await situation_of(admitted.engine, _permitted_id(admitted, query))
    return await without_stalling(_situation, admitted, found)


async def speakers(admitted: Admission, query: QueryParams) -> dict[str, Any]:
    plan = await plan_running(admitted.engine, conversation_id := _permitted_id(admitted, query))
    described = [
        {
            "name": name,
            "kind": it.kind,
            "queues": it.when_busy in ("queue", "interrupt") and plan.may_queue(name),
            "has_model": name in plan.model_speakers,
        }
        for name, it in plan.speakers.items()
    ]
    readers = list(viewers(admitted, conversation_id, plan))
    has_several_seats = admitted.caller.is_person and len(readers) > 1
    return {
        "version": plan.version,
        "speakers": described,
        "viewers": ["", *readers] if has_several_seats else readers,
        "seats": _seats(admitted, conversation_id, plan),
        "first_seat": next(iter(plan.family_seats), ""),
    }


async def events_for_all_seats(admitted: Admission, query: QueryParams) -> Response:
    """`WatchConversation`, which takes one viewer, for each that the caller may name."""
    plan = await plan_running(admitted.engine, conversation_id := _permitted_id(admitted, query))
    seats = list(viewers(admitted, conversation_id, plan))
    after_seq = seq_in(query.get("after_seq", "0"))
    follow = partial(several_seats.follow, admitted.engine, conversation_id, seats, after_seq)
    return stream_of_events(admitted.watched(follow, partial(admitted.shown, WATCH)))


async def drawing(drawings: Drawings, admitted: Admission, query: QueryParams) -> dict[str, Any]:
    return await drawings.of(await plan_running(admitted.engine, _permitted_id(admitted, query)))


def _permitted_id(admitted: Admission, query: QueryParams) -> str:
    """Each of these calls tells of a conversation, and also of its graph."""
    admitted.check(GET_GRAPH)
    admitted.check(GET, conversation_id=(conversation_id := query.get("conversation_id", "")))
    return conversation_id


def _seats(admitted: Admission, conversation_id: str, plan: Plan) -> list[str]:
    """Those through which the caller may post."""
    post = RPCS["PostMessage"].operation
    return [
        seat
        for seat in plan.family_seats
        if admitted.may(post, conversation_id=conversation_id, seats=[seat])
    ]


def _situation(admitted: Admission, found: Situation) -> dict[str, Any]:
    conversation = admitted.shown(GET, found.conversation)
    return {
        "conversation": _as_json(conversations_pb2.Conversation.DESCRIPTOR, conversation),
        "questions": [_question(admitted, it) for it in found.waits],
        "unanswered": found.unanswered,
    }


def _question(admitted: Admission, wait: Wait) -> dict[str, Any]:
    return {
        **_as_json(events_pb2.Waiting.DESCRIPTOR, admitted.shown(GET, wait.waiting)),
        "form": wait.form and portable(wait.form.schema),
        "sets": wait.sets,
        "is_in_group": wait.is_in_group,
        "is_for_model": wait.is_for_model,
    }


def _as_json(descriptor: Descriptor, value: Struct) -> dict[str, Any]:
    """As the API's own routes would give it."""
    message = values.to_message(descriptor, value)
    return json_format.MessageToDict(message, preserving_proto_field_name=True)
