-- Times are microseconds since 1970, UTC. `definition`, `state` and `body` are JSON.

-- Every version of a graph that a conversation or a name is pinned to.
CREATE TABLE graph_versions (
    tenant     TEXT NOT NULL,
    version    TEXT NOT NULL,
    definition BLOB NOT NULL,
    yaml       TEXT NOT NULL,
    folder     TEXT NOT NULL,
    PRIMARY KEY (tenant, version)
);

-- Graphs that were sent over the wire.
CREATE TABLE graph_names (
    tenant  TEXT NOT NULL,
    name    TEXT NOT NULL,
    version TEXT NOT NULL,
    PRIMARY KEY (tenant, name)
);

-- The fold of each log, written in the transaction that appends to it.
CREATE TABLE conversations (
    key         INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant      TEXT NOT NULL,
    id          TEXT NOT NULL,
    graph       TEXT NOT NULL,
    create_time INTEGER NOT NULL,
    last_seq    INTEGER NOT NULL,
    status      TEXT NOT NULL,
    awaiting    TEXT,                     -- the seat whose post it waits for
    owner       TEXT NOT NULL DEFAULT '', -- the engine that last set it running
    due_time    INTEGER,                  -- when an engine must next look at it
    end_time    INTEGER,                  -- unless it is a child
    deaths      INTEGER NOT NULL DEFAULT 0, -- activations lost since its last event
    state       BLOB NOT NULL,
    UNIQUE (tenant, id)
);
CREATE INDEX conversations_by_age ON conversations (tenant, create_time, id);
CREATE INDEX conversations_by_status ON conversations (status, tenant, create_time, id);
CREATE INDEX conversations_by_graph ON conversations (tenant, graph, create_time, id);
CREATE INDEX conversations_awaiting ON conversations (tenant, awaiting, create_time, id)
    WHERE awaiting IS NOT NULL;
CREATE INDEX conversations_ended ON conversations (end_time) WHERE end_time IS NOT NULL;
CREATE INDEX conversations_due ON conversations (due_time) WHERE due_time IS NOT NULL;

CREATE TABLE events (
    tenant       TEXT NOT NULL,
    conversation INTEGER NOT NULL,
    seq          INTEGER NOT NULL,
    time         INTEGER NOT NULL,
    kind         TEXT NOT NULL,
    speaker      TEXT, -- of a message
    author       TEXT, -- of a message
    body         BLOB NOT NULL,
    PRIMARY KEY (conversation, seq)
);
CREATE INDEX events_by_speaker ON events (conversation, speaker, seq) WHERE speaker IS NOT NULL;
CREATE INDEX events_by_author ON events (conversation, author, seq) WHERE author IS NOT NULL;

CREATE TABLE participants (
    tenant       TEXT NOT NULL,
    conversation INTEGER NOT NULL,
    speaker      TEXT NOT NULL,
    author       TEXT NOT NULL,
    role         TEXT NOT NULL,
    first_seq    INTEGER NOT NULL,
    PRIMARY KEY (conversation, speaker, author)
) WITHOUT ROWID;

-- The first event that each request id led to.
CREATE TABLE requests (
    tenant       TEXT NOT NULL,
    conversation INTEGER NOT NULL,
    request_id   TEXT NOT NULL,
    seq          INTEGER NOT NULL,
    PRIMARY KEY (conversation, request_id)
) WITHOUT ROWID;

-- Keys of back ends, by their digests.
CREATE TABLE api_keys (
    id     TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    tenant TEXT NOT NULL,
    name   TEXT NOT NULL,
    admin  INTEGER NOT NULL
);
