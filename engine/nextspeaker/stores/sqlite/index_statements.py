"""The SQL that writes the index. Each function runs on the writer's thread, in its transaction.

FTS5 writes a segment for every statement, so it is given whole batches, and no trigger feeds it.
"""

from collections.abc import Mapping, Sequence
from sqlite3 import Connection

from nextspeaker.search.index import Document, NewMessage, NewPassage, Scope
from nextspeaker.stores.codec import as_json, to_microseconds
from nextspeaker.stores.sql_index import entries_table, listed, vectors_table

# So that a search reads only its own collections' part of the index.
_TERMS_IN_COLLECTION = "collection || '_' || replace(terms, ' ', ' ' || collection || '_')"
_CONTENTS = {
    "message_terms": "terms FROM indexed_messages",
    "passage_terms": f"{_TERMS_IN_COLLECTION} FROM passages",
}
_MOST_SWEPT_PAGES = 256  # about a megabyte; nothing can be written during a sweep


def _items(count: int) -> str:
    return ", ".join(f"json_extract(value, '$[{place}]')" for place in range(count))


def add_messages(db: Connection, messages: Sequence[NewMessage]) -> int:
    (last,) = db.execute("SELECT coalesce(max(key), 0) FROM indexed_messages").fetchone()
    batch = [as_json(messages)]
    db.execute(
        "WITH new (conversation, seq, heard_by, terms, length)"
        f" AS (SELECT {_items(5)} FROM json_each(?))"
        " INSERT INTO indexed_messages (tenant, conversation, seq, heard_by, terms, length)"
        " SELECT tenant, conversation, seq, heard_by, terms, length"
        " FROM new CROSS JOIN unindexed USING (conversation, seq) WHERE length > 0",
        batch,
    )
    db.execute(
        "INSERT INTO message_terms (rowid, terms) SELECT key, terms FROM indexed_messages"
        " WHERE key > ?",
        [last],
    )
    sql = "DELETE FROM unindexed WHERE conversation = ? AND seq = ?"
    return db.executemany(sql, (message[:2] for message in messages)).rowcount


def replace_listeners(db: Connection, conversation: int, seq: int, new: Mapping[str, str]) -> bool:
    sql = "DELETE FROM unindexed WHERE conversation = ? AND seq = ?"
    if not db.execute(sql, (conversation, seq)).rowcount:
        return False
    db.execute(
        "UPDATE indexed_messages"
        " SET heard_by = (SELECT value FROM json_each(?) AS new WHERE new.key = heard_by)"
        " WHERE conversation = ? AND seq < ?",
        (as_json(new), conversation, seq),
    )
    return True


def delete_messages(db: Connection, conversations: Sequence[int]) -> None:
    chosen = f"FROM indexed_messages WHERE conversation IN ({listed(conversations)})"
    _forget_terms(db, "message_terms", "terms", chosen)
    db.execute(f"DELETE FROM message_vectors WHERE entry IN (SELECT key {chosen})")
    db.execute(f"DELETE {chosen}")


def put_document(
    db: Connection, tenant: str, document: Document, digest: str, passages: Sequence[NewPassage]
) -> None:
    [(collection,)] = db.execute(
        "INSERT INTO collections (tenant, name, passages, length) VALUES (?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET revision = revision + 1,"
        " passages = passages + excluded.passages, length = length + excluded.length RETURNING key",
        (tenant, document.collection, len(passages), sum(it.length for it in passages)),
    )
    delete_document(db, collection, document.document_id)
    about = (document.title, document.media_type, document.size, len(passages), document.warning)
    key = db.execute(
        "INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (collection, document.document_id, *about, to_microseconds(document.update_time), digest),
    ).lastrowid
    db.execute(
        "INSERT INTO passages (collection, document, location, heading, text, terms, length)"
        f" SELECT ?, ?, {_items(5)} FROM json_each(?)",
        (collection, key, as_json(passages)),
    )
    db.execute(
        f"INSERT INTO passage_terms (rowid, terms) SELECT key, {_TERMS_IN_COLLECTION} FROM passages"
        " WHERE document = ?",
        [key],
    )


def delete_document(db: Connection, collection: int, document_id: str) -> bool:
    sql = "DELETE FROM documents WHERE collection = ? AND id = ? RETURNING key"
    for (key,) in (found := db.execute(sql, (collection, document_id)).fetchall()):
        chosen = f"FROM passages WHERE document = {key:d}"
        db.execute(
            "UPDATE collections SET revision = revision + 1,"
            f" passages = passages - (SELECT count(*) {chosen}),"
            f" length = length - (SELECT coalesce(sum(length), 0) {chosen}) WHERE key = ?",
            [collection],
        )
        _delete_passages(db, chosen)
    return bool(found)


def drop_collection(db: Connection, collection: int) -> None:
    _delete_passages(db, f"FROM passages WHERE collection = {collection:d}")
    db.execute("DELETE FROM documents WHERE collection = ?", [collection])
    db.execute("DELETE FROM collections WHERE key = ?", [collection])


def add_vectors(db: Connection, scope: Scope, model: str, vectors: Mapping[int, bytes]) -> None:
    db.executemany(
        f"INSERT INTO {vectors_table(scope)} SELECT key, ?, ? FROM {entries_table(scope)}"
        " WHERE key = ? ON CONFLICT DO NOTHING",
        ((model, vector, key) for key, vector in vectors.items()),
    )


def drop_other_vectors(db: Connection, model: str) -> None:
    for table in ("passage_vectors", "message_vectors"):
        others = f"SELECT rowid FROM {table} WHERE model <> ?"  # which reads no vector
        db.execute(f"DELETE FROM {table} WHERE rowid IN ({others})", [model])


def sweep(db: Connection, whatever_the_size: bool) -> None:
    """FTS5 only marks a deleted entry's terms, so its table is emptied and filled again.

    Its 'optimize' is quicker, but in SQLite 3.40 a thousand of those leave the table unreadable.
    """
    for (table,) in db.execute("SELECT name FROM unswept").fetchall():
        is_large = db.execute(f"SELECT 1 FROM {table}_data LIMIT 1 OFFSET {_MOST_SWEPT_PAGES}")
        if whatever_the_size or not is_large.fetchall():
            db.execute(f"INSERT INTO {table} ({table}) VALUES ('delete-all')")
            db.execute(f"INSERT INTO {table} (rowid, terms) SELECT key, {_CONTENTS[table]}")
            db.execute("DELETE FROM unswept WHERE name = ?", [table])


def _delete_passages(db: Connection, chosen: str) -> None:
    _forget_terms(db, "passage_terms", _TERMS_IN_COLLECTION, chosen)
    db.execute(f"DELETE FROM passage_vectors WHERE entry IN (SELECT key {chosen})")
    db.execute(f"DELETE {chosen}")


def _forget_terms(db: Connection, table: str, terms: str, chosen: str) -> None:
    """The table keeps no text, so it must be told the very terms that it was given."""
    deletions = f"SELECT 'delete', key, {terms} {chosen} ORDER BY key"
    if db.execute(f"INSERT INTO {table} ({table}, rowid, terms) {deletions}").rowcount:
        db.execute("INSERT INTO unswept VALUES (?) ON CONFLICT DO NOTHING", [table])
