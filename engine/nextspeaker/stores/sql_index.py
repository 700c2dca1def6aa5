"""The reads of an index that are the same in both databases."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, cast

import msgspec

from nextspeaker.conversation.events import Event, GraphChanged, Message, Started
from nextspeaker.conversation.lineage import GraphChange, in_present_names
from nextspeaker.conversation.passages import Passage
from nextspeaker.errors import NewerFormatError
from nextspeaker.search.index import (
    Backlog,
    Candidate,
    Collection,
    Document,
    Messages,
    Passages,
    Probe,
    Scope,
    Statistics,
    Unembedded,
    Unindexed,
)
from nextspeaker.stores import conditions
from nextspeaker.stores.codec import as_json, decode_body
from nextspeaker.stores.conditions import Dialect, Where
from nextspeaker.stores.records import PAGE_BYTES

Rows = list[tuple[Any, ...]]

_BACKLOG_PAGE = 1000
_SHORT_BODY_BYTES = 8192
_WITH_EVENT = "CROSS JOIN events AS event"  # which tells SQLite not to start from the events
_ITS_EVENT = "event.conversation = entry.conversation AND event.seq = entry.seq"
_ITS_ID = "(SELECT id FROM conversations WHERE key = entry.conversation)"
_ITS_CHANGES = (
    "FROM events AS change"
    " WHERE change.conversation = entry.conversation AND change.kind = 'graph_changed'"
)
_DOCUMENT = ("document_id", "title", "media_type", "size", "passages", "warning")


def entries_table(scope: Scope) -> str:
    return "passages" if isinstance(scope, Passages) else "indexed_messages"


def vectors_table(scope: Scope) -> str:
    return "passage_vectors" if isinstance(scope, Passages) else "message_vectors"


def listed(keys: Iterable[int]) -> str:
    return ", ".join(f"{key:d}" for key in keys) or "NULL"


class SqlIndex(ABC):
    dialect: ClassVar[Dialect]

    @abstractmethod
    async def _rows(self, sql: str, values: Mapping[str, Any]) -> Rows: ...

    @abstractmethod
    async def _holding(self, scope: Scope, in_scope: Where, among: Sequence[str]) -> str:
        """A query for the `key` of each entry in scope that has the term `term.value`.

        The values that it needs are added to those of `in_scope`.
        """

    @abstractmethod
    async def _similarities(
        self, scope: Scope, keys: Sequence[int], probe: Probe
    ) -> dict[int, float]: ...

    async def collections(self, tenant: str, name: str | None = None) -> list[Collection]:
        rows = await self._rows(
            "SELECT key, name, revision, passages, length FROM collections"
            f" WHERE tenant = :tenant{'' if name is None else ' AND name = :name'} ORDER BY name",
            {"tenant": tenant, "name": name},
        )
        return [Collection(*row) for row in rows]

    async def documents(
        self, collection: Collection, from_id: str, limit: int
    ) -> list[tuple[Document, str]]:
        rows = await self._rows(
            "SELECT digest, update_time, id, title, media_type, size, passages, warning"
            " FROM documents WHERE collection = :key AND id >= :from_id ORDER BY id LIMIT :most",
            {"key": collection.key, "from_id": from_id, "most": limit},
        )

        def document(time: Any, *rest: Any) -> Document:
            fields = dict(zip(_DOCUMENT, rest, strict=True))
            update_time = self.dialect.read_time(time)
            return Document(collection=collection.name, update_time=update_time, **fields)

        return [(document(*rest), digest) for digest, *rest in rows]

    async def passages(self, keys: Sequence[int]) -> dict[int, Passage]:
        rows = await self._rows(
            "SELECT entry.key, id, title, text, location, name FROM passages AS entry"
            " JOIN documents ON documents.key = entry.document"
            " JOIN collections ON collections.key = entry.collection"
            f" WHERE entry.key IN ({listed(keys)})",
            {},
        )
        return {
            key: Passage(document_id=name, title=title, text=text, location=at, collection=owner)
            for key, name, title, text, at, owner in rows
        }

    async def backlog(self, scope: Messages) -> Backlog:
        where = conditions.of_conversations(self.dialect, scope)
        rows = await self._rows(
            f"SELECT entry.conversation, entry.tenant, {_ITS_ID}, entry.seq,"
            f" (SELECT max(change.seq) {_ITS_CHANGES} AND change.seq <= entry.seq),"
            f" CASE WHEN {self.dialect.size}(body) <= {_SHORT_BODY_BYTES} THEN body END"
            f" FROM unindexed AS entry {_WITH_EVENT} WHERE {_ITS_EVENT} AND {where}"
            f" LIMIT {_BACKLOG_PAGE}",
            where.values,
        )
        found, room = list[Unindexed](), PAGE_BYTES
        for key, tenant, conversation_id, seq, changed_at, body in rows:
            if body is None:
                if room < 0 and found:
                    return Backlog(found, is_all=False)
                room -= len(body := await self._long_body(key, seq))
            with suppress(NewerFormatError):  # which a newer replica will index
                if body and isinstance(said := decode_body(body), Message | Started | GraphChanged):
                    found.append(
                        Unindexed(key, tenant, conversation_id, seq, said, changed_at or 0)
                    )
        return Backlog(found, is_all=len(rows) < _BACKLOG_PAGE or not found)

    async def listeners_before(self, conversation: int, seq: int) -> list[str] | None:
        earlier = "WHERE conversation = :key AND seq < :seq"
        rows = await self._rows(
            f"SELECT heard_by FROM indexed_messages {earlier}"
            f" UNION SELECT NULL FROM unindexed {earlier}",
            {"key": conversation, "seq": seq},
        )
        return None if (None,) in rows else [heard_by for (heard_by,) in rows]

    async def _long_body(self, conversation: int, seq: int) -> bytes | str:
        """Empty if it was deleted meanwhile."""
        sql = "SELECT body FROM events WHERE conversation = :key AND seq = :seq"
        rows = await self._rows(sql, {"key": conversation, "seq": seq})
        return rows[0][0] if rows else ""

    async def statistics(self, scope: Scope, terms: Sequence[str]) -> Statistics:
        if isinstance(scope, Passages):
            count = sum(it.passages for it in scope.collections or ())
            length = sum(it.length for it in scope.collections or ())
        else:
            where = conditions.entries(self.dialect, scope)
            [(count, length)] = await self._rows(
                f"SELECT count(*), sum(length) FROM indexed_messages AS entry WHERE {where}",
                where.values,
            )
        frequencies = await self._by_term(scope, terms, "count(*)") if count else {}
        return Statistics(count, length / count if count else 0, frequencies)

    async def holders(
        self, scope: Scope, terms: Sequence[str], limit: int, among: Sequence[str] = ()
    ) -> dict[str, list[int]]:
        newest = f"ORDER BY 1 DESC LIMIT {limit:d}"
        found = await self._by_term(scope, terms, self.dialect.keys_as_json, newest, among)
        return {term: msgspec.json.decode(keys or "[]") for term, keys in found.items()}

    async def _by_term(
        self,
        scope: Scope,
        terms: Sequence[str],
        aggregate: str,
        only: str = "",
        among: Sequence[str] = (),
    ) -> dict[str, Any]:
        where = conditions.entries(self.dialect, scope)
        holding = await self._holding(scope, where, among)
        rows = await self._rows(
            f"SELECT term.value, (SELECT {aggregate} FROM ({holding} {only}) AS holding)"
            f" FROM {self.dialect.each_item.format(':terms')} AS term",
            {**where.values, "terms": as_json(terms)},
        )
        return dict(rows)

    async def candidates(
        self, scope: Scope, keys: Sequence[int], probe: Probe | None
    ) -> list[Candidate]:
        if isinstance(scope, Messages):
            rows = await self._with_neighbours(scope, keys)
        else:
            sql = f"SELECT key, terms, length FROM passages WHERE key IN ({listed(keys)})"
            rows = await self._rows(sql, {})
        found = [row[0] for row in rows]
        similarities = await self._similarities(scope, found, probe) if probe else {}
        return [
            Candidate(key, terms, length, similarities.get(key), *place)
            for key, terms, length, *place in rows
        ]

    async def _with_neighbours(self, scope: Messages, keys: Sequence[int]) -> Rows:
        where = conditions.of_conversations(self.dialect, scope)
        is_heard = conditions.heard(where, scope)

        def neighbour(column: str, beyond: str, order: str) -> str:
            return (
                f"(SELECT {column} FROM indexed_messages AS entry"
                f" WHERE entry.conversation = hit.conversation AND entry.seq {beyond} hit.seq"
                f" AND {is_heard} ORDER BY entry.seq {order} LIMIT 1)"
            )

        return await self._rows(
            f"""
            WITH hit AS (SELECT * FROM indexed_messages WHERE key IN ({listed(keys)})),
            near AS (
                SELECT key FROM hit
                UNION SELECT {neighbour("key", "<", "DESC")} FROM hit
                UNION SELECT {neighbour("key", ">", "ASC")} FROM hit
            )
            SELECT key, terms, length, (SELECT id FROM conversations WHERE key = hit.conversation),
                seq, {neighbour("seq", "<", "DESC")}
            FROM indexed_messages AS hit WHERE key IN (SELECT key FROM near)
            """,
            where.values,
        )

    async def message(self, scope: Messages, conversation_id: str, seq: int) -> Event | None:
        if scope.conversation_id not in ("", conversation_id):
            return None
        scope = msgspec.structs.replace(scope, conversation_id=conversation_id)
        (where := conditions.entries(self.dialect, scope)).add("entry.seq = {}", seq)
        rows = await self._rows(
            "SELECT time, body, entry.conversation,"
            f" EXISTS (SELECT 1 {_ITS_CHANGES} AND change.seq > entry.seq)"
            f" FROM indexed_messages AS entry {_WITH_EVENT} WHERE {_ITS_EVENT} AND {where}",
            where.values,
        )
        for time, body, key, has_changed in rows:
            with suppress(NewerFormatError):
                event = Event(conversation_id, seq, self.dialect.read_time(time), decode_body(body))
                later = await self._changes_since(key, seq) if has_changed else []
                return in_present_names(event, later)
        return None

    async def _changes_since(self, conversation: int, seq: int) -> list[GraphChange]:
        rows = await self._rows(
            "SELECT seq, body FROM events"
            " WHERE conversation = :key AND kind = 'graph_changed' AND seq > :seq ORDER BY seq",
            {"key": conversation, "seq": seq},
        )
        return [GraphChange.of(at, cast(GraphChanged, decode_body(body))) for at, body in rows]

    async def unembedded(self, scope: Scope, model: str, after: int, limit: int) -> Unembedded:
        where, table = conditions.entries(self.dialect, scope), entries_table(scope)
        are_passages = isinstance(scope, Passages)
        sql = f"SELECT max(key) FROM {table} AS entry WHERE {where if are_passages else 'true'}"
        [(last,)] = await self._rows(sql, {})
        where.add("entry.key > {} AND entry.key <= {}", after, last or 0)
        where.add(
            f"NOT EXISTS (SELECT 1 FROM {vectors_table(scope)} AS known"
            " WHERE known.entry = entry.key AND known.model = {})",
            model,
        )
        body = f"(SELECT body FROM events AS event WHERE {_ITS_EVENT})"
        rows = await self._rows(
            f"SELECT key, {'heading, text' if are_passages else body} FROM {table} AS entry"
            f" WHERE {where} ORDER BY key LIMIT {limit:d}",
            where.values,
        )
        texts = {key: tuple(row) for key, *row in rows} if are_passages else _said_in(rows)
        is_all = len(rows) < limit
        return Unembedded(texts, max(last or 0, after) if is_all else rows[-1][0], is_all)


def _said_in(rows: Rows) -> dict[int, tuple[str, str]]:
    said = {}
    for key, body in rows:
        with suppress(NewerFormatError):
            if isinstance(message := decode_body(body), Message):
                said[key] = (message.author or message.speaker, message.text)
    return said
