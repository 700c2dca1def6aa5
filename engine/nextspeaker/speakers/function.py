"""Speakers that are Python functions."""

import asyncio
import copy
import hashlib
import traceback

from nextspeaker.conversation import routing
from nextspeaker.conversation.events import PauseReason
from nextspeaker.conversation.hints import Hint
from nextspeaker.conversation.state import State
from nextspeaker.graph.names import MAX_NAME_LENGTH
from nextspeaker.log import logger
from nextspeaker.speakers import code
from nextspeaker.speakers.floor import CannotSpeakError, Floor, Said
from nextspeaker.text import quoted, well_formed
from nextspeaker.turn import Reply, Turn


async def speak(floor: Floor) -> Said:
    function = floor.resources.functions.find(floor.graph, floor.spec.call)
    floor.running_code = True
    try:
        result = await code.call(function, _view(floor))
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        # The exception's message may quote the conversation, so only the event holds it.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger().warning("function raised", error=type(error).__name__, traceback=frames)
        detail = f"{quoted(floor.state.speaker)} raised {code.describe(error)}"
        raise CannotSpeakError(PauseReason.SPEAKER_FAILED, detail) from error
    return _said(floor, result if isinstance(result, Reply) else Reply(result))


def idempotency_key(state: State, *within_turn: object) -> str:
    parts = (state.tenant, state.id, state.create_time.isoformat(), state.turns + 1, *within_turn)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _view(floor: Floor) -> Turn:
    state = floor.state
    return Turn(
        conversation_id=state.id,
        speaker=state.speaker,
        number=floor.draft.turn,
        task=floor.task,
        messages=tuple(floor.messages),
        variables=copy.deepcopy(state.variables),
        allowed=routing.allowed(floor.graph, state),
        idempotency_key=idempotency_key(state),
    )


def _said(floor: Floor, reply: Reply) -> Said:
    what = f"the reply of {quoted(floor.state.speaker)}"
    floor.draft.write(floor.resources.limits.checked_text(what, reply.text))
    message, hint = floor.draft.finish()
    if reply.next:
        wanted = well_formed(str(reply.next))
        name = floor.graph.roster.find_target(wanted)
        hint = Hint(name) if name else Hint(wanted[:MAX_NAME_LENGTH], known=False)
    return message, hint
