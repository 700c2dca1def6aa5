-- Procrastinate's tables are in this schema too. `definition`, `state` and `body` are JSON, kept as
-- text since jsonb refuses \u0000. Ids sort by their bytes, so that a child's follows its parent's.

CREATE TABLE format (version integer NOT NULL);
INSERT INTO format VALUES (0);

-- Every version of a graph that a conversation or a name is pinned to.
CREATE TABLE graph_versions (
    tenant     text NOT NULL,
    version    text NOT NULL,
    definition bytea NOT NULL,
    yaml       bytea NOT NULL,
    folder     text NOT NULL,
    PRIMARY KEY (tenant, version)
);

-- Graphs that were sent over the wire.
CREATE TABLE graph_names (
    tenant  text NOT NULL,
    name    text NOT NULL,
    version text NOT NULL,
    PRIMARY KEY (tenant, name)
);

-- The fold of each log, written in the transaction that appends to it.
CREATE TABLE conversations (
    key         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant      text NOT NULL,
    id          text COLLATE "C" NOT NULL,
    parent      bigint REFERENCES conversations ON DELETE CASCADE, -- for a child that races a delete
    graph       text NOT NULL,
    create_time timestamptz NOT NULL,
    last_seq    bigint NOT NULL,
    status      text NOT NULL,
    runnable    boolean NOT NULL DEFAULT false,
    awaiting    text,                            -- the seat whose post it waits for
    owner       text NOT NULL DEFAULT 'servers', -- the queue that its jobs go to
    due_time    timestamptz,                     -- when an engine must next look at it
    end_time    timestamptz,                     -- unless it is a child
    deaths      integer NOT NULL DEFAULT 0,      -- activations lost since its last event
    state       text NOT NULL,
    UNIQUE (tenant, id)
) WITH (fillfactor = 80); -- room to update a row without touching its indexes
CREATE INDEX conversations_by_age ON conversations (tenant, create_time, id);
CREATE INDEX conversations_by_status ON conversations (status, tenant, create_time, id);
CREATE INDEX conversations_by_graph ON conversations (tenant, graph, create_time, id);
CREATE INDEX conversations_awaiting ON conversations (tenant, awaiting, create_time, id) WHERE awaiting IS NOT NULL;
CREATE INDEX conversations_by_parent ON conversations (parent) WHERE parent IS NOT NULL;
CREATE INDEX conversations_runnable ON conversations (key) WHERE runnable;
CREATE INDEX conversations_due ON conversations (due_time) WHERE due_time IS NOT NULL;
CREATE INDEX conversations_ended ON conversations (end_time) WHERE end_time IS NOT NULL;

CREATE TABLE events (
    tenant       text NOT NULL,
    conversation bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    seq          bigint NOT NULL,
    time         timestamptz NOT NULL,
    kind         text NOT NULL,
    speaker      text, -- of a message
    author       text, -- of a message
    body         text NOT NULL,
    PRIMARY KEY (conversation, seq)
);
CREATE INDEX events_by_speaker ON events (conversation, speaker, seq) WHERE speaker IS NOT NULL;
CREATE INDEX events_by_author ON events (conversation, author, seq) WHERE author IS NOT NULL;

CREATE TABLE participants (
    tenant       text NOT NULL,
    conversation bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    speaker      text NOT NULL,
    author       text NOT NULL,
    role         text NOT NULL,
    first_seq    bigint NOT NULL,
    PRIMARY KEY (conversation, speaker, author)
);

-- The first event that each request id led to.
CREATE TABLE requests (
    tenant       text NOT NULL,
    conversation bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    request_id   text NOT NULL,
    seq          bigint NOT NULL,
    PRIMARY KEY (conversation, request_id)
);

-- Keys of back ends, by their digests.
CREATE TABLE api_keys (
    id     text PRIMARY KEY,
    digest text NOT NULL,
    tenant text NOT NULL,
    name   text NOT NULL,
    admin  boolean NOT NULL
);

-- The queue that each live worker takes jobs from.
CREATE TABLE worker_queues (
    worker bigint PRIMARY KEY REFERENCES procrastinate_workers ON DELETE CASCADE,
    queue  text NOT NULL
);

CREATE INDEX jobs_by_conversation ON procrastinate_jobs (lock);

-- A job's lock is its conversation's key, so that one activation runs at a time.
CREATE FUNCTION enqueue(key bigint, queue text) RETURNS void LANGUAGE sql AS $$
    SELECT procrastinate_defer_jobs_v1(
        ARRAY[(queue, 'activation', 0, key::text, NULL, '{}', NULL)::procrastinate_job_to_defer_v1]
    )
$$;

-- One statement, so that a replica which freezes can never be holding a lock.
CREATE FUNCTION append(changes jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    change record;
    found_key bigint;
    queue text;
BEGIN
    FOR change IN SELECT * FROM jsonb_to_recordset(changes) AS (
        tenant text, id text, graph text, create_time timestamptz, head bigint, last_seq bigint,
        state text, status text, runnable boolean, awaiting text, owner text, due_time timestamptz,
        end_time timestamptz, rescheduled boolean, request_id text, request_seq bigint, events jsonb,
        parent_id text
    ) LOOP
        -- Compare and set the head of the log. This is the only lock that there is.
        IF change.head = 0 THEN
            INSERT INTO conversations (tenant, id, graph, create_time, last_seq, state, status, parent)
            VALUES (change.tenant, change.id, change.graph, change.create_time, change.last_seq,
                    change.state, change.status,
                    (SELECT key FROM conversations WHERE tenant = change.tenant AND id = change.parent_id
                     FOR KEY SHARE))
            ON CONFLICT DO NOTHING RETURNING key INTO found_key;
        ELSE
            UPDATE conversations SET last_seq = change.last_seq, state = change.state, deaths = 0
            WHERE tenant = change.tenant AND id = change.id AND create_time = change.create_time
                AND last_seq = change.head
            RETURNING key INTO found_key;
        END IF;
        IF found_key IS NULL THEN
            RAISE serialization_failure USING MESSAGE = 'another writer came first';
        END IF;

        WITH new AS (
            SELECT * FROM jsonb_to_recordset(change.events) AS (
                seq bigint, time timestamptz, kind text, speaker text, author text, role text, body text
            )
        ), stored AS (
            INSERT INTO events
            SELECT change.tenant, found_key, seq, time, kind, speaker, nullif(author, ''), body FROM new
        )
        INSERT INTO participants
        SELECT change.tenant, found_key, speaker, author, role, seq FROM new
        WHERE speaker IS NOT NULL ORDER BY seq
        ON CONFLICT DO NOTHING;

        IF change.request_id <> '' THEN
            INSERT INTO requests VALUES (change.tenant, found_key, change.request_id, change.request_seq);
        END IF;
        IF change.rescheduled THEN
            UPDATE conversations
            SET status = change.status, runnable = change.runnable, awaiting = change.awaiting,
                owner = coalesce(nullif(change.owner, ''), owner),
                due_time = change.due_time, end_time = change.end_time
            WHERE key = found_key RETURNING owner INTO queue;
            IF change.runnable THEN
                PERFORM enqueue(found_key, queue);
            END IF;
        END IF;
    END LOOP;
END
$$;

-- What Procrastinate leaves to its user. One replica at a time does it, for all.
CREATE FUNCTION sweep(stall interval) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- After the database restarts, every heartbeat is old until its replica has reconnected.
    IF now() - pg_postmaster_start_time() < stall OR NOT pg_try_advisory_xact_lock(hashtext('nextspeaker.sweep')) THEN
        RETURN;
    END IF;
    PERFORM procrastinate_prune_stalled_workers_v1(extract(epoch FROM stall)::float);

    -- A stalled job is replaced, not retried: a frozen worker that woke could finish the same id.
    WITH stalled AS (
        DELETE FROM procrastinate_jobs WHERE status = 'doing' AND worker_id IS NULL RETURNING lock
    )
    UPDATE conversations SET deaths = deaths + 1 WHERE key IN (
        SELECT key FROM conversations WHERE key IN (SELECT lock::bigint FROM stalled) AND runnable
        FOR NO KEY UPDATE SKIP LOCKED
    );

    -- The servers take the jobs of an embedded engine that has gone.
    UPDATE procrastinate_jobs SET queue_name = 'servers'
    WHERE status = 'todo' AND queue_name <> 'servers'
        AND queue_name NOT IN (SELECT queue FROM worker_queues);

    PERFORM enqueue(key, owner) FROM conversations
    WHERE runnable AND NOT EXISTS (SELECT FROM procrastinate_jobs WHERE lock = key::text);
END
$$;
