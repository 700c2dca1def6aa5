"""Finding the nearest of SQLite's stored vectors, exactly, with numpy.

A collection's vectors are kept in memory between searches. Those of messages are read each time,
since a search of messages is usually about one customer's.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from sqlite3 import Connection
from typing import Any, NamedTuple

import msgspec
import numpy
from numpy.typing import NDArray

from nextspeaker.search.index import Collection, Probe
from nextspeaker.stores.conditions import Where
from nextspeaker.stores.sql_index import listed
from nextspeaker.stores.sqlite.worker import Worker

_BLOCK_ROWS = 4096  # a change copies one block, and never the whole collection
_KEPT_BYTES = 2**30  # beyond the collections that the present search needs


class _Block(NamedTuple):
    keys: NDArray[numpy.int64]
    vectors: NDArray[numpy.float32]


class _Kept(NamedTuple):
    revision: int
    blocks: list[_Block]


class Vectors:
    def __init__(self, reader: Worker) -> None:
        self._reader = reader
        self._kept: OrderedDict[tuple[int, str], _Kept] = OrderedDict()  # only the reader uses it

    async def nearest_passages(
        self, collections: Sequence[Collection], probe: Probe, limit: int
    ) -> list[int]:
        blocks = await self._reader.submit(lambda db: self._blocks(db, collections, probe.model))
        return await asyncio.to_thread(_nearest, blocks, probe, limit)

    async def nearest_messages(self, where: Where, probe: Probe, limit: int) -> list[int]:
        sql = (
            "SELECT key, vector FROM indexed_messages AS entry CROSS JOIN message_vectors AS known"
            f" ON known.entry = entry.key AND model = :model WHERE {where}"
        )
        values = {**where.values, "model": probe.model}
        return await self._reader.submit(lambda db: _nearest(_read(db, sql, values), probe, limit))

    async def similarities(self, table: str, keys: str, probe: Probe) -> dict[int, float]:
        def compare(db: Connection) -> dict[int, float]:
            found, scores = _scores(_read_keys(db, table, keys, probe.model), probe)
            return dict(zip(found.tolist(), scores.tolist(), strict=True))

        return await self._reader.submit(compare)

    def _blocks(
        self, db: Connection, collections: Sequence[Collection], model: str
    ) -> list[_Block]:
        blocks = []
        for collection in collections:
            kept = self._kept.pop((collection.key, model), _Kept(-1, []))
            if kept.revision < collection.revision:
                kept = _Kept(collection.revision, _updated(db, kept.blocks, collection, model))
            self._kept[collection.key, model] = kept
            blocks += kept.blocks
        size = sum(it.vectors.nbytes for kept in self._kept.values() for it in kept.blocks)
        while size > _KEPT_BYTES and len(self._kept) > len(collections):
            size -= sum(it.vectors.nbytes for it in self._kept.popitem(last=False)[1].blocks)
        return blocks


def _updated(db: Connection, old: list[_Block], collection: Collection, model: str) -> list[_Block]:
    """Blocks are replaced and never changed, since another thread may be reading them."""
    sql = "SELECT json_group_array(key) FROM passages WHERE collection = ?"
    present = numpy.array(msgspec.json.decode(db.execute(sql, [collection.key]).fetchone()[0]), int)
    blocks: list[_Block] = []
    for block in old:
        stays = numpy.isin(block.keys, present)
        _append(blocks, block if stays.all() else _Block(block.keys[stays], block.vectors[stays]))
    known = numpy.concatenate([present[:0], *(block.keys for block in blocks)])
    new = present[~numpy.isin(present, known)]
    for start in range(0, len(new), _BLOCK_ROWS):
        keys = listed(new[start : start + _BLOCK_ROWS].tolist())
        for block in _read_keys(db, "passage_vectors", keys, model):
            _append(blocks, block)
    return blocks


def _append(blocks: list[_Block], block: _Block) -> None:
    if blocks and len(blocks[-1].keys) + len(block.keys) <= _BLOCK_ROWS:
        keys, vectors = zip(blocks.pop(), block, strict=True)
        block = _Block(numpy.concatenate(keys), numpy.concatenate(vectors))
    blocks.append(block)


def _read_keys(db: Connection, table: str, keys: str, model: str) -> Iterator[_Block]:
    sql = f"SELECT entry, vector FROM {table} WHERE entry IN ({keys}) AND model = :model"
    return _read(db, sql, {"model": model})


def _read(db: Connection, sql: str, values: dict[str, Any]) -> Iterator[_Block]:
    cursor = db.execute(f"{sql} AND length(vector) > 0", values)
    while rows := cursor.fetchmany(_BLOCK_ROWS):
        keys, vectors = zip(*rows, strict=True)
        matrix = numpy.frombuffer(b"".join(vectors), numpy.float32).reshape(len(keys), -1)
        yield _Block(numpy.array(keys), matrix)


def _scores(
    blocks: Iterable[_Block], probe: Probe
) -> tuple[NDArray[numpy.int64], NDArray[numpy.float32]]:
    query = numpy.frombuffer(probe.vector, numpy.float32)
    keys, scores = [numpy.empty(0, numpy.int64)], [numpy.empty(0, numpy.float32)]
    for block in blocks:
        keys.append(block.keys)
        scores.append(block.vectors @ query)
    return numpy.concatenate(keys), numpy.concatenate(scores)


def _nearest(blocks: Iterable[_Block], probe: Probe, limit: int) -> list[int]:
    keys, scores = _scores(blocks, probe)
    if len(keys) > limit:
        keys = keys[numpy.argpartition(scores, -limit)[-limit:]]
    return list(keys.tolist())
