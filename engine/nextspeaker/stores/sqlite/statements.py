"""The SQL. Each function runs on a worker's thread, inside its transaction."""

from collections.abc import Collection, Sequence
from datetime import datetime
from sqlite3 import Connection

from nextspeaker.conversation.events import Event, GraphChanged, Message, Started
from nextspeaker.conversation.feed import FeedChange, feed_events
from nextspeaker.conversation.state import Address, State
from nextspeaker.conversation.values import Role
from nextspeaker.conversation.views import Participant
from nextspeaker.stores import conditions
from nextspeaker.stores.codec import (
    decode_body,
    encode_body,
    from_microseconds,
    to_microseconds,
)
from nextspeaker.stores.records import (
    PAGE_BYTES,
    RETAKE_AFTER,
    WHOLE_FILE,
    ApiKey,
    Census,
    Change,
    ConflictError,
    ConversationQuery,
    EventQuery,
    StoredFile,
    StoredGraph,
    StoredRequest,
    message_of_participant,
)
from nextspeaker.stores.snapshots import encode_snapshot
from nextspeaker.stores.sqlite import feed
from nextspeaker.stores.sqlite.index_statements import delete_messages

DIALECT = conditions.Dialect(
    position="instr",
    size="length",
    each_item="json_each({})",
    keys_as_json="json_group_array(key)",
    message_has_term=(
        "entry.key IN (SELECT rowid FROM message_terms"
        """ WHERE message_terms MATCH ('"' || {} || '"'))"""
    ),
    stored_time=to_microseconds,
    read_time=from_microseconds,
)

_KEY = "(SELECT key FROM conversations WHERE tenant = ? AND id = ?)"
_PARTS_OF_CONVERSATION = (
    "events",
    "participants",
    "requests",
    "attachments",
    "labels",
    "unindexed",
    "group_seats",
)


def append(db: Connection, changes: Sequence[Change]) -> None:
    for change in changes:
        state, tenant, key = change.state, change.state.tenant, _advance(db, change)
        for event in change.events:
            _insert_event(db, tenant, key, event)
        for it in feed_events(change.events, state):
            feed.add_item(db, state.address, it.seq, state.graph, state.labels, it.time, it.kind)
        for file in change.files:
            _insert_file(db, file)
        if change.group_seats is not None:
            _replace_group_seats(db, key, state, change.group_seats)
        if change.request_key:
            row = (tenant, key, change.request_key, change.seq)
            sql = "INSERT INTO requests VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
            if not db.execute(sql, row).rowcount:
                raise ConflictError


def _advance(db: Connection, change: Change) -> int:
    """Compare and set the head of the log. This is the only lock that there is."""
    state, head = change.state, change.expected_seq
    identity = (state.tenant, state.id, to_microseconds(state.create_time))
    latest = (state.last_seq, encode_snapshot(state), to_microseconds(state.update_time))
    if head == 0:
        found = db.execute(
            "INSERT INTO conversations"
            " (tenant, id, create_time, graph, status, forked_from, last_seq, state, update_time)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING key",
            (*identity, state.graph, state.status, change.forked_from, *latest),
        ).fetchall()
    else:
        found = db.execute(
            "UPDATE conversations SET last_seq = ?, state = ?, update_time = ?, deaths = 0"
            " WHERE tenant = ? AND id = ? AND create_time = ? AND last_seq = ? RETURNING key",
            (*latest, *identity, head),
        ).fetchall()
    if not found:
        raise ConflictError
    key: int = found[0][0]
    if change.schedule:
        due, owner = change.schedule
        times = (time and to_microseconds(time) for time in (due, change.end_time))
        db.execute(
            "UPDATE conversations SET status = ?, awaiting = ?, due_time = ?, end_time = ?,"
            " due_for_work = ?, owner = coalesce(nullif(?, ''), owner) WHERE key = ?",
            (state.status, change.awaiting, *times, state.runnable, owner, key),
        )
    return key


def _replace_group_seats(db: Connection, key: int, state: State, seats: Sequence[str]) -> None:
    db.execute("DELETE FROM group_seats WHERE conversation = ?", (key,))
    created, updated = to_microseconds(state.create_time), to_microseconds(state.update_time)
    rows = ((key, seat, state.tenant, created, state.id, updated) for seat in seats)
    db.executemany("INSERT INTO group_seats VALUES (?, ?, ?, ?, ?, ?)", rows)


def _insert_event(db: Connection, tenant: str, key: int, event: Event) -> None:
    body, speaker, author = event.body, None, None
    if said := message_of_participant(event):
        db.execute(
            "INSERT INTO participants VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            (tenant, key, said.speaker, said.author, said.role, event.seq),
        )
    if isinstance(body, Message):
        speaker, author = body.speaker, body.author
    elif isinstance(body, Started) and body.labels:
        labels = ((tenant, key, *label) for label in body.labels.items())
        db.executemany("INSERT INTO labels VALUES (?, ?, ?, ?)", labels)
    if isinstance(body, Message | Started | GraphChanged):
        db.execute("INSERT INTO unindexed VALUES (?, ?, ?)", (key, event.seq, tenant))
    time = to_microseconds(event.time)
    db.execute(
        "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (tenant, key, event.seq, time, event.kind, speaker, author or None, encode_body(body)),
    )


def _insert_file(db: Connection, file: StoredFile) -> None:
    data = (
        file.data
        if file.data is not None
        else read_file(db, Address(file.tenant, file.source), file.id, 0, WHOLE_FILE)
    )
    if data is not None:
        db.execute(
            "INSERT INTO attachments SELECT tenant, key, ?, ? FROM conversations"
            " WHERE tenant = ? AND id = ? ON CONFLICT DO NOTHING",
            (file.id, data, file.tenant, file.owner),
        )


def read_file(
    db: Connection, owner: Address, attachment_id: str, start: int, most: int
) -> bytes | None:
    sql = f"SELECT rowid FROM attachments WHERE conversation = {_KEY} AND id = ?"
    if (row := db.execute(sql, (*owner, attachment_id)).fetchone()) is None:
        return None
    with db.blobopen("attachments", "data", row[0], readonly=True) as blob:  # `substr` reads it all
        blob.seek(start)
        return blob.read(most)


def load(db: Connection, address: Address) -> bytes | None:
    sql = "SELECT state FROM conversations WHERE tenant = ? AND id = ?"
    return row[0] if (row := db.execute(sql, address).fetchone()) else None


def replace_snapshot(db: Connection, state: State, old: bytes | str) -> None:
    sql = "UPDATE conversations SET state = ? WHERE tenant = ? AND id = ? AND state = ?"
    db.execute(sql, (encode_snapshot(state), *state.address, old))


def read(db: Connection, address: Address, query: EventQuery) -> list[Event]:
    filters = _given(kind=query.kind, speaker=query.speaker, author=query.author)
    beyond, order = ("<", "DESC") if query.before_seq else (">", "ASC")
    rows = db.execute(
        f"SELECT seq, time, body FROM events WHERE conversation = {_KEY} AND seq {beyond} ?"
        f"{_equal(filters)} ORDER BY seq {order} LIMIT ?",
        (*address, query.before_seq or query.after_seq, *filters.values(), query.limit),
    )
    events: list[Event] = []
    size = 0
    for seq, time, body in rows:
        size += len(body)
        if events and size > PAGE_BYTES:
            break
        events.append(Event(address.id, seq, from_microseconds(time), decode_body(body)))
    rows.close()
    return events


def participants(db: Connection, address: Address) -> list[Participant]:
    rows = db.execute(
        f"SELECT speaker, author, role FROM participants WHERE conversation = {_KEY}"
        " ORDER BY first_seq",
        address,
    )
    return [Participant(speaker=name, author=by, role=Role(role)) for name, by, role in rows]


def request_seq(db: Connection, address: Address, request_key: str) -> int | None:
    sql = f"SELECT seq FROM requests WHERE conversation = {_KEY} AND request_id = ?"
    return row[0] if (row := db.execute(sql, (*address, request_key)).fetchone()) else None


def last_requests(db: Connection, address: Address, prefix: str, count: int) -> list[StoredRequest]:
    sql = f"""SELECT request_id, seq FROM requests
        WHERE conversation = {_KEY} AND substr(request_id, 1, ?) = ?
        ORDER BY request_id DESC LIMIT ?"""
    return [StoredRequest(*row) for row in db.execute(sql, (*address, len(prefix), prefix, count))]


def list_conversations(
    db: Connection, tenant: str, query: ConversationQuery
) -> list[tuple[datetime, str, bytes, list[Participant]]]:
    where, order = conditions.conversations(DIALECT, tenant, query), query.order_by
    where.add(f"({order}, id) < ({{}}, {{}})", to_microseconds(query.before[0]), query.before[1])
    pages = conditions.pages(query, f"{order}, id, state", where, f"{order} DESC, id DESC")
    rows = conditions.merged((db.execute(it, where.values).fetchall() for it in pages), query.limit)
    return [
        (from_microseconds(time), name, snapshot, participants(db, Address(tenant, name)))
        for time, name, snapshot in rows
    ]


def count_conversations(db: Connection, tenant: str, query: ConversationQuery) -> int:
    where = conditions.conversations(DIALECT, tenant, query)
    return int(db.execute(conditions.count(query, where), where.values).fetchone()[0])


def busiest_seats(db: Connection, tenant: str, limit: int) -> dict[str, int]:
    return dict(db.execute(conditions.BUSIEST_SEATS, {"tenant": tenant, "limit": limit}))


def count_running(db: Connection, tenant: str) -> int:
    sql = (
        "SELECT count(*) FROM conversations"
        " WHERE status = 'running' AND tenant = ? AND id NOT LIKE '%/%'"
    )
    return int(db.execute(sql, (tenant,)).fetchone()[0])


def census(db: Connection, now: datetime) -> Census:
    count = "(SELECT count(*) FROM conversations WHERE status = ?)"
    sql = f"SELECT {count}, {count}, {count}, count(*) FROM conversations WHERE due_time <= ?"
    return Census(*db.execute(sql, (*Census._fields[:3], to_microseconds(now))).fetchone())


def delete(db: Connection, address: Address, now: datetime) -> list[Address]:
    """Its children's ids go on with a "/", and "0" is the character after that."""
    rows = db.execute(
        "DELETE FROM conversations WHERE tenant = :tenant AND id >= :id AND id < :id || '0'"
        " AND (id = :id OR id > :id || '/') RETURNING id, key, last_seq, graph",
        address._asdict(),
    ).fetchall()
    keys = [(row[1],) for row in rows]
    for table in _PARTS_OF_CONVERSATION:
        db.executemany(f"DELETE FROM {table} WHERE conversation = ?", keys)
    delete_messages(db, [key for (key,) in keys])
    deleted = []
    for conversation_id, _, last_seq, graph in sorted(rows):
        deleted.append(gone := Address(address.tenant, conversation_id))
        feed.blank_labels(db, gone)
        feed.add_item(db, gone, last_seq, graph, {}, now, FeedChange.DELETED)
    return deleted


def ended_before(db: Connection, time: datetime, limit: int) -> list[Address]:
    sql = "SELECT tenant, id FROM conversations WHERE end_time < ? LIMIT ?"
    return [Address(*row) for row in db.execute(sql, (to_microseconds(time), limit))]


def last_seqs(db: Connection, addresses: Collection[Address]) -> dict[Address, int]:
    sql = "SELECT last_seq FROM conversations WHERE tenant = ? AND id = ?"
    return {address: row[0] for address in addresses for row in db.execute(sql, address)}


def running(db: Connection) -> list[tuple[bytes, int]]:
    return db.execute("SELECT state, deaths FROM conversations WHERE status = 'running'").fetchall()


def count_death(db: Connection, addresses: Collection[Address]) -> None:
    sql = "UPDATE conversations SET deaths = deaths + 1 WHERE tenant = ? AND id = ?"
    db.executemany(sql, addresses)


def touch(db: Connection) -> None:
    """A write that changes nothing."""
    db.execute(f"PRAGMA user_version = {db.execute('PRAGMA user_version').fetchone()[0]:d}")


def tenants_due(db: Connection, now: datetime) -> list[str]:
    return [name for (name,) in db.execute(conditions.TENANTS_DUE, {"now": to_microseconds(now)})]


def due(
    db: Connection, now: datetime, owner: str | None, limit: int, tenant: str | None
) -> list[int]:
    """With an `owner`, only that engine's conversations, and none that is paused."""
    of_tenant = "" if tenant is None else " AND tenant = :tenant"
    rows = db.execute(
        f"SELECT key FROM conversations WHERE due_time <= :now{of_tenant}"
        " AND (:owner IS NULL OR (owner = :owner AND status != 'paused'))"
        " ORDER BY due_time LIMIT :limit",
        {"now": to_microseconds(now), "owner": owner, "limit": limit, "tenant": tenant},
    )
    return [key for (key,) in rows]


def take(db: Connection, keys: Sequence[int], now: datetime, owner: str) -> list[bytes]:
    retake, taken = to_microseconds(now + RETAKE_AFTER), []
    for key in keys:
        taken += db.execute(
            "UPDATE conversations SET owner = ?, due_time = iif(due_for_work, NULL, ?)"
            " WHERE key = ? AND due_time <= ? RETURNING state",
            (owner, retake, key, to_microseconds(now)),
        ).fetchall()
    return [snapshot for (snapshot,) in taken]


def own(db: Connection, address: Address, owner: str) -> None:
    db.execute("UPDATE conversations SET owner = ? WHERE tenant = ? AND id = ?", (owner, *address))


def store_graph(db: Connection, tenant: str, graph: StoredGraph, name: str | None) -> None:
    db.execute(
        "INSERT INTO graph_versions VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET yaml = excluded.yaml, folder = coalesce(nullif(excluded.folder, ''), folder),"
        " plan = coalesce(plan, excluded.plan)",
        (tenant, *graph),
    )
    if name is not None:
        db.execute("REPLACE INTO graph_names VALUES (?, ?, ?)", (tenant, name, graph.version))


def stored_graph(db: Connection, tenant: str, version: str) -> StoredGraph | None:
    row = db.execute(
        "SELECT version, definition, yaml, folder, plan FROM graph_versions"
        " WHERE tenant = ? AND version = ?",
        (tenant, version),
    ).fetchone()
    return StoredGraph(*row) if row else None


def graph_names(db: Connection, tenant: str, name: str | None) -> dict[str, str]:
    filters = _given(name=name)
    sql = f"SELECT name, version FROM graph_names WHERE tenant = ?{_equal(filters)}"
    return dict(db.execute(sql, (tenant, *filters.values())))


def add_key(db: Connection, key: ApiKey) -> None:
    db.execute("INSERT INTO api_keys VALUES (?, ?, ?, ?, ?)", key)


def keys(db: Connection, key_id: str | None) -> list[ApiKey]:
    filters = _given(id=key_id)
    rows = db.execute(f"SELECT * FROM api_keys WHERE true{_equal(filters)}", [*filters.values()])
    return [ApiKey(*row)._replace(admin=bool(row[-1])) for row in rows]


def remove_key(db: Connection, key_id: str) -> bool:
    return bool(db.execute("DELETE FROM api_keys WHERE id = ?", (key_id,)).rowcount)


def data_version(db: Connection) -> int:
    return int(db.execute("PRAGMA data_version").fetchone()[0])


def _given(**filters: str | None) -> dict[str, str]:
    return {column: value for column, value in filters.items() if value is not None}


def _equal(filters: dict[str, str]) -> str:
    return "".join(f" AND {column} = ?" for column in filters)
