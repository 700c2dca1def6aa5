"""A visit: a caller who speaks through one seat, and is told only what that seat hears.

Chat protocols know one user and one agent. This is a conversation in those terms.
"""

from nextspeaker.api.hosting.visits.hearing import (
    Preview,
    check_reply,
    file_data,
    form,
    hear,
    hear_on,
    transcript,
)
from nextspeaker.api.hosting.visits.listener import is_said_id
from nextspeaker.api.hosting.visits.missed import missed
from nextspeaker.api.hosting.visits.saying import decide, said_last, say, stored_at
from nextspeaker.api.hosting.visits.values import (
    Earlier,
    Heard,
    Receipt,
    Said,
    Standing,
    Utterance,
    Withdrawn,
    Words,
)
from nextspeaker.api.hosting.visits.visitor import Place, Visitor, existing_place, new_place

__all__ = [
    "Earlier",
    "Heard",
    "Place",
    "Preview",
    "Receipt",
    "Said",
    "Standing",
    "Utterance",
    "Visitor",
    "Withdrawn",
    "Words",
    "check_reply",
    "decide",
    "existing_place",
    "file_data",
    "form",
    "hear",
    "hear_on",
    "is_said_id",
    "missed",
    "new_place",
    "said_last",
    "say",
    "stored_at",
    "transcript",
]
