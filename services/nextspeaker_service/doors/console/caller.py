"""Who has signed in, and what the gatekeeper would let them do."""

from collections.abc import Iterator
from typing import Any

from starlette.datastructures import QueryParams

from nextspeaker.api.hosting.graphs import Plan
from nextspeaker.api.hosting.inbox import first_speakers
from nextspeaker_service.access import policy
from nextspeaker_service.access.admission import Admission
from nextspeaker_service.wire.rpcs import RPCS

LIST, GET, WATCH, GET_GRAPH = (
    RPCS[name].operation
    for name in ("ListConversations", "GetConversation", "WatchConversation", "GetGraph")
)


async def describe(admitted: Admission, _: QueryParams) -> dict[str, Any]:
    caller = admitted.caller
    policy.check_scope(caller, GET_GRAPH, "the console")
    some_id = caller.conversations[0] if caller.conversations else ""
    may = {
        "list": admitted.may(LIST),
        "start": admitted.may(RPCS["CreateConversation"].operation),
        "fork": admitted.may(RPCS["ForkConversation"].operation, conversation_id=some_id),
        "steer": admitted.may(RPCS["PauseConversation"].operation, conversation_id=some_id),
        "see_prompts": admitted.may(RPCS["GetPrompt"].operation, conversation_id=some_id),
    }
    return {
        "tenant": caller.tenant,
        "author": caller.author,
        "seats": caller.seats,
        "conversations": () if may["list"] else caller.conversations,
        "may": may,
        "searches_as": await _searches_as(admitted),
    }


def viewers(admitted: Admission, conversation_id: str, plan: Plan) -> Iterator[str]:
    """Those whom the caller may read it as, with the likeliest first. "" is the operator."""
    names = dict.fromkeys([*plan.family_seats, *plan.speakers])
    if not admitted.caller.is_person:  # a person who names no viewer is given their first seat
        names = {"": None} | names
    return (it for it in names if admitted.may(WATCH, conversation_id=conversation_id, viewer=it))


async def _searches_as(admitted: Admission) -> list[str]:
    """A search must say whose view it is of, unless the caller may search everything."""
    if admitted.may(LIST, query="words"):
        return []
    return list(admitted.caller.seats) or await first_speakers(admitted.engine)
