"""Speakers that are whole graphs. The turn's first step starts a child; its last sums that up."""

from functools import partial

from nextspeaker.conversation.events import Message
from nextspeaker.conversation.family import start_child
from nextspeaker.memory.audience import PUBLIC
from nextspeaker.speakers.floor import Floor, Step, turn_taken


async def speak(floor: Floor) -> Step:
    state = floor.state
    if not state.child_ended:
        heard = await floor.history.last_words(state.speaker)
        return Step(partial(start_child, task=heard.text if heard else floor.history.task))

    child, history = await floor.history.of_child(state.child_id)
    if (last := await history.last_words(PUBLIC)) is None:
        return floor.passed()
    sets = {name.casefold() for name in floor.spec.sets}
    results = {name: value for name, value in child.variables.items() if name.casefold() in sets}
    return turn_taken(
        Message(
            speaker=state.speaker,
            text=last.text,
            raw=last.text,
            turn=floor.turn,
            truncated=last.truncated,
            variables=floor.checked_updates(results),
        )
    )
