"""What was found, cited and asked, in the words that every transcript uses. None is escaped yet."""

from collections.abc import Mapping

from nextspeaker.base.text import counted
from nextspeaker.conversation.events import (
    GraphChanged,
    HandedBack,
    Joined,
    MemberFailed,
    MembersAsked,
    Retrieved,
    TakenOver,
)
from nextspeaker.conversation.passages import Passage, Source


def place_of(cited: Passage | Source) -> str:
    """Such as "Refunds > Timing (help: refunds.md)"."""
    title = "" if cited.title in (cited.document_id, cited.location) else cited.title
    place = " > ".join(filter(None, [title, cited.location]))
    document = ": ".join(filter(None, [cited.collection, cited.document_id]))
    return f"{place} ({document})" if place else document


def findings_of(retrieved: Retrieved) -> str:
    """Such as "found 3 passages in help, and recalled 1 message"."""
    parts = []
    if passages := retrieved.passages:
        collections = ", ".join(dict.fromkeys(it.collection for it in passages))
        parts.append(f"found {counted(len(passages), 'passage')} in {collections}")
    if retrieved.recalled:
        parts.append(f"recalled {counted(len(retrieved.recalled), 'message')}")
    return ", and ".join(parts) or "found nothing"


def news_of(
    body: MembersAsked | MemberFailed | Joined | TakenOver | HandedBack | GraphChanged,
) -> str:
    """Such as "panel asks style, facts, legal at once, and waits for 2"."""
    match body:
        case MembersAsked(join=0):
            return f"{body.speaker} asks {', '.join(body.members)} again"
        case MembersAsked():
            count = "all" if body.join == len(body.members) else body.join
            return f"{body.speaker} asks {', '.join(body.members)} at once, and waits for {count}"
        case MemberFailed():
            return f"{body.speaker} could not reply ({body.reason})"
        case Joined():
            without = f" without {', '.join(body.cancelled)}" if body.cancelled else ""
            return f"{body.speaker} joined{without}"
        case TakenOver():
            return f"{body.author or 'a person'} took over from {', '.join(body.speakers)}"
        case HandedBack():
            return f"handed back to {', '.join(body.speakers)}"
        case GraphChanged():
            renames = "".join(f"; {old} is now {new}" for old, new in body.renames.items())
            old, new = body.previous_version[:8], body.graph_version[:8]
            return f"the graph changed from version {old} to {new}{renames}"


def labels_as_text(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in sorted(labels.items()))
