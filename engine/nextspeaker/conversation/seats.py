"""Which seat a post is for, in a conversation or in one of its children."""

from collections.abc import Sequence

from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.phases import AwaitingPost
from nextspeaker.conversation.voices import all_voices
from nextspeaker.errors import InvalidInputError, PermissionDeniedError, RefusedError
from nextspeaker.plan.names import name_key


def find_seat(decision: Decision, spelling: str, author: str, turn: int) -> tuple[Decision, str]:
    """The awaited seat of that name, or else the innermost. A taken-over model counts as a seat.

    With no name: the awaited seat, or else the only one. If the children of several members await
    one seat, `turn` says whose question is meant.
    """
    asked = [
        it.live_child_id for it in decision.state.voices if it.waiting and it.waiting.turn == turn
    ]
    meant = [decision.children[it] for it in asked if it]
    reachable = (voice for level in (*meant, decision) for voice in all_voices(level))
    awaited = [it for it in reachable if isinstance(it.state.phase, AwaitingPost)]
    levels = list(decision.with_descendants())
    seats = list(dict.fromkeys(seat for level in levels for seat in level.plan.seats))
    if not spelling:
        # A back end that names nobody means its customer, even while a model is taken over.
        own = [it for it in awaited if it.state.taken_over.get(it.state.speaker, author) == author]
        if len(names := list(dict.fromkeys(it.state.speaker for it in own))) > 1:
            message = f"several seats are awaited; post as one of: {listed(names)}"
            raise RefusedError(message, "NOT_A_SEAT", seats=", ".join(names))
        if own:
            return own[0], names[0]
        spelling = seats[0] if len(seats) == 1 else ""
    for voice in awaited:
        if voice.plan.roster.find(spelling) == voice.state.speaker:
            return voice, voice.state.speaker
    for level in levels:
        name = level.plan.roster.find(spelling)
        if name and (name in level.plan.seats or level.state.is_spoken_for(level.plan, name)):
            return level, name
    raise _no_seat(decision, spelling, seats)


def check_granted(decision: Decision, seat: str, author: str, seats: Sequence[str]) -> None:
    stand_in = decision.state.taken_over.get(seat)
    if seats and stand_in not in (None, author):  # even if `seats` names the model, to read as it
        message = f"{quoted(author)} may not post as {quoted(seat)}, which another has taken over"
        raise PermissionDeniedError(message, "SEAT_NOT_GRANTED")
    if seats and not stand_in and name_key(seat) not in map(name_key, seats):
        message = f"{quoted(author)} may not post as {quoted(seat)}; choose from: {listed(seats)}"
        raise PermissionDeniedError(message, "SEAT_NOT_GRANTED")


def _no_seat(decision: Decision, spelling: str, seats: list[str]) -> Exception:
    advice = f"post as one of: {listed(seats)}" if seats else "this graph has no human seat"
    if spelling and not any(it.plan.roster.find(spelling) for it in decision.with_descendants()):
        message = f"unknown speaker {quoted(spelling)}; {advice}"
        return InvalidInputError(message, "UNKNOWN_SPEAKER", seats=", ".join(seats))
    cause = f"{quoted(spelling)} is not a human seat" if spelling else "no seat is awaited"
    if not spelling and (waiting := decision.state.waiting):
        if waiting.approval:
            cause = f"{quoted(waiting.speaker)} must decide on a tool call, which no post does"
        elif waiting.speaker in decision.innermost.state.taken_over:
            cause = (
                f"{quoted(waiting.speaker)} is taken over, so name it, or the author who took it"
            )
    return RefusedError(f"{cause}; {advice}", "NOT_A_SEAT", seats=", ".join(seats))
