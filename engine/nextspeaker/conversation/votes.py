"""Whether a person may still answer for a member of a group."""

from nextspeaker.base.text import quoted
from nextspeaker.conversation.decision import Decision
from nextspeaker.errors import AbortedError, RefusedError


def check_may_answer(voice: Decision, author: str) -> None:
    """`voice` is the awaited seat. It may be a member, or within children that are members."""
    level, member = voice.whole, voice.state.speaker
    if (gathering := level.state.gathering) and gathering.missing <= 0:
        message = f"{quoted(level.state.speaker)} already has the replies that it needs"
        raise AbortedError(message, "WRONG_TURN", turn=str(level.state.turns + 1))
    while author:
        _check_one_seat_each(level, member, author)
        if (parent := level.parent) is None:
            return
        level, member = parent, parent.state.live_children[level.state.id]


def _check_one_seat_each(level: Decision, member: str, author: str) -> None:
    """One person may speak for several models or children, unless a rule rests on their votes."""
    plan, state = level.plan, level.state
    for other in state.gathering.members if state.gathering else ():
        counts = state.speaker in plan.gates or {member, other} & set(plan.seats)
        if other != member and counts and author in _authors_of(level, other):
            message = (
                f"{quoted(author)} has already replied as {quoted(other)}, "
                "and one author counts for one seat"
            )
            raise RefusedError(message, "AUTHOR_HAS_REPLIED", speaker=other)


def _authors_of(level: Decision, name: str) -> set[str]:
    assert level.state.gathering is not None
    member = level.state.gathering.members[name]
    authors = {*member.authors, member.reply.author if member.reply else ""}
    if child := level.children.get(level.state.voice(name).live_child_id):
        for below in (it.state for it in child.with_descendants()):
            authors.update(below.authors)
            authors.update(it.author for it in (below.gathering.replies if below.gathering else ()))
    return authors
