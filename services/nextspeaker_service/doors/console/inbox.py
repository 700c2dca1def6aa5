"""What the inbox shows beside the list that `ListConversations` gives it."""

from contextlib import suppress
from functools import partial
from typing import Any

from starlette.datastructures import QueryParams

from nextspeaker import Event, InvalidInputError, NotFoundError, Role
from nextspeaker.api.hosting import inbox, name_key
from nextspeaker.api.hosting.graphs import Plan
from nextspeaker.api.hosting.waits import plan_running
from nextspeaker_service.access.admission import Admission
from nextspeaker_service.doors.console.caller import GET, GET_GRAPH, LIST, WATCH, viewers

_MOST_OPENINGS = 50
_MOST_OWN_SEATS = 10
_FIRST_CHARACTERS = 160
_GREETING_CHARACTERS = 14  # words as short as "Good morning!" tell no conversation from another
# A browser has six connections for all its tabs, so this one is soon given back.
_WAIT_SECONDS = 1.5


async def counts(admitted: Admission, _: QueryParams) -> dict[str, Any]:
    """The caller's own seats come first, even if nothing waits for them."""
    admitted.check(LIST, needs_person=True)
    counted = await inbox.counts(admitted.engine)
    seats = {key: {"name": key, "count": count} for key, count in sorted(counted.seats.items())}
    own = {}
    for name in admitted.caller.seats[:_MOST_OWN_SEATS]:
        asked = {"awaiting": name, "page_size": 1, "with_total_size": True}
        waiting = await admitted.call(LIST, asked)
        own[key := name_key(name.strip())] = {"name": name, "count": waiting.total_size}
        seats.pop(key, None)
    return {**counted._asdict(), "seats": [*own.values(), *seats.values()]}


async def changes(admitted: Admission, query: QueryParams) -> dict[str, str]:
    admitted.check(LIST, needs_person=True)
    with admitted.quota.watching():
        return {
            "mark": await inbox.next_mark(admitted.engine, query.get("seen", ""), _WAIT_SECONDS)
        }


async def openings(admitted: Admission, query: QueryParams) -> list[dict[str, Any]]:
    """The first words of each conversation that an `id` names, and that the caller may read."""
    admitted.check(GET_GRAPH)
    if len(ids := query.getlist("id")) > _MOST_OPENINGS:
        raise InvalidInputError(f"ask for at most {_MOST_OPENINGS} at once", "BAD_REQUEST")
    found = []
    for conversation_id in ids:
        admitted.check(GET, conversation_id=conversation_id)
        with suppress(NotFoundError):  # it was deleted after it was listed
            plan = await plan_running(admitted.engine, conversation_id)
            if (viewer := next(viewers(admitted, conversation_id, plan), None)) is not None:
                read = partial(inbox.first_events, admitted.engine)
                asked = {"conversation_id": conversation_id, "viewer": viewer}
                events = await admitted.call_as(read, WATCH, asked)
                found.append({"id": conversation_id, **_opening(events, plan)})
    return found


def _opening(events: list[Event], plan: Plan) -> dict[str, Any]:
    """What sets a conversation apart: a person's words, or else a task that is not its graph's."""
    task = next((it.started.task for it in events if it.started), "")
    said = [it.message for it in events if it.message and it.message.text]
    if posts := [it for it in said if it.role is Role.HUMAN]:
        first, *later = (it for it in posts if it.speaker == posts[0].speaker)
        text = first.text
        for post in later:
            if len(text) <= _GREETING_CHARACTERS and not post.audience:
                text += f" · {post.text}"
        return {"text": text[:_FIRST_CHARACTERS], "author": first.author or first.speaker}
    if said and task in ("", plan.task):
        return {"text": said[0].text[:_FIRST_CHARACTERS], "author": said[0].speaker}
    return {"text": task[:_FIRST_CHARACTERS], "author": ""}
