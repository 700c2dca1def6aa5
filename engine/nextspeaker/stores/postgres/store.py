"""The PostgreSQL store. Every write is one statement."""

import asyncio
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any, LiteralString, Self

from nextspeaker.authoring.config.schema import ReplicaConfig
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.feed import feed_events
from nextspeaker.conversation.state import Address, State
from nextspeaker.conversation.values import Role
from nextspeaker.conversation.views import Participant
from nextspeaker.errors import UnavailableError
from nextspeaker.stores import conditions
from nextspeaker.stores.codec import as_json, decode_body, encode_body
from nextspeaker.stores.coordination import Coordinator, Driver, Ownership
from nextspeaker.stores.postgres.coordinator import PostgresCoordinator
from nextspeaker.stores.postgres.database import Database
from nextspeaker.stores.postgres.feed import PostgresFeed
from nextspeaker.stores.postgres.index import DIALECT, PostgresIndex
from nextspeaker.stores.records import (
    PAGE_BYTES,
    RETAKE_AFTER,
    ApiKey,
    Census,
    Change,
    ConversationQuery,
    EventQuery,
    Listed,
    Schedule,
    StoredGraph,
    StoredRequest,
    message_of_participant,
)
from nextspeaker.stores.snapshots import encode_snapshot, restore, restore_if_readable

_KEY: LiteralString = "(SELECT key FROM conversations WHERE tenant = %s AND id = %s)"
_MINUTE = "date_trunc('minute', {}::timestamptz AT TIME ZONE 'UTC')"
_PARTICIPANTS: LiteralString = """(
    SELECT array_agg(ARRAY[speaker, author, role] ORDER BY first_seq)
    FROM participants WHERE conversation = key
)"""


class PostgresStore:
    poll_seconds = 0.5

    def __init__(self, database: Database, config: ReplicaConfig) -> None:
        self._database = database
        self._config = config
        self._rows = database.rows
        self.index = PostgresIndex(database)
        self.feed = PostgresFeed(database)

    @classmethod
    async def open(cls, url: str, config: ReplicaConfig) -> Self:
        await (database := Database(url, config.connections)).open()
        return cls(database, config)

    async def close(self) -> None:
        await self._database.pool.close()

    async def ping(self) -> None:
        if await self._rows("SELECT WHERE current_setting('transaction_read_only') = 'on'"):
            await self._database.reset()
            raise UnavailableError("the database is read-only", "STORE_FAILED")

    async def join(self, ownership: Ownership, driver: Driver) -> Coordinator:
        await (
            coordinator := PostgresCoordinator(
                self, self._database, self._config, ownership, driver
            )
        ).start()
        return coordinator

    async def append(self, changes: Sequence[Change]) -> None:
        records = as_json(list(map(_record, changes)))
        if files := [file for change in changes for file in change.files]:
            sql = "SELECT append_with_files(%s::jsonb, %s::jsonb)"
            await self._rows(sql, [records, as_json(files)])
        else:
            await self._rows("SELECT append(%s::jsonb)", [records])

    async def delete(self, address: Address, now: datetime) -> list[Address]:
        rows = await self._rows("SELECT delete_family(%s, %s, %s)", (*address, now))
        return [Address(address.tenant, conversation_id) for (conversation_id,) in rows]

    async def erase_deleted(self, *, thoroughly: bool = False) -> None:
        """The files are the server's, and only its operator can have them rewritten."""

    async def ended_before(self, time: datetime, limit: int) -> list[Address]:
        sql = "SELECT tenant, id FROM conversations WHERE end_time < %s LIMIT %s"
        return [Address(*row) for row in await self._rows(sql, (time, limit))]

    async def load(self, address: Address) -> State | None:
        sql = "SELECT state FROM conversations WHERE tenant = %s AND id = %s"
        return await restore(self, rows[0][0]) if (rows := await self._rows(sql, address)) else None

    async def replace_snapshot(self, state: State, old: bytes | str) -> None:
        sql = "UPDATE conversations SET state = %s WHERE tenant = %s AND id = %s AND state = %s"
        await self._rows(sql, (encode_snapshot(state).decode(), *state.address, old))

    async def last_seqs(self, addresses: Collection[Address]) -> dict[Address, int]:
        rows = await self._rows(
            "SELECT tenant, id, last_seq FROM jsonb_array_elements(%s::jsonb) AS address"
            " JOIN conversations ON tenant = address ->> 0 AND id = address ->> 1",
            [as_json(list(addresses))],
        )
        return {Address(tenant, name): last_seq for tenant, name, last_seq in rows}

    async def read(self, address: Address, query: EventQuery) -> list[Event]:
        equal, values = _equal(kind=query.kind, speaker=query.speaker, author=query.author)
        beyond, order = ("<", "DESC") if query.before_seq else (">", "ASC")
        rows = await self._rows(
            f"""
            SELECT seq, time, body FROM (
                SELECT *, sum(octet_length(body)) OVER w AS bytes, row_number() OVER w AS number
                FROM events WHERE conversation = {_KEY} AND seq {beyond} %s{equal}
                WINDOW w AS (ORDER BY seq {order} ROWS UNBOUNDED PRECEDING)
                ORDER BY seq {order} LIMIT %s
            ) AS page WHERE number = 1 OR bytes <= %s ORDER BY number
            """,
            (*address, query.before_seq or query.after_seq, *values, query.limit, PAGE_BYTES),
        )
        return [
            Event(address.id, seq, time.astimezone(UTC), decode_body(body))
            for seq, time, body in rows
        ]

    async def file(self, owner: Address, attachment_id: str, start: int, most: int) -> bytes | None:
        rows = await self._rows(
            f"SELECT substr(data, %s, %s) FROM attachments WHERE conversation = {_KEY} AND id = %s",
            (start + 1, most, *owner, attachment_id),
        )
        return rows[0][0] if rows else None

    async def participants(self, address: Address) -> list[Participant]:
        sql = f"SELECT {_PARTICIPANTS} FROM conversations WHERE tenant = %s AND id = %s"
        return _participants(rows[0][0]) if (rows := await self._rows(sql, address)) else []

    async def request_seq(self, address: Address, request_key: str) -> int | None:
        sql = f"SELECT seq FROM requests WHERE conversation = {_KEY} AND request_id = %s"
        return rows[0][0] if (rows := await self._rows(sql, (*address, request_key))) else None

    async def last_requests(self, address: Address, prefix: str, count: int) -> list[StoredRequest]:
        sql = f"""SELECT request_id, seq FROM requests
            WHERE conversation = {_KEY} AND starts_with(request_id, %s)
            ORDER BY request_id COLLATE "C" DESC LIMIT %s"""
        return [StoredRequest(*row) for row in await self._rows(sql, (*address, prefix, count))]

    async def list_conversations(self, tenant: str, query: ConversationQuery) -> list[Listed]:
        where, time = _matching(tenant, query), query.order_by
        where.add(f"({time}, id) < ({{}}, {{}})", *query.before)
        order = f"{time} DESC, id DESC"
        if time == "update_time":
            where.add(f"update_minute <= {_MINUTE}", query.before[0])
            order = f"update_minute DESC, {order}"
        # In UTC, since Python would sort local times wrongly in the hour that a clock repeats.
        columns = f"{time} AT TIME ZONE 'UTC', id, state, {_PARTICIPANTS}"
        pages = conditions.pages(query, columns, where, order)
        read = await asyncio.gather(*(self._database.slow_rows(it, where.values) for it in pages))
        return [
            Listed(
                (time.replace(tzinfo=UTC), name),
                await restore_if_readable(self, snapshot),
                _participants(who),
            )
            for time, name, snapshot, who in conditions.merged(read, query.limit)
        ]

    async def count_conversations(self, tenant: str, query: ConversationQuery) -> int:
        sql = conditions.count(query, where := _matching(tenant, query))
        return int((await self._database.slow_rows(sql, where.values))[0][0])

    async def busiest_seats(self, tenant: str, limit: int) -> dict[str, int]:
        values = {"tenant": tenant, "limit": limit}
        return dict(await self._database.slow_rows(conditions.BUSIEST_SEATS, values))

    async def count_running(self, tenant: str) -> int:
        rows = await self._rows(
            "SELECT count(*) FROM conversations"
            " WHERE status = 'running' AND tenant = %s AND strpos(id, '/') = 0",
            [tenant],
        )
        return int(rows[0][0])

    async def census(self, now: datetime) -> Census:
        count = "(SELECT count(*) FROM conversations WHERE status = %s)"
        queued = "(SELECT count(*) FROM procrastinate_jobs WHERE status = 'todo')"
        sql = f"SELECT {count}, {count}, {count}, {queued}"
        return Census(*(await self._rows(sql, Census._fields[:3]))[0])

    async def tenants_due(self, now: datetime) -> list[str]:
        rows = await self._database.named_rows(conditions.TENANTS_DUE, {"now": now})
        return [name for (name,) in rows]

    async def take_due(
        self, now: datetime, ownership: Ownership, limit: int, tenant: str | None = None
    ) -> list[State]:
        of_tenant: LiteralString = "" if tenant is None else "AND tenant = %(tenant)s"
        rows = await self._rows(
            f"""
            UPDATE conversations SET due_time = %(retake)s WHERE key IN (
                SELECT key FROM conversations
                WHERE due_time <= %(now)s {of_tenant}
                    AND (%(recovers)s OR (owner = %(owner)s AND status <> 'paused'))
                ORDER BY due_time LIMIT %(limit)s FOR NO KEY UPDATE SKIP LOCKED
            ) RETURNING state
            """,
            {
                "now": now,
                "retake": now + RETAKE_AFTER,
                "recovers": ownership.recovers,
                "owner": ownership.owner,
                "limit": limit,
                "tenant": tenant,
            },
        )
        return [state for (it,) in rows if (state := await restore_if_readable(self, it))]

    async def store_graph(self, tenant: str, graph: StoredGraph, name: str | None = None) -> None:
        await self._rows(
            """
            WITH pinned AS (
                INSERT INTO graph_versions AS old
                VALUES (%(tenant)s, %(version)s, %(definition)s, %(yaml)s, %(folder)s, %(plan)s)
                ON CONFLICT (tenant, version) DO UPDATE
                SET yaml = excluded.yaml,
                    folder = coalesce(nullif(excluded.folder, ''), old.folder),
                    plan = coalesce(old.plan, excluded.plan)
            )
            INSERT INTO graph_names
            SELECT %(tenant)s, %(name)s::text, %(version)s WHERE %(name)s::text IS NOT NULL
            ON CONFLICT (tenant, name) DO UPDATE SET version = excluded.version
            """,
            {**graph._asdict(), "yaml": graph.yaml.encode(), "tenant": tenant, "name": name},
        )

    async def stored_graph(self, tenant: str, version: str) -> StoredGraph | None:
        sql = (
            "SELECT definition, yaml, folder, plan FROM graph_versions"
            " WHERE tenant = %s AND version = %s"
        )
        for definition, yaml, folder, plan in await self._rows(sql, (tenant, version)):
            return StoredGraph(version, definition, yaml.decode(), folder, plan)
        return None

    async def graph_names(self, tenant: str, name: str | None = None) -> dict[str, str]:
        equal, values = _equal(name=name)
        sql = f"SELECT name, version FROM graph_names WHERE tenant = %s{equal}"
        return dict(await self._rows(sql, (tenant, *values)))

    async def add_key(self, key: ApiKey) -> None:
        await self._rows("INSERT INTO api_keys VALUES (%s, %s, %s, %s, %s)", key)

    async def keys(self, key_id: str | None = None) -> list[ApiKey]:
        equal, values = _equal(id=key_id)
        rows = await self._rows(f"SELECT * FROM api_keys WHERE true{equal}", values)
        return [ApiKey(*row) for row in rows]

    async def remove_key(self, key_id: str) -> bool:
        return bool(await self._rows("DELETE FROM api_keys WHERE id = %s RETURNING id", [key_id]))


def _matching(tenant: str, query: ConversationQuery) -> conditions.Where:
    """The times are said again by the minute, which is what has an index."""
    where = conditions.conversations(DIALECT, tenant, query)
    if query.updated_after:
        where.add(f"update_minute >= {_MINUTE}", query.updated_after)
    if query.updated_before:
        where.add(f"update_minute <= {_MINUTE}", query.updated_before)
    return where


def _record(change: Change) -> dict[str, Any]:
    """What the `append` function takes."""
    state, (due, owner) = change.state, change.schedule or Schedule(None)
    feed = [(it.seq, it.time, it.kind) for it in feed_events(change.events, state)]
    return {
        "tenant": state.tenant,
        "id": state.id,
        "parent_id": state.parent_id,
        "forked_from": change.forked_from,
        "graph": state.graph,
        "create_time": state.create_time,
        "head": change.expected_seq,
        "last_seq": state.last_seq,
        "state": encode_snapshot(state).decode(),
        "status": state.status,
        "runnable": state.runnable,
        "awaiting": change.awaiting,
        "group_seats": change.group_seats,
        "rescheduled": change.schedule is not None,
        "owner": owner,
        "due_time": None if state.runnable else due,  # it gets a job instead
        "end_time": change.end_time,
        "request_id": change.request_key,
        "request_seq": change.seq,
        "labels": state.labels if state.labels and feed else None,
        "feed": feed or None,
        "events": [_event_record(event) for event in change.events],
    }


def _event_record(event: Event) -> dict[str, Any]:
    record = {"seq": event.seq, "time": event.time, "kind": event.kind}
    if message := message_of_participant(event):
        record |= {"speaker": message.speaker, "author": message.author, "role": message.role}
    return record | {"body": encode_body(event.body).decode()}


def _participants(rows: list[list[str]] | None) -> list[Participant]:
    return [Participant(speaker=name, author=by, role=Role(role)) for name, by, role in rows or ()]


def _equal(**filters: str | None) -> tuple[str, list[str]]:
    given = {column: value for column, value in filters.items() if value is not None}
    return "".join(f" AND {column} = %s" for column in given), list(given.values())
