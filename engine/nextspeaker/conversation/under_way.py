"""What a decision may ask about work that has begun, and that no event records yet."""

from nextspeaker.conversation.events import Message
from nextspeaker.conversation.state import State
from nextspeaker.conversation.values import NO_USAGE, Usage


class UnderWay:
    """Each method takes one of `State.voices`. This class knows of no work: the runtime's does.

    Usage that a decision is given here is its to record, and the step will not record it again.
    """

    def cut_off(self, voice: State) -> Message | None:
        """Stop its reply, and give the words that watchers have seen, with no usage."""
        return None

    def suspend(self, voice: State) -> Usage:
        """What its model call has used. A result that is already finished will still be stored."""
        return NO_USAGE

    def forfeit(self, voice: State) -> Usage:
        """What its step has used, whose result will never be stored."""
        return NO_USAGE


NOTHING_UNDER_WAY = UnderWay()
