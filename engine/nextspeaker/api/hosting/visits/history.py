"""The history that a visitor brings.

It is only their word. So all of it is stored as said by their own seat, out of turn, or as part of
the task. None of it appears under another speaker's name, or is read for hints.
"""

from collections.abc import Sequence
from dataclasses import replace

from nextspeaker.api.hosting.visits.values import Earlier, Utterance
from nextspeaker.api.hosting.visits.visitor import Visitor
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.json_values import plain_data
from nextspeaker.base.text import byte_size, well_formed
from nextspeaker.conversation import posts
from nextspeaker.conversation.attachments import accepted
from nextspeaker.conversation.commands import require_not_ended
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Message
from nextspeaker.conversation.seats import find_seat
from nextspeaker.conversation.values import Role
from nextspeaker.errors import InvalidInputError
from nextspeaker.runtime.journal import Decide

_MOST_ENTRIES = 1000
_LEAD_INS = {
    "system": "For context: ",
    "user": "",
    "assistant": "I was answered: ",
    "tool": "A tool of mine gave: ",
}


def post_after_history(visitor: Visitor, utterance: Utterance, turn: int = 0) -> Decide:
    """Both go to the conversation that the seat is in, which may be a child."""
    limits = visitor.engine._config.input_limits
    history = checked(utterance.history, limits)
    post = posts.Post(
        text=limits.checked_text("text", utterance.text),
        speaker=visitor.seat,
        author=visitor.author,
        next=limits.checked_text("next", utterance.next),
        variables=utterance.variables,
        data=plain_data(utterance.data),
        attachments=accepted(utterance.attachments, limits),
        expected_turn=turn,
    )

    def decide(decision: Decision) -> None:
        require_not_ended(decision)
        voice, seat = find_seat(decision, visitor.seat, visitor.author, turn)
        for it in history:
            voice.whole.add(_as_note(seat, visitor.author, it))
        if voice.whole is decision:
            decision.receipt_seq = decision.state.last_seq + 1
        posts.post(decision, post, limits)

    return decide


def checked(history: Sequence[Earlier], limits: InputLimits) -> list[Earlier]:
    """As a whole, it is held to the limits of one message."""
    if len(history) > _MOST_ENTRIES:
        message = f"the history has {len(history):,} messages, and may have {_MOST_ENTRIES:,}"
        raise InvalidInputError(message, "TOO_LARGE", limit="history")
    limits.check_size("the history", sum(byte_size(it.text) for it in history), "message_bytes")
    files = iter(accepted([file for it in history for file in it.attachments], limits))
    return [
        replace(it, text=well_formed(it.text).strip(), attachments=[next(files) for _ in attached])
        for it in history
        if (attached := it.attachments) or it.text.strip()
    ]


def worded(earlier: Earlier) -> str:
    return _LEAD_INS[earlier.role] + earlier.text


def _as_note(seat: str, author: str, earlier: Earlier) -> Message:
    text, files = worded(earlier), tuple(earlier.attachments)
    return Message(
        speaker=seat, author=author, role=Role.HUMAN, text=text, raw=text, attachments=files
    )
