-- The resolved plan, as JSON. Rows from format 1 have none, and are read through plan/format_1.py.
ALTER TABLE graph_versions ADD COLUMN plan BLOB;

-- `conversations.state` now says its own version. An older one is folded again when it is read.

-- The data of attachments. A child's are kept under its outermost parent, since they share them.
CREATE TABLE attachments (
    tenant       TEXT NOT NULL,
    conversation INTEGER NOT NULL,
    id           TEXT NOT NULL,
    data         BLOB NOT NULL,
    PRIMARY KEY (conversation, id)
);

ALTER TABLE conversations ADD COLUMN update_time INTEGER NOT NULL DEFAULT 0; -- of its last event
-- Whether `due_time` stands for work. A group that runs only through its children may have a timer.
ALTER TABLE conversations ADD COLUMN due_for_work INTEGER NOT NULL DEFAULT 0;
UPDATE conversations
SET update_time = (SELECT time FROM events WHERE conversation = key AND seq = last_seq),
    due_for_work = status = 'running';
CREATE INDEX conversations_by_activity ON conversations (tenant, update_time, id);
CREATE INDEX conversations_awaiting_by_activity ON conversations (tenant, awaiting, update_time, id)
    WHERE awaiting IS NOT NULL;
CREATE INDEX conversations_due_by_tenant ON conversations (tenant, due_time) WHERE due_time IS NOT NULL;
CREATE INDEX participants_by_author ON participants (tenant, author) WHERE author != '';

ALTER TABLE conversations ADD COLUMN forked_from TEXT NOT NULL DEFAULT ''; -- its source's id
UPDATE conversations SET forked_from = first.source
FROM (
    SELECT conversation, json_extract(CAST(body AS TEXT), '$.forked_from') AS source
    FROM events WHERE seq = 1
) AS first
WHERE first.conversation = key AND first.source IS NOT NULL;
CREATE INDEX conversations_forked ON conversations (tenant, forked_from, create_time, id)
    WHERE forked_from <> '';

CREATE TABLE labels (
    tenant       TEXT NOT NULL,
    conversation INTEGER NOT NULL,
    name         TEXT NOT NULL,
    value        TEXT NOT NULL,
    PRIMARY KEY (conversation, name)
) WITHOUT ROWID;
CREATE INDEX labels_by_value ON labels (tenant, name, value);

-- The seats that a group waits for. A lone seat is in `conversations.awaiting`, which is written
-- with the row. The conversation's place in an inbox is repeated here, for the indexes.
CREATE TABLE group_seats (
    conversation INTEGER NOT NULL,
    awaiting     TEXT NOT NULL,
    tenant       TEXT NOT NULL,
    create_time  INTEGER NOT NULL,
    id           TEXT NOT NULL,
    update_time  INTEGER NOT NULL,
    PRIMARY KEY (conversation, awaiting)
) WITHOUT ROWID;
CREATE INDEX group_seats_awaiting ON group_seats (tenant, awaiting, create_time, id);
CREATE INDEX group_seats_by_activity ON group_seats (tenant, awaiting, update_time, id);

-- Messages and tasks that wait to be indexed. A row is written with its event, so none is missed.
-- Its key comes first, or the integrity check of SQLite 3.40 reports a NULL that is not there.
CREATE TABLE unindexed (
    conversation INTEGER NOT NULL,
    seq          INTEGER NOT NULL,
    tenant       TEXT NOT NULL,
    PRIMARY KEY (conversation, seq)
) WITHOUT ROWID;
INSERT INTO unindexed
SELECT conversation, seq, tenant FROM events WHERE kind IN ('message', 'started');

-- A change of graph is queued in `unindexed` too, since it changes who finds the earlier messages.
CREATE INDEX graph_changes ON events (conversation, seq) WHERE kind = 'graph_changed';

-- `terms` come from search/terms.py, and `heard_by` from search/hearing.py.
CREATE TABLE indexed_messages (
    key          INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant       TEXT NOT NULL,
    conversation INTEGER NOT NULL,
    seq          INTEGER NOT NULL,
    heard_by     TEXT NOT NULL,
    length       INTEGER NOT NULL,
    terms        TEXT NOT NULL,
    UNIQUE (conversation, seq)
);

-- A graph's folder is a collection too. It has the tenant '', and its path as its name.
CREATE TABLE collections (
    key      INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant   TEXT NOT NULL,
    name     TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    passages INTEGER NOT NULL DEFAULT 0,
    length   INTEGER NOT NULL DEFAULT 0,
    UNIQUE (tenant, name)
);

CREATE TABLE documents (
    key         INTEGER PRIMARY KEY,
    collection  INTEGER NOT NULL,
    id          TEXT NOT NULL,
    title       TEXT NOT NULL,
    media_type  TEXT NOT NULL,
    size        INTEGER NOT NULL,
    passages    INTEGER NOT NULL,
    warning     TEXT NOT NULL,
    update_time INTEGER NOT NULL,
    digest      TEXT NOT NULL,
    UNIQUE (collection, id)
);

CREATE TABLE passages (
    key        INTEGER PRIMARY KEY AUTOINCREMENT,
    collection INTEGER NOT NULL,
    document   INTEGER NOT NULL,
    location   TEXT NOT NULL,
    heading    TEXT NOT NULL,
    text       TEXT NOT NULL,
    terms      TEXT NOT NULL,
    length     INTEGER NOT NULL
);
CREATE INDEX passages_by_collection ON passages (collection);
CREATE INDEX passages_by_document ON passages (document);

-- From a term to the keys of the entries that have it. A passage's terms start with its collection.
CREATE VIRTUAL TABLE message_terms USING fts5(
    terms, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '_'"
);
CREATE VIRTUAL TABLE passage_terms USING fts5(
    terms, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '_'"
);
-- Which of those two still hold the terms of deleted entries.
CREATE TABLE unswept (name TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE message_vectors (
    entry  INTEGER NOT NULL,
    model  TEXT NOT NULL,
    vector BLOB NOT NULL,
    PRIMARY KEY (entry, model)
);
CREATE TABLE passage_vectors (
    entry  INTEGER NOT NULL,
    model  TEXT NOT NULL,
    vector BLOB NOT NULL,
    PRIMARY KEY (entry, model)
);

-- The feed. It outlives the conversations that it tells of. `labels` is JSON, or NULL for none.
CREATE TABLE feed (
    tenant          TEXT NOT NULL,
    position        INTEGER NOT NULL,
    conversation_id TEXT NOT NULL,
    seq             INTEGER NOT NULL,
    graph           TEXT NOT NULL,
    labels          TEXT,
    time            INTEGER NOT NULL,
    change          TEXT NOT NULL,
    PRIMARY KEY (tenant, position)
) WITHOUT ROWID;
CREATE INDEX labelled_items ON feed (tenant, conversation_id) WHERE labels IS NOT NULL;

-- The last position that each tenant has used, even if its item is no longer kept.
CREATE TABLE feed_heads (tenant TEXT PRIMARY KEY, last INTEGER NOT NULL) WITHOUT ROWID;
CREATE TRIGGER move_head AFTER INSERT ON feed BEGIN
    INSERT INTO feed_heads VALUES (new.tenant, new.position)
    ON CONFLICT DO UPDATE SET last = excluded.last;
END;

-- How far each receiver of webhooks has got. stores/receivers.py explains the columns.
CREATE TABLE receivers (
    tenant     TEXT NOT NULL,
    name       TEXT NOT NULL,
    changes    TEXT NOT NULL,
    position   INTEGER NOT NULL,
    pending    TEXT NOT NULL DEFAULT '[]',
    rewinds    INTEGER NOT NULL DEFAULT 0,
    error      TEXT NOT NULL DEFAULT '',
    error_time INTEGER,
    sender     TEXT NOT NULL DEFAULT '',
    lease_end  INTEGER,
    PRIMARY KEY (tenant, name)
);
