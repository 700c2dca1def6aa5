"""The index in SQLite: FTS5 finds terms, and numpy compares stored vectors."""

import asyncio
import importlib
from collections.abc import Callable, Mapping, Sequence
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any, TypeVar

from nextspeaker.base.extras import needing
from nextspeaker.search.index import (
    Collection,
    Document,
    NewMessage,
    NewPassage,
    Passages,
    Probe,
    Scope,
)
from nextspeaker.stores.conditions import Where
from nextspeaker.stores.sql_index import Rows, SqlIndex
from nextspeaker.stores.sqlite import index_statements as sql
from nextspeaker.stores.sqlite.statements import DIALECT
from nextspeaker.stores.sqlite.worker import SharedReader, Worker

if TYPE_CHECKING:
    from nextspeaker.stores.sqlite.vectors import Vectors

_Result = TypeVar("_Result")

# Among so few messages, reading each is quicker than going through all that have a common term.
_FEW_MESSAGES = 2000


class SqliteIndex(SqlIndex):
    dialect = DIALECT
    _vectors: "Vectors"

    def __init__(
        self, reader: SharedReader, writer: Worker, after_delete: Callable[[], None]
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._after_delete = after_delete

    async def put_document(
        self, tenant: str, document: Document, digest: str, passages: Sequence[NewPassage]
    ) -> None:
        await self._write(lambda db: sql.put_document(db, tenant, document, digest, passages))

    async def delete_document(self, collection: Collection, document_id: str) -> bool:
        try:
            return await self._write(
                lambda db: sql.delete_document(db, collection.key, document_id)
            )
        finally:
            self._after_delete()

    async def drop_collection(self, collection: Collection) -> None:
        await self._write(lambda db: sql.drop_collection(db, collection.key))

    async def add_messages(self, messages: Sequence[NewMessage]) -> int:
        return await self._write(lambda db: sql.add_messages(db, messages))

    async def replace_listeners(self, conversation: int, seq: int, new: Mapping[str, str]) -> bool:
        return await self._write(lambda db: sql.replace_listeners(db, conversation, seq, new))

    async def prepare_for_vectors(self) -> None:
        with needing("embeddings", "Search by meaning"):
            name = "nextspeaker.stores.sqlite.vectors"
            module = await asyncio.to_thread(importlib.import_module, name)
        self._vectors = module.Vectors(self._reader)

    async def add_vectors(self, scope: Scope, model: str, vectors: Mapping[int, bytes]) -> None:
        await self._write(lambda db: sql.add_vectors(db, scope, model, vectors))

    async def drop_other_vectors(self, model: str) -> None:
        await self._write(lambda db: sql.drop_other_vectors(db, model))

    async def nearest(self, scope: Scope, probe: Probe, limit: int) -> list[int]:
        return await self._vectors.nearest(scope, probe, limit)

    async def _similarities(
        self, scope: Scope, keys: Sequence[int], probe: Probe
    ) -> dict[int, float]:
        return await self._vectors.similarities(scope, keys, probe)

    async def _holding(self, scope: Scope, in_scope: Where, among: Sequence[str]) -> str:
        if isinstance(scope, Passages):
            prefixes = [f"{it.key:d}_" for it in scope.collections or ()]
            match = _match(in_scope, prefixes, among)
            return f"SELECT rowid AS key FROM passage_terms WHERE passage_terms MATCH {match}"
        scanned = f"SELECT key FROM indexed_messages AS entry WHERE {in_scope}"
        if not await self._rows(f"{scanned} LIMIT 1 OFFSET {_FEW_MESSAGES}", in_scope.values):
            return f"{scanned} AND instr(' ' || terms || ' ', ' ' || term.value || ' ')"
        return (
            "SELECT message_terms.rowid AS key FROM message_terms"
            " CROSS JOIN indexed_messages AS entry ON entry.key = message_terms.rowid"
            f" WHERE message_terms MATCH {_match(in_scope, [''], among)} AND {in_scope}"
        )

    async def _rows(self, sql: str, values: Mapping[str, Any]) -> Rows:
        return await self._reader.submit(lambda db: db.execute(sql, values).fetchall())

    async def _write(self, work: Callable[[Connection], _Result]) -> _Result:
        return await self._writer.submit(work, writes=True)


def _match(where: Where, prefixes: Sequence[str], among: Sequence[str]) -> str:
    """FTS5's query for `term.value`, as an expression. No term holds quotes or braces."""

    def any_of(terms: Sequence[str]) -> str:
        return " OR ".join(f'"{prefix}{term}"' for prefix in prefixes for term in terms)

    query = any_of(["{}"])
    where.values["match"] = f"({query}) AND ({any_of(among)})" if among else query
    return "replace(:match, '{}', term.value)"
