"""Vectors in memory, and finding the nearest with numpy."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy
from numpy.typing import NDArray

BLOCK_ROWS = 4096  # a change copies one block, and never all of the vectors

Keys = NDArray[numpy.int64]
Numbers = NDArray[numpy.float32]


class Block(NamedTuple):
    keys: Keys
    vectors: Numbers
    sketches: NDArray[numpy.uint64]  # a column for each vector

    @classmethod
    def of(cls, keys: Keys, vectors: Numbers) -> Self:
        return cls(keys, vectors, _sketches(vectors))

    def joined(self, other: "Block") -> "Block":
        return Block(
            numpy.hstack([self.keys, other.keys]),
            numpy.vstack([self.vectors, other.vectors]),
            numpy.hstack([self.sketches, other.sketches]),
        )


class Matrix:
    """It never changes, so any thread may read it."""

    def __init__(self, blocks: Iterable[Block] = ()) -> None:
        self.blocks: list[Block] = []
        for block in blocks:
            if self.blocks and len(self.blocks[-1].keys) + len(block.keys) <= BLOCK_ROWS:
                block = self.blocks.pop().joined(block)
            self.blocks.append(block)
        self.keys: Keys = numpy.hstack([numpy.empty(0, int), *(it.keys for it in self.blocks)])
        self.size = sum(it.vectors.nbytes for it in self.blocks)
        self._starts = numpy.cumsum([0, *(len(it.keys) for it in self.blocks)])
        self._by_key = numpy.argsort(self.keys, kind="stable")

    def only(self, keys: Keys) -> Iterator[Block]:
        staying = numpy.isin(self.keys, keys)
        for block, start in zip(self.blocks, self._starts, strict=False):
            stays = staying[start : start + len(block.keys)]
            yield block if stays.all() else Block.of(block.keys[stays], block.vectors[stays])

    def similarities(self, query: Numbers, keys: Sequence[int]) -> dict[int, float]:
        """Of those of the keys that it has."""
        places = numpy.searchsorted(self.keys, keys, sorter=self._by_key)
        rows = self._by_key[places[places < len(self.keys)]]
        found, scores = self._scores(query, rows[numpy.isin(self.keys[rows], keys)])
        return dict(zip(found.tolist(), scores.tolist(), strict=True))

    def shortlist(self, query: Numbers, size: int) -> tuple[Keys, Numbers]:
        """Those whose sketches differ least from the query's, with their true similarities."""
        if len(self.keys) <= size:
            return self._scores(query, numpy.arange(len(self.keys)))
        sketch = _sketches(query[None])
        distances = [
            numpy.bitwise_count(it.sketches ^ sketch).sum(0, numpy.int32) for it in self.blocks
        ]
        return self._scores(query, numpy.argpartition(numpy.hstack(distances), size)[:size])

    def _scores(self, query: Numbers, rows: Keys) -> tuple[Keys, Numbers]:
        rows = numpy.sort(rows)
        scores = numpy.empty(len(rows), numpy.float32)
        bounds = pairwise(numpy.searchsorted(rows, self._starts).tolist())
        for block, start, (first, end) in zip(self.blocks, self._starts, bounds, strict=False):
            if first < end:
                # Not `@`, whose threads would go on spinning, and slow the rest of the search.
                scores[first:end] = numpy.vecdot(block.vectors[rows[first:end] - start], query)
        return self.keys[rows], scores


def best_keys(scored: Iterable[tuple[Keys, Numbers]], limit: int) -> list[int]:
    if not (parts := list(scored)):
        return []
    keys, scores = (numpy.hstack(column) for column in zip(*parts, strict=True))
    if len(keys) > limit:
        keys = keys[numpy.argpartition(scores, -limit)[-limit:]]
    return list(keys.tolist())


def _sketches(vectors: Numbers) -> NDArray[numpy.uint64]:
    signs = numpy.packbits(vectors > 0, axis=1)
    words = numpy.pad(signs, [(0, 0), (0, -signs.shape[1] % 8)]).view(numpy.uint64)
    return numpy.ascontiguousarray(words.T)
