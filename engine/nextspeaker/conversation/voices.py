"""Deciding for one speaker, whether it has the floor alone or as a member of a group.

Code that takes a turn is written for a speaker who is alone. A member gets a decision that looks
the same, and that stores what it adds as the member's.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import (
    MemberFailed,
    MemberReplied,
    MembersAsked,
    MemberWaiting,
    Message,
    Passed,
    Paused,
    Resumed,
    Stored,
    Waiting,
)
from nextspeaker.conversation.values import NO_USAGE, EndReason, PauseReason, Usage


class MemberDecision(Decision):
    def __init__(self, whole: Decision, name: str) -> None:
        super().__init__(whole.plan, whole.state.voice(name), whole.now, whole.under_way)
        self._whole = whole
        self.parent, self.children = whole.parent, whole.children
        self._name = name

    @property
    def whole(self) -> Decision:
        return self._whole

    def link_child(self, child: Decision) -> None:
        self.whole.link_child(child)

    def add(self, body: Stored) -> None:
        # A child that is paused along with its whole family has not failed.
        is_requested = isinstance(body, Paused) and body.reason is PauseReason.REQUESTED
        if not (is_requested and self.whole.state.paused):
            self.whole.add(self._as_members(body))
            self.state = self.whole.state.voice(self._name)

    def end(self, reason: EndReason, dropped: Usage = NO_USAGE, member: str = "") -> None:
        self.whole.end(reason, dropped, self._name)
        self.state = self.whole.state

    def _as_members(self, body: Stored) -> Stored:
        name, state = self._name, self.whole.state
        match body:
            case Message():
                reply = replace(body, group=state.speaker, usage=NO_USAGE, unheard_from=0)
                return MemberReplied(speaker=name, message=reply, usage=body.usage)
            case Passed():
                return replace(body, group=state.speaker)
            case Waiting():
                return MemberWaiting(member=name, waiting=body)
            case Paused():
                return MemberFailed(
                    speaker=name,
                    reason=body.reason,
                    detail=body.detail,
                    retry_time=body.retry_time,
                    usage=body.usage,
                )
            case Resumed():
                return MembersAsked(speaker=state.speaker, turn=state.turns + 1, members=(name,))
        return body


def voice_of(decision: Decision, speaker: str) -> Decision:
    gathering = decision.state.gathering
    is_member = gathering and speaker in gathering.members
    return MemberDecision(decision, speaker) if is_member else decision


def voices(decision: Decision) -> Iterator[Decision]:
    """A decision for each of `State.voices`."""
    for voice in decision.state.voices:
        yield voice_of(decision, voice.speaker)


def all_voices(decision: Decision) -> Iterator[Decision]:
    """The same, with a child's own in the place of each speaker that is a child."""
    for voice in voices(decision):
        child = voice.children.get(voice.state.live_child_id)
        yield from all_voices(child) if child else [voice]
