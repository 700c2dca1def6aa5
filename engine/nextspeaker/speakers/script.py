"""Speakers that read from a list."""

from nextspeaker.speakers.floor import Floor, Step, turn_taken


async def speak(floor: Floor) -> Step:
    state, replies = floor.state, floor.spec.replies
    used = state.visits.get(state.speaker, 0) - (state.opener == state.speaker)
    floor.draft.write(replies[min(used, len(replies) - 1)])
    return turn_taken(*floor.draft.finish())
