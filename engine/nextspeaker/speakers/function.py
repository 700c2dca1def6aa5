"""Speakers that are Python functions."""

from msgspec.structs import replace

from nextspeaker import code
from nextspeaker.conversation.routing import as_hint
from nextspeaker.speakers.floor import CannotSpeakError, Floor, Step, turn_taken
from nextspeaker.text import quoted, well_formed
from nextspeaker.turn import Reply


async def speak(floor: Floor) -> Step:
    function = floor.resources.functions.find(floor.graph, floor.spec.call)
    name, view = quoted(floor.state.speaker), await floor.view()
    floor.running_code = True
    try:
        result = await code.call(function, view)
    except code.CodeError as error:
        raise CannotSpeakError(f"{name} raised {error}") from None
    if result is None:
        return floor.passed()
    reply = result if isinstance(result, Reply) else Reply(result)
    updates = floor.checked_updates(reply.variables)
    floor.draft.write(floor.resources.limits.checked_text(f"the reply of {name}", reply.text))
    message, hint = floor.draft.finish()
    if reply.next:
        hint = as_hint(floor.graph, well_formed(str(reply.next)))
    return turn_taken(replace(message, variables=updates), hint)
