"""Reading SQLite's stored vectors, to compare them.

A collection's are kept in memory between searches. Those of messages are read each time, since a
search of messages is usually about one customer's.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from sqlite3 import Connection
from typing import Any, NamedTuple

import msgspec
import numpy

from nextspeaker.search.index import Collection, Messages, Passages, Probe, Scope, shortlist_size
from nextspeaker.stores import conditions
from nextspeaker.stores.sql_index import listed, vectors_table
from nextspeaker.stores.sqlite.matrix import BLOCK_ROWS, Block, Keys, Matrix, Numbers, best_keys
from nextspeaker.stores.sqlite.statements import DIALECT
from nextspeaker.stores.sqlite.worker import SharedReader

_KEPT_BYTES = 2**30  # more only if the present search needs it


class _Kept(NamedTuple):
    revision: int
    matrix: Matrix


_NOTHING = _Kept(-1, Matrix())


class Vectors:
    def __init__(self, reader: SharedReader) -> None:
        self._reader = reader
        self._kept: OrderedDict[tuple[int, str], _Kept] = OrderedDict()  # by collection and model
        self._loading = asyncio.Lock()  # or searches that came together would each load a copy

    async def nearest(self, scope: Scope, probe: Probe, limit: int) -> list[int]:
        query = numpy.frombuffer(probe.vector, numpy.float32)
        if isinstance(scope, Messages):
            return await self._reader.submit(
                lambda db: best_keys(_scored(_of_messages(db, scope, probe.model), query), limit)
            )
        matrices = await self._matrices(scope, probe.model)
        shortlists = (it.shortlist(query, shortlist_size(len(it.keys))) for it in matrices)
        return await asyncio.to_thread(best_keys, shortlists, limit)

    async def similarities(
        self, scope: Scope, keys: Sequence[int], probe: Probe
    ) -> dict[int, float]:
        query, model = numpy.frombuffer(probe.vector, numpy.float32), probe.model
        matrices = (
            await self._matrices(scope, model)
            if isinstance(scope, Passages)
            else [await self._reader.submit(lambda db: Matrix(_of_keys(db, scope, keys, model)))]
        )
        return dict(chain.from_iterable(it.similarities(query, keys).items() for it in matrices))

    async def _matrices(self, scope: Passages, model: str) -> list[Matrix]:
        matrices = [await self._matrix(it, model) for it in scope.collections or ()]
        while len(self._kept) > len(matrices) and self._size > _KEPT_BYTES:
            self._kept.popitem(last=False)
        return matrices

    async def _matrix(self, collection: Collection, model: str) -> Matrix:
        place = collection.key, model
        if (kept := self._kept.get(place, _NOTHING)).revision < collection.revision:
            async with self._loading:
                if (kept := self._kept.get(place, _NOTHING)).revision < collection.revision:
                    update = partial(_updated, old=kept.matrix, collection=collection, model=model)
                    kept = _Kept(collection.revision, await self._reader.submit(update))
        self._kept[place] = kept
        self._kept.move_to_end(place)
        return kept.matrix

    @property
    def _size(self) -> int:
        return sum(it.matrix.size for it in self._kept.values())


def _updated(db: Connection, old: Matrix, collection: Collection, model: str) -> Matrix:
    sql = "SELECT json_group_array(key) FROM passages WHERE collection = ?"
    present = numpy.array(msgspec.json.decode(db.execute(sql, [collection.key]).fetchone()[0]), int)
    new = present[~numpy.isin(present, old.keys)].tolist()
    return Matrix(chain(old.only(present), _of_keys(db, Passages(), new, model)))


def _of_keys(db: Connection, scope: Scope, keys: Sequence[int], model: str) -> Iterator[Block]:
    for start in range(0, len(keys), BLOCK_ROWS):
        some = listed(keys[start : start + BLOCK_ROWS])
        sql = f"SELECT entry, vector FROM {vectors_table(scope)} WHERE entry IN ({some})"
        yield from (Block.of(*it) for it in _read(db, sql, {"model": model}))


def _of_messages(db: Connection, scope: Messages, model: str) -> Iterator[tuple[Keys, Numbers]]:
    where = conditions.entries(DIALECT, scope)
    sql = (
        "SELECT key, vector FROM indexed_messages AS entry CROSS JOIN message_vectors AS known"
        f" WHERE known.entry = entry.key AND {where}"
    )
    return _read(db, sql, {**where.values, "model": model})


def _read(db: Connection, sql: str, values: dict[str, Any]) -> Iterator[tuple[Keys, Numbers]]:
    cursor = db.execute(f"{sql} AND model = :model AND length(vector) > 0", values)
    while rows := cursor.fetchmany(BLOCK_ROWS):
        keys, vectors = zip(*rows, strict=True)
        numbers = numpy.frombuffer(b"".join(vectors), numpy.float32)
        yield numpy.array(keys), numbers.reshape(len(keys), -1)


def _scored(
    parts: Iterator[tuple[Keys, Numbers]], query: Numbers
) -> Iterator[tuple[Keys, Numbers]]:
    return ((keys, numpy.vecdot(vectors, query)) for keys, vectors in parts)
