"""Which entries answer a query best.

An entry's score is BM25 over its terms, or with embeddings, half that and half its nearness in
meaning. Each half is first scaled so that the best entry has 1. Unlike a fusion of ranks, this
keeps the difference between a sure match and a poor one that merely came first.
"""

import heapq
import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from nextspeaker.search.index import Candidate, Statistics
from nextspeaker.search.terms import repeated

MOST_HOLDERS = 5000  # of the rare terms together, and of any one term; this bounds a search's time
_SECOND_OCCURRENCE = 0.4  # about what BM25 gives for it, beside 1 for the first
_NEIGHBOURS_SHARE = 0.5
_LEAST_SPAN = 0.01


class Method(NamedTuple):
    k1: float  # these two are BM25's
    b: float
    by_words: int  # how many candidates are taken by their terms
    by_meaning: int

    def for_top(self, top_k: int) -> "Method":
        return self._replace(
            by_words=max(self.by_words, top_k), by_meaning=max(self.by_meaning, top_k)
        )


class Ranked(NamedTuple):
    score: float
    entry: Candidate
    is_match: bool  # and not only beside one


FOR_PASSAGES = Method(1.2, 0.75, 50, 50)
FOR_MESSAGES = Method(0.9, 0.4, 200, 100)  # in short texts, a longer one usually does say more


def rare_and_common(statistics: Statistics) -> tuple[list[str], list[str]]:
    """Only entries with a rare term are shortlisted. The common ones help to choose among those."""
    frequencies = statistics.frequencies
    terms = sorted(filter(frequencies.get, frequencies), key=frequencies.__getitem__)
    totals = accumulate(map(frequencies.__getitem__, terms))
    rare = max(sum(total <= MOST_HOLDERS for total in totals), 1)
    return terms[:rare], terms[rare:]


def shortlist(statistics: Statistics, holders: Mapping[str, Sequence[int]], size: int) -> list[int]:
    """Of entries that do equally well, the newer."""
    weights = {term: _rarity(it, statistics.entries) for term, it in statistics.frequencies.items()}
    weights |= {repeated(term): it * _SECOND_OCCURRENCE for term, it in weights.items()}
    totals: dict[int, float] = {}
    for term, keys in holders.items():
        weight = weights[term]
        for key in keys:
            totals[key] = totals.get(key, 0.0) + weight
    return [key for _, key in heapq.nlargest(size, zip(totals.values(), totals, strict=True))]


def ranked(candidates: Sequence[Candidate], statistics: Statistics, method: Method) -> list[Ranked]:
    """Best first."""
    scores = _scaled(_by_words(candidates, statistics, method), floor=0)
    if known := sorted(it.similarity for it in candidates if it.similarity is not None):
        # Unrelated texts are near each other too, by an amount that depends on the model.
        floor = min(known[-method.by_meaning :][0], known[-1] - _LEAST_SPAN)
        meaning = _scaled(
            [floor if it.similarity is None else it.similarity for it in candidates], floor
        )
        scores = [(one + other) / 2 for one, other in zip(scores, meaning, strict=True)]
    together = _with_neighbours(candidates, scores)
    found = (
        Ranked(round(score, 6), entry, own > 0 or entry.similarity is not None)
        for entry, own, score in zip(candidates, scores, together, strict=True)
    )
    return sorted(found, key=lambda it: (it.score, it.entry.similarity or 0, it.entry.key))[::-1]


def _by_words(
    candidates: Sequence[Candidate], statistics: Statistics, method: Method
) -> list[float]:
    rarities = {
        f" {term} ": _rarity(frequency, statistics.entries)
        for term, frequency in statistics.frequencies.items()
        if frequency
    }

    def score(entry: Candidate) -> float:
        terms = f" {entry.terms.replace(' ', '  ')} "  # far quicker to count in than a list is
        half_at = method.k1 * (
            1 - method.b + method.b * entry.length / (statistics.mean_length or 1)
        )
        return sum(
            rarity * count / (count + half_at)
            for term, rarity in rarities.items()
            if (count := terms.count(term))
        )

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
