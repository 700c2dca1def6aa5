"""Posts that wait for their seat's next turn."""

from itertools import groupby

from msgspec.structs import replace

from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.text import byte_size, quoted
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Message, PostQueued
from nextspeaker.errors import AbortedError

_MOST_POSTS = 100


def hold(decision: Decision, post: Message, limits: InputLimits) -> None:
    """A seat's queue must fit in one message."""
    posts = [*(it for it in decision.state.queued if it.speaker == post.speaker), post]
    whole = _as_one(posts)
    if (
        len(posts) > _MOST_POSTS
        or byte_size(whole.raw) > limits.message_bytes
        or sum(it.size for it in whole.attachments) > limits.attachment_bytes
    ):
        message = f"the queue of {quoted(post.speaker)} is full; post again on its turn"
        raise AbortedError(message, "QUEUE_FULL", speaker=post.speaker)
    decision.add(PostQueued(speaker=post.speaker, message=replace(post, queued_posts=1)))


def release(decision: Decision) -> Message | None:
    """The floor has moved. Gives the turn of the seat that now has it, if that seat has queued.

    Posts that could not interrupt the last speaker are stored now, for this one to hear.
    """
    plan, state = decision.plan, decision.state
    for post in state.queued:
        if post.speaker != state.speaker and plan.speakers[post.speaker].when_busy == "interrupt":
            decision.add(post)
    own = (it for it in state.queued if it.speaker == state.speaker)
    # A message has one author and one audience, so only the last run of posts is the turn itself.
    runs = [_as_one(list(run)) for _, run in groupby(own, lambda it: (it.author, it.audience))]
    for earlier in runs[:-1]:
        decision.add(earlier)
    return replace(runs[-1], turn=state.turns + 1) if runs else None


def _as_one(posts: list[Message]) -> Message:
    return replace(
        posts[0],
        text="\n\n".join(it.text for it in posts if it.text),
        raw="\n\n".join(it.raw for it in posts if it.raw),
        tokens=0,  # to be counted again
        attachments=tuple(file for it in posts for file in it.attachments),
        queued_posts=len(posts),
    )
