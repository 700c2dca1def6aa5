"""People's messages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.suggestions import listed, suggest
from nextspeaker.base.text import quoted
from nextspeaker.conversation import routing
from nextspeaker.conversation.busy_seats import post_out_of_turn
from nextspeaker.conversation.commands import require_not_ended
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Message, Waiting
from nextspeaker.conversation.phases import Answered, AwaitingPost
from nextspeaker.conversation.seats import check_granted, find_seat
from nextspeaker.conversation.state import State
from nextspeaker.conversation.typed_turns import Typed, typed
from nextspeaker.conversation.values import Attachment, DecidedBy, Role
from nextspeaker.conversation.votes import check_may_answer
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
    seats: Sequence[str] = ()  # if any: the only ones that it may be for


def post(decision: Decision, post: Post, limits: InputLimits) -> None:
    _check_turn(require_not_ended(decision), post.expected_turn)
    decision, seat = find_seat(decision, post.speaker, post.author, post.expected_turn)
    check_granted(decision, seat, post.author, post.seats)
    plan, state = decision.plan, decision.state
    turn = _turn_of(state, seat) if not post.keep_floor else None
    if post.expected_turn and not post.keep_floor and isinstance(state.voice(seat).phase, Answered):
        # Its group is still on that turn, so the number alone does not show that this is late.
        message = f"{quoted(seat)} has already answered turn {state.turns + 1}"
        raise AbortedError(message, "WRONG_TURN", turn=str(state.turns + 1))
    if seat in state.taken_over:
        post = _as_stand_in(post, state, seat)
    if turn:
        check_may_answer(decision, post.author)
    if turn and seat in plan.members:
        post = replace(post, next="")  # a member's hint is ignored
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
        post_out_of_turn(decision.whole, said, post.keep_floor, limits)


def _as_stand_in(post: Post, state: State, seat: str) -> Post:
    if post.variables:
        # A model sets them through its tools, whose calls may need an approval.
        message = f"{quoted(seat)} is taken over, and a post in its place cannot set variables"
        raise RefusedError(message, "VARIABLE_NOT_SETTABLE", speaker=seat)
    return replace(post, author=post.author or state.taken_over[seat])


def _check_turn(state: State, expected: int) -> None:
    due = state.turns + 1
    asked = (it.waiting.turn for it in state.voices if it.waiting)
    if expected not in (0, due, *asked):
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


def _turn_of(state: State, seat: str) -> Waiting | None:
    is_awaited = isinstance(state.phase, AwaitingPost) and state.speaker == seat
    return state.waiting if is_awaited else None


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
