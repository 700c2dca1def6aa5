"""People's messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.suggestions import listed, suggest
from nextspeaker.base.text import quoted
from nextspeaker.conversation import routing
from nextspeaker.conversation.commands import require_not_ended
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Attachment, DecidedBy, Message, Role, Waiting
from nextspeaker.conversation.phases import AwaitingPost
from nextspeaker.conversation.state import State
from nextspeaker.conversation.typed_turns import Typed, typed
from nextspeaker.errors import AbortedError, InvalidInputError, RefusedError
from nextspeaker.plan.plan import Plan
from nextspeaker.plan.variables import checked_updates


@dataclass(frozen=True, slots=True, kw_only=True)
class Post:
    text: str
    speaker: str = ""
    author: str = ""
    next: str = ""
    keep_floor: bool = False
    audience: Sequence[str] = ()
    variables: Mapping[str, Any] = field(default_factory=dict)
    expected_turn: int = 0
    data: Mapping[str, Any] = field(default_factory=dict)
    attachments: tuple[Attachment, ...] = ()


def post(decision: Decision, post: Post, limits: InputLimits) -> None:
    _check_turn(require_not_ended(decision), post.expected_turn)
    decision, seat = _find_seat(decision, post.speaker)
    plan, state = decision.plan, decision.state
    awaited = _awaited(decision)
    turn = awaited if awaited and awaited.speaker == seat and not post.keep_floor else None
    _check_fits(post, seat, turn)
    sets = plan.speakers[seat].sets
    text = post.text.strip()
    form = typed(plan, seat, post.data, limits, text) if turn else Typed(text, {}, {})
    updates = checked_updates(plan.variables, seat, sets, {**post.variables, **form.variables})
    limits.check_variables(state.variables | updates)
    said = Message(
        speaker=seat,
        author=post.author,
        role=Role.HUMAN,
        text=form.text,
        raw=post.text,
        turn=turn.turn if turn else 0,
        audience=_audience(plan, seat, post.audience),
        variables=updates,
        data=form.data,
        attachments=post.attachments,
    )
    if turn:
        hint = routing.as_hint(plan, post.next) if post.next else None
        routing.take_turn(decision, said, hint, DecidedBy.CLIENT)
    else:
        decision.add(said)


def _check_turn(state: State, expected: int) -> None:
    due = state.turns + 1
    if expected not in (0, due, state.waiting and state.waiting.turn):
        message = f"this post is for turn {expected}, but turn {due} is due"
        raise AbortedError(message, "WRONG_TURN", turn=str(due))


def _audience(plan: Plan, seat: str, written: Sequence[str]) -> tuple[str, ...]:
    """A post may narrow its seat's audience, but not widen it."""
    if unknown := [name for name in written if plan.roster.members(name) is None]:
        advice = suggest(unknown[0], plan.roster.groups)
        message = f"unknown audience member {quoted(unknown[0])}; {advice}"
        raise InvalidInputError(message, "UNKNOWN_SPEAKER")
    audience, widest = plan.roster.audience(written), plan.audiences.get(seat)
    if widest and (outside := [name for name in audience if name not in (seat, *widest)]):
        message = f"{quoted(outside[0])} may not hear {quoted(seat)}; choose from: {listed(widest)}"
        raise RefusedError(message, "OUTSIDE_AUDIENCE", speaker=seat)
    return audience or ((seat,) if written else ())


def _awaited(decision: Decision) -> Waiting | None:
    phase = decision.state.phase
    return phase.waiting if isinstance(phase, AwaitingPost) else None


def _find_seat(decision: Decision, spelling: str) -> tuple[Decision, str]:
    """The innermost seat of that name. With no name: the awaited seat, or else the only one."""
    levels = decision.innermost.with_ancestors
    levels = levels[: levels.index(decision) + 1]
    seats = list(dict.fromkeys(seat for level in levels for seat in level.plan.seats))
    if not spelling and (awaited := _awaited(levels[0])):
        return levels[0], awaited.speaker
    spelling = spelling or (seats[0] if len(seats) == 1 else "")
    names = [(level, level.plan.roster.find(spelling)) for level in levels]
    for level, name in names:
        if name in level.plan.seats:
            return level, name
    advice = f"post as one of: {listed(seats)}" if seats else "this graph has no human seat"
    if spelling and not any(name for _, name in names):
        message = f"unknown speaker {quoted(spelling)}; {advice}"
        raise InvalidInputError(message, "UNKNOWN_SPEAKER", seats=", ".join(seats))
    cause = f"{quoted(spelling)} is not a human seat" if spelling else "no seat is awaited"
    if not spelling and (waiting := levels[0].state.waiting) and waiting.approval:
        cause = f"{quoted(waiting.speaker)} must decide on a tool call, which no post does"
    raise RefusedError(f"{cause}; {advice}", "NOT_A_SEAT", seats=", ".join(seats))


def _check_fits(post: Post, seat: str, turn: Waiting | None) -> None:
    steers = post.next or post.variables or post.data
    if not (steers or post.text.strip() or post.attachments):
        message = "the post has no text, `next` or `variables`, and no data or attachment"
        raise InvalidInputError(message, "EMPTY_POST")
    if steers and turn is None:
        why = "keep_floor is set" if post.keep_floor else f"{quoted(seat)} does not have the floor"
        message = f"only a turn may carry `next` or `variables` or `data`, and {why}"
        raise RefusedError(message, "NOT_A_TURN", speaker=seat)
    if turn and turn.require_next and not post.next:
        legal = ", ".join(turn.allowed)
        message = f"{quoted(seat)} must say who is next; choose from: {legal}"
        raise RefusedError(message, "NEXT_REQUIRED", speaker=seat, allowed=legal)
