"""What was found and cited, in the words that every transcript uses. None is escaped yet."""

from collections.abc import Mapping

from nextspeaker.base.text import counted
from nextspeaker.conversation.events import Retrieved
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


def labels_as_text(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in sorted(labels.items()))
