"""The index in PostgreSQL: its text search finds terms, and pgvector compares vectors."""

from array import array
from collections.abc import Mapping, Sequence
from datetime import UTC
from typing import Any

from nextspeaker.errors import InvalidInputError
from nextspeaker.search.index import (
    Collection,
    Document,
    NewMessage,
    NewPassage,
    Passages,
    Probe,
    Scope,
    shortlist_size,
)
from nextspeaker.stores import conditions
from nextspeaker.stores.codec import as_json
from nextspeaker.stores.conditions import Dialect, Where
from nextspeaker.stores.postgres.database import Database
from nextspeaker.stores.sql_index import (
    Rows,
    SqlIndex,
    entries_table,
    listed,
    vectors_table,
)

# A cast, unlike `to_tsquery`, takes a term as it is.
_HAS_TERM = "entry.lexemes @@ quote_literal({}::text)::tsquery"

DIALECT = Dialect(
    position="strpos",
    size="octet_length",
    each_item="json_array_elements_text({}::json)",
    keys_as_json="json_agg(key)::text",
    message_has_term=_HAS_TERM,
    stored_time=lambda time: time,
    read_time=lambda time: time.astimezone(UTC),
)

_PGVECTORS_SCHEMA = (
    "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
)
_CREATE_PGVECTOR = """
    DO $$ BEGIN
        PERFORM pg_advisory_xact_lock(hashtext('nextspeaker.migrate'));
        CREATE EXTENSION IF NOT EXISTS vector SCHEMA public;
    EXCEPTION WHEN insufficient_privilege OR invalid_schema_name THEN NULL;
    END $$
"""


class PostgresIndex(SqlIndex):
    dialect = DIALECT
    _similarity: str  # of a `known` vector to `:probe`

    def __init__(self, database: Database) -> None:
        self._database = database

    async def put_document(
        self, tenant: str, document: Document, digest: str, passages: Sequence[NewPassage]
    ) -> None:
        sql = "SELECT put_document(%s, %s::jsonb, %s, %s::jsonb)"
        await self._database.rows(sql, (tenant, as_json(document), digest, as_json(passages)))

    async def delete_document(self, collection: Collection, document_id: str) -> bool:
        sql = "SELECT delete_document(%s, %s)"
        return bool((await self._database.rows(sql, (collection.key, document_id)))[0][0])

    async def drop_collection(self, collection: Collection) -> None:
        await self._database.rows("DELETE FROM collections WHERE key = %s", [collection.key])

    async def add_messages(self, messages: Sequence[NewMessage]) -> int:
        # It waits for no lock, so it cannot deadlock with a delete or with another replica.
        rows = await self._database.rows(
            """
            WITH new AS (
                SELECT (it ->> 0)::bigint AS conversation, (it ->> 1)::bigint AS seq,
                    it ->> 2 AS heard_by, it ->> 3 AS terms, (it ->> 4)::integer AS length
                FROM jsonb_array_elements(%s::jsonb) AS it
            ), free AS (
                SELECT tenant, new.* FROM new JOIN unindexed USING (conversation, seq)
                WHERE conversation IN (
                    SELECT key FROM conversations WHERE key IN (SELECT conversation FROM new)
                    FOR KEY SHARE SKIP LOCKED
                ) FOR UPDATE OF unindexed SKIP LOCKED
            ), added AS (
                INSERT INTO indexed_messages (tenant, conversation, seq, heard_by, terms, length)
                SELECT * FROM free WHERE length > 0 ORDER BY conversation, seq
            )
            DELETE FROM unindexed WHERE (conversation, seq) IN (SELECT conversation, seq FROM free)
            RETURNING 1
            """,
            [as_json(messages)],
        )
        return len(rows)

    async def replace_listeners(self, conversation: int, seq: int, new: Mapping[str, str]) -> bool:
        rows = await self._database.rows(
            """
            WITH free AS (
                SELECT conversation, seq FROM unindexed
                WHERE seq = %(seq)s AND conversation IN (
                    SELECT key FROM conversations WHERE key = %(key)s FOR KEY SHARE SKIP LOCKED
                ) FOR UPDATE OF unindexed SKIP LOCKED
            ), replaced AS (
                UPDATE indexed_messages SET heard_by = %(new)s::jsonb ->> heard_by
                WHERE conversation IN (SELECT conversation FROM free) AND seq < %(seq)s
            )
            DELETE FROM unindexed WHERE (conversation, seq) IN (SELECT * FROM free) RETURNING 1
            """,
            {"key": conversation, "seq": seq, "new": as_json(new)},
        )
        return bool(rows)

    async def prepare_for_vectors(self) -> None:
        rows = self._database.rows
        if not await rows(_PGVECTORS_SCHEMA):
            if not await rows("SELECT FROM pg_available_extensions WHERE name = 'vector'"):
                raise _no_pgvector("this PostgreSQL does not have it; install it on the server")
            await rows(_CREATE_PGVECTOR)
        if not (found := await rows(_PGVECTORS_SCHEMA)):
            raise _no_pgvector(
                "this role may not add it; have a superuser run CREATE EXTENSION vector"
            )
        [(schema,)] = found
        vector = f"{schema}.vector"
        self._similarity = f"{schema}.inner_product(known.vector::{vector}, :probe::text::{vector})"

    async def add_vectors(self, scope: Scope, model: str, vectors: Mapping[int, bytes]) -> None:
        given = [(key, _numbers(vector), _sketch(vector)) for key, vector in vectors.items()]
        of_passage = ", collection, (given ->> 2)::varbit" * isinstance(scope, Passages)
        await self._rows(
            f"""
            INSERT INTO {vectors_table(scope)}
            SELECT entry.key, :model, translate(given ->> 1, '[]', '{{}}')::real[]{of_passage}
            FROM json_array_elements(:vectors::json) AS given
            JOIN {entries_table(scope)} AS entry ON entry.key = (given ->> 0)::bigint
            ORDER BY entry.key FOR KEY SHARE OF entry SKIP LOCKED
            ON CONFLICT DO NOTHING
            """,
            {"model": model, "vectors": as_json(given)},
        )

    async def drop_other_vectors(self, model: str) -> None:
        for table in ("passage_vectors", "message_vectors"):
            await self._database.rows(f"DELETE FROM {table} WHERE model <> %s", [model])

    async def nearest(self, scope: Scope, probe: Probe, limit: int) -> list[int]:
        """Not by HNSW: one graph over every tenant's vectors would lose most of a small scope."""
        where = conditions.entries(DIALECT, scope)
        compared = (
            " UNION ALL ".join(map(_shortlist, scope.collections or ()))
            if isinstance(scope, Passages)
            else f"SELECT key FROM indexed_messages AS entry WHERE {where}"
        )
        rows = await self._rows(
            f"SELECT known.entry FROM {vectors_table(scope)} AS known"
            f" WHERE known.entry = ANY (ARRAY({compared})) AND {_COMPARABLE}"
            f" ORDER BY {self._similarity} DESC LIMIT {limit:d}",
            where.values | _values_of(probe) | {"sketch": _sketch(probe.vector)},
        )
        return [key for (key,) in rows]

    async def _similarities(
        self, scope: Scope, keys: Sequence[int], probe: Probe
    ) -> dict[int, float]:
        rows = await self._rows(
            f"SELECT entry, {self._similarity} FROM {vectors_table(scope)} AS known"
            f" WHERE entry IN ({listed(keys)}) AND {_COMPARABLE}",
            _values_of(probe),
        )
        return dict(rows)

    async def _holding(self, scope: Scope, in_scope: Where, among: Sequence[str]) -> str:
        if among:
            in_scope.add(
                "entry.lexemes @@ {}::text::tsquery", " | ".join(f"'{it}'" for it in among)
            )
        # Without the OFFSET, a LIMIT outside would have it walk the table by key, past the index.
        return (
            f"SELECT key FROM (SELECT key FROM {entries_table(scope)} AS entry"
            f" WHERE {in_scope} AND {_HAS_TERM.format('term.value')} OFFSET 0) AS matched"
        )

    async def _rows(self, sql: str, values: Mapping[str, Any]) -> Rows:
        return await self._database.slow_rows(sql, values)


_COMPARABLE = "known.model = :model AND cardinality(known.vector) > 0"


def _shortlist(collection: Collection) -> str:
    its_own = f"collection = {collection.key:d} AND model = :model"
    every = f"SELECT entry FROM passage_vectors WHERE {its_own}"
    if (size := shortlist_size(collection.passages)) == collection.passages:
        return every
    return f"({every} AND sketch <> '' ORDER BY bit_count(sketch # :sketch::varbit) LIMIT {size:d})"


def _numbers(vector: bytes) -> list[float]:
    return array("f", vector).tolist()


def _sketch(vector: bytes) -> str:
    return "".join("01"[number > 0] for number in _numbers(vector))


def _values_of(probe: Probe) -> dict[str, str]:
    return {"model": probe.model, "probe": as_json(_numbers(probe.vector))}


def _no_pgvector(cause: str) -> InvalidInputError:
    message = f"`embeddings` needs pgvector, and {cause}, or remove `embeddings` to search by words"
    return InvalidInputError(message, "MISSING_PGVECTOR")
