"""The part of a long message that a speaker is reminded of."""

from nextspeaker.base.effort import spend
from nextspeaker.search.terms import query_terms, terms_of

_LENGTH = 1200


def best_offset(text: str, query: str) -> int:
    """Where the first stretch starts that has the most of the query's terms."""
    spend(2 * len(text) + min(len(query), _LENGTH))
    wanted = set(query_terms(query))
    offsets = range(0, max(len(text) - _LENGTH // 2, 1), _LENGTH // 2)
    return max(offsets, key=lambda at: len(wanted.intersection(terms_of(text[at : at + _LENGTH]))))


def part_at(text: str, offset: int) -> str:
    end = offset + _LENGTH
    return "…" * bool(offset) + text[offset:end] + "…" * (end < len(text))
