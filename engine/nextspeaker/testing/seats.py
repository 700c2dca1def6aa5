"""What people do in a case: post, decide on a call, stay silent, or speak in a model's place."""

from collections.abc import Callable
from functools import partial

from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.text import quoted
from nextspeaker.conversation import approvals, posts, takeovers, timers
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Waiting
from nextspeaker.conversation.voices import voice_of
from nextspeaker.errors import RefusedError
from nextspeaker.testing.gates import Voice
from nextspeaker.testing.spec import ReplySpec

_VERDICTS = {"approve": True, "yes": True, "deny": False, "no": False}


def answer(voice: Voice, reply: ReplySpec, limits: InputLimits) -> Callable[[Decision], None]:
    """To what `voice` waits for. Raises RefusedError if the reply answers something else."""
    waiting = voice.state.waiting
    assert waiting is not None
    if reply.timeout:
        return partial(_time_out, speaker=voice.state.speaker, waiting=waiting)
    seat = quoted(waiting.speaker)
    if waiting.approval is None:
        if reply.approve is not None:
            raise RefusedError(f"{seat} is to post, and no call awaits its approval")
        return partial(posts.post, post=_post(waiting.speaker, reply, limits), limits=limits)
    approved, reason = reply.approve, reply.text
    if approved is None:
        approved, reason = _VERDICTS.get(reply.text.strip().lower()), ""
    if approved is None:
        advice = "write {approve: true} or {approve: false}"
        raise RefusedError(f"{seat} is to decide on {quoted(waiting.approval.tool)}; {advice}")
    return partial(
        approvals.decide,
        approval_id=waiting.approval.id,
        approved=approved,
        author=reply.author,
        text=reason,
        seats=(),
    )


def take_over_for_a_turn(
    decision: Decision, speaker: str, reply: ReplySpec, limits: InputLimits
) -> None:
    takeovers.take_over(decision, reply.author, [speaker])
    posts.post(decision, _post(speaker, reply, limits), limits)
    if not decision.state.end_reason:
        takeovers.hand_back(decision)


def _post(seat: str, reply: ReplySpec, limits: InputLimits) -> posts.Post:
    return posts.Post(
        text=limits.checked_text("text", reply.text),
        speaker=seat,
        author=reply.author,
        next=reply.next,
        keep_floor=reply.keep_floor,
        audience=reply.audience,
        variables=reply.variables,
        data=reply.data or {},
    )


def _time_out(decision: Decision, speaker: str, waiting: Waiting) -> None:
    if waiting.approval:
        approvals.time_out(voice_of(decision, speaker), waiting)
    else:
        timers.time_out(voice_of(decision, speaker))
