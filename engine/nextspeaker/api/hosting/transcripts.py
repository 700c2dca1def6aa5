"""For showing and exporting what was said."""

from nextspeaker.analysis.citations import findings_of, labels_as_text, news_of, place_of
from nextspeaker.analysis.export import Export
from nextspeaker.analysis.member_order import member_of
from nextspeaker.analysis.transcript_order import TranscriptOrder

__all__ = [
    "Export",
    "TranscriptOrder",
    "findings_of",
    "labels_as_text",
    "member_of",
    "news_of",
    "place_of",
]
