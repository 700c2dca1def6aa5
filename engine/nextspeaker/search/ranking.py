"""Which entries answer a query best.

An entry's score is BM25 over its terms, or with embeddings, half that and half its nearness in
meaning. Each half is first scaled so that the best entry has 1. Unlike a fusion of ranks, this
keeps the difference between a sure match and a poor one that merely came first.
"""

import heapq
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nextspeaker.search.index import Candidate, Statistics
from nextspeaker.search.terms import repeated

NEAREST = 100  # how many entries are taken by meaning
MOST_HOLDERS = 10_000  # how many matches of terms are looked at, which bounds a search's time
_SHORTLIST = 200  # how many entries are taken by their terms
_SECOND_OCCURRENCE = 0.4  # about what BM25 gives for it, beside 1 for the first
_NEIGHBOURS_SHARE = 0.5
_LEAST_SPAN = 0.01


class Bm25(NamedTuple):
    k1: float
    b: float


FOR_PASSAGES = Bm25(1.2, 0.75)
FOR_MESSAGES = Bm25(0.9, 0.4)  # in short texts, a longer one usually does say more


def rarest(statistics: Statistics) -> dict[str, float]:
    """The terms to shortlist by, with their weights. The common rest still count in the score."""
    weights, room = dict[str, float](), MOST_HOLDERS
    for term, frequency in sorted(statistics.frequencies.items(), key=lambda it: it[1]):
        if weights and frequency > room:
            break
        if frequency:
            weights[term], room = _rarity(frequency, statistics.entries), room - frequency
    return weights


def with_repeats(weights: Mapping[str, float]) -> dict[str, float]:
    return {**weights, **{repeated(term): it * _SECOND_OCCURRENCE for term, it in weights.items()}}


def shortlist(weights: Mapping[str, float], holders: Mapping[str, Sequence[int]]) -> list[int]:
    """Of entries that do equally well, the newer."""
    totals: dict[int, float] = {}
    for term, keys in holders.items():
        weight = weights[term]
        for key in keys:
            totals[key] = totals.get(key, 0.0) + weight
    return [key for _, key in heapq.nlargest(_SHORTLIST, zip(totals.values(), totals, strict=True))]


def ranked(
    candidates: Sequence[Candidate], statistics: Statistics, bm25: Bm25
) -> list[tuple[Candidate, float]]:
    """Best first."""
    scores = _scaled(_by_words(candidates, statistics, bm25), floor=0)
    if known := sorted(it.similarity for it in candidates if it.similarity is not None):
        # Unrelated texts are near each other too, by an amount that depends on the model.
        floor = min(known[-NEAREST:][0], known[-1] - _LEAST_SPAN)
        meaning = _scaled(
            [floor if it.similarity is None else it.similarity for it in candidates], floor
        )
        scores = [(one + other) / 2 for one, other in zip(scores, meaning, strict=True)]
    scores = _with_neighbours(candidates, scores)
    pairs = zip(candidates, (round(score, 6) for score in scores), strict=True)
    return sorted(pairs, key=lambda it: (it[1], it[0].similarity or 0, it[0].key), reverse=True)


def _by_words(candidates: Sequence[Candidate], statistics: Statistics, bm25: Bm25) -> list[float]:
    rarities = {
        term: _rarity(frequency, statistics.entries)
        for term, frequency in statistics.frequencies.items()
    }

    def score(entry: Candidate) -> float:
        counts = Counter(filter(rarities.__contains__, entry.terms.split()))
        half_at = bm25.k1 * (1 - bm25.b + bm25.b * entry.length / (statistics.mean_length or 1))
        return sum(rarities[term] * count / (count + half_at) for term, count in counts.items())

    return list(map(score, candidates))


def _rarity(frequency: int, entries: int) -> float:
    return math.log(1 + (max(entries - frequency, 0) + 0.5) / (frequency + 0.5))


def _scaled(values: list[float], floor: float) -> list[float]:
    span = max(values, default=floor) - floor
    return [max(value - floor, 0) / span if span > 0 else 0.0 for value in values]


def _with_neighbours(candidates: Sequence[Candidate], scores: list[float]) -> list[float]:
    """An answer seldom repeats its question, so a message gains from the better one beside it."""
    places = {(it.conversation_id, it.seq): index for index, it in enumerate(candidates)}
    beside = [0.0] * len(scores)
    for index, entry in enumerate(candidates):
        before = places.get((entry.conversation_id, entry.previous_seq or -1))
        if before is not None:
            beside[index] = max(beside[index], scores[before])
            beside[before] = max(beside[before], scores[index])
    return [own + _NEIGHBOURS_SHARE * other for own, other in zip(scores, beside, strict=True)]
