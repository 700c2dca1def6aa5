-- The resolved plan, as JSON. Rows from format 1 have none, and are read through plan/format_1.py.
ALTER TABLE graph_versions ADD COLUMN plan bytea;

-- `conversations.state` now says its own version. An older one is folded again when it is read.

-- The data of attachments. A child's are kept under its outermost parent, since they share them.
CREATE TABLE attachments (
    tenant       text NOT NULL,
    conversation bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    id           text NOT NULL,
    data         bytea NOT NULL,
    PRIMARY KEY (conversation, id)
);

-- `append`, for changes that bring attachments. One with no data is copied from a fork's source.
CREATE FUNCTION append_with_files(changes jsonb, files jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM append(changes);
    INSERT INTO attachments
    SELECT file.tenant, owner.key, file.id, coalesce(decode(file.data, 'base64'), original.data)
    FROM jsonb_to_recordset(files) AS file (tenant text, owner text, id text, data text, source text)
    JOIN conversations AS owner ON owner.tenant = file.tenant AND owner.id = file.owner
    LEFT JOIN conversations AS source ON source.tenant = file.tenant AND source.id = file.source
    LEFT JOIN attachments AS original ON original.conversation = source.key AND original.id = file.id
    WHERE file.data IS NOT NULL OR original.id IS NOT NULL
    ON CONFLICT DO NOTHING;
END
$$;

-- The time of the last event. An index on it would have every turn rewrite all of the row's index
-- entries, so the index is on the minute.
ALTER TABLE conversations ADD COLUMN update_time timestamptz;
UPDATE conversations
SET update_time = (SELECT time FROM events WHERE conversation = key AND seq = last_seq);
SET CONSTRAINTS ALL IMMEDIATE;
ALTER TABLE conversations
    ALTER COLUMN update_time SET NOT NULL,
    ADD COLUMN update_minute timestamp
        GENERATED ALWAYS AS (date_trunc('minute', update_time AT TIME ZONE 'UTC')) STORED;
CREATE INDEX conversations_by_activity ON conversations (tenant, update_minute);
CREATE INDEX conversations_awaiting_by_activity ON conversations (tenant, awaiting, update_minute)
    WHERE awaiting IS NOT NULL;
CREATE INDEX conversations_due_by_tenant ON conversations (tenant, due_time) WHERE due_time IS NOT NULL;
CREATE INDEX participants_by_author ON participants (tenant, author) WHERE author <> '';

-- Its source's id. A body is searched as text, since one with \u0000 in it cannot be read as JSON.
ALTER TABLE conversations ADD COLUMN forked_from text NOT NULL DEFAULT '';
UPDATE conversations SET forked_from = first.source::json #>> '{}'
FROM (
    SELECT conversation,
           substring(body FROM '"forked_from":("(?:[^"\\]|\\.)*"),"forked_after_seq":\d+}$') AS source
    FROM events WHERE seq = 1
) AS first
WHERE first.conversation = key AND first.source IS NOT NULL;
CREATE INDEX conversations_forked ON conversations (tenant, forked_from, create_time, id)
    WHERE forked_from <> '';

CREATE TABLE labels (
    tenant       text NOT NULL,
    conversation bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    name         text NOT NULL,
    value        text NOT NULL,
    PRIMARY KEY (conversation, name)
);
CREATE INDEX labels_by_value ON labels (tenant, name, value);

-- The seats that a group waits for. A lone seat is in `conversations.awaiting`, which is written
-- with the row. The conversation's place in an inbox is repeated here, for the indexes.
CREATE TABLE group_seats (
    conversation bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    awaiting     text NOT NULL,
    tenant       text NOT NULL,
    create_time  timestamptz NOT NULL,
    id           text COLLATE "C" NOT NULL,
    update_time  timestamptz NOT NULL,
    update_minute timestamp
        GENERATED ALWAYS AS (date_trunc('minute', update_time AT TIME ZONE 'UTC')) STORED,
    PRIMARY KEY (conversation, awaiting)
);
CREATE INDEX group_seats_awaiting ON group_seats (tenant, awaiting, create_time, id);
CREATE INDEX group_seats_by_activity ON group_seats (tenant, awaiting, update_minute, update_time, id);

-- Messages and tasks that wait to be indexed. A row is written with its event, so none is missed.
CREATE TABLE unindexed (
    tenant       text NOT NULL,
    conversation bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    seq          bigint NOT NULL,
    PRIMARY KEY (conversation, seq)
);
INSERT INTO unindexed
SELECT tenant, conversation, seq FROM events WHERE kind IN ('message', 'started');

-- A change of graph is queued in `unindexed` too, since it changes who finds the earlier messages.
CREATE INDEX graph_changes ON events (conversation, seq) WHERE kind = 'graph_changed';

-- `terms` come from search/terms.py, and `heard_by` from search/hearing.py.
CREATE TABLE indexed_messages (
    key          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant       text NOT NULL,
    conversation bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    seq          bigint NOT NULL,
    heard_by     text NOT NULL,
    length       integer NOT NULL,
    terms        text NOT NULL,
    lexemes      tsvector GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '))) STORED,
    UNIQUE (conversation, seq)
);
CREATE INDEX messages_by_term ON indexed_messages USING gin (lexemes);

-- A graph's folder is a collection too. It has the tenant '', and its path as its name.
CREATE TABLE collections (
    key      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant   text NOT NULL,
    name     text COLLATE "C" NOT NULL,
    revision bigint NOT NULL DEFAULT 0,
    passages bigint NOT NULL DEFAULT 0,
    length   bigint NOT NULL DEFAULT 0,
    UNIQUE (tenant, name)
);

CREATE TABLE documents (
    key         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection  bigint NOT NULL REFERENCES collections ON DELETE CASCADE,
    id          text COLLATE "C" NOT NULL,
    title       text NOT NULL,
    media_type  text NOT NULL,
    size        bigint NOT NULL,
    passages    integer NOT NULL,
    warning     text NOT NULL,
    update_time timestamptz NOT NULL,
    digest      text NOT NULL,
    UNIQUE (collection, id)
);

CREATE TABLE passages (
    key        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection bigint NOT NULL,
    document   bigint NOT NULL REFERENCES documents ON DELETE CASCADE,
    location   text NOT NULL,
    heading    text NOT NULL,
    text       text NOT NULL,
    terms      text NOT NULL,
    length     integer NOT NULL,
    lexemes    tsvector GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '))) STORED
);
CREATE INDEX passages_by_collection ON passages (collection, key);
CREATE INDEX passages_by_document ON passages (document);
CREATE INDEX passages_by_term ON passages USING gin (lexemes);

-- Plain arrays, which pgvector reads. So a dump of this schema restores on any PostgreSQL.
CREATE TABLE message_vectors (
    entry  bigint NOT NULL REFERENCES indexed_messages ON DELETE CASCADE,
    model  text NOT NULL,
    vector real[] NOT NULL,
    PRIMARY KEY (entry, model)
);
CREATE TABLE passage_vectors (
    entry      bigint NOT NULL REFERENCES passages ON DELETE CASCADE,
    model      text NOT NULL,
    vector     real[] NOT NULL,
    collection bigint NOT NULL,
    sketch     varbit NOT NULL, -- the signs of its numbers
    PRIMARY KEY (entry, model)
);
CREATE INDEX passage_sketches ON passage_vectors (collection, model) INCLUDE (entry, sketch);
ALTER TABLE message_vectors ALTER COLUMN vector SET STORAGE MAIN;
ALTER TABLE passage_vectors ALTER COLUMN vector SET STORAGE MAIN;

-- Gives whether there was one. The collection's row is locked first, so its writers take turns.
CREATE FUNCTION delete_document(owner bigint, document_id text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM collections WHERE key = owner FOR NO KEY UPDATE;
    UPDATE collections
    SET revision = revision + 1, passages = collections.passages - old_one.passages,
        length = length - (SELECT coalesce(sum(passages.length), 0) FROM passages WHERE document = old_one.key)
    FROM documents AS old_one
    WHERE collections.key = owner AND old_one.collection = owner AND old_one.id = document_id;
    DELETE FROM documents WHERE collection = owner AND id = document_id;
    RETURN FOUND;
END
$$;

CREATE FUNCTION put_document(its_tenant text, given jsonb, its_digest text, pieces jsonb)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    owner bigint;
    new_key bigint;
BEGIN
    INSERT INTO collections (tenant, name) VALUES (its_tenant, given ->> 'collection')
    ON CONFLICT (tenant, name) DO UPDATE SET revision = collections.revision + 1
    RETURNING key INTO owner;
    PERFORM delete_document(owner, given ->> 'document_id');
    INSERT INTO documents (collection, id, title, media_type, size, passages, warning, update_time, digest)
    SELECT owner, it.*, its_digest FROM jsonb_to_record(given) AS it (
        document_id text, title text, media_type text, size bigint, passages integer, warning text,
        update_time timestamptz
    ) RETURNING key INTO new_key;
    WITH added AS (
        INSERT INTO passages (collection, document, location, heading, text, terms, length)
        SELECT owner, new_key, it ->> 0, it ->> 1, it ->> 2, it ->> 3, (it ->> 4)::integer
        FROM jsonb_array_elements(pieces) AS it RETURNING length
    )
    UPDATE collections
    SET passages = passages + (SELECT count(*) FROM added),
        length = length + (SELECT coalesce(sum(added.length), 0) FROM added)
    WHERE key = owner;
END
$$;

-- The feed. It outlives the conversations that it tells of. `labels` is JSON, or NULL for none.
CREATE TABLE feed (
    tenant          text NOT NULL,
    position        bigint NOT NULL,
    conversation_id text COLLATE "C" NOT NULL,
    seq             bigint NOT NULL,
    graph           text NOT NULL,
    labels          text,
    time            timestamptz NOT NULL,
    change          text NOT NULL,
    PRIMARY KEY (tenant, position)
);
CREATE INDEX labelled_items ON feed (tenant, conversation_id) WHERE labels IS NOT NULL;

-- The last position that each tenant has used, even if its item is no longer kept.
CREATE TABLE feed_heads (tenant text PRIMARY KEY, last bigint NOT NULL);

-- Changes that have no position in the feed yet; feed.py says why. A row is written while its
-- conversation's row is locked, so one conversation's keys are in the order of its changes.
CREATE TABLE unplaced_changes (
    tenant          text NOT NULL,
    conversation_id text NOT NULL,
    seq             bigint NOT NULL,
    graph           text NOT NULL,
    labels          text,
    time            timestamptz NOT NULL,
    change          text NOT NULL,
    key             bigint GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (tenant, key)
);

CREATE FUNCTION place_changes(its_tenant text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    head bigint;
    placed bigint;
BEGIN
    IF NOT EXISTS (SELECT FROM unplaced_changes WHERE tenant = its_tenant) THEN
        RETURN;
    END IF;
    -- This lock is held until the commit, so positions become visible in their order.
    INSERT INTO feed_heads VALUES (its_tenant, 0)
    ON CONFLICT (tenant) DO UPDATE SET last = feed_heads.last RETURNING last INTO head;
    WITH moved AS (DELETE FROM unplaced_changes WHERE tenant = its_tenant RETURNING *)
    INSERT INTO feed
    SELECT tenant, head + row_number() OVER (ORDER BY key), conversation_id, seq, graph, labels, time, change
    FROM moved;
    GET DIAGNOSTICS placed = ROW_COUNT;
    UPDATE feed_heads SET last = head + placed WHERE tenant = its_tenant;
END
$$;

-- How far each receiver of webhooks has got. stores/receivers.py explains the columns.
CREATE TABLE receivers (
    tenant     text NOT NULL,
    name       text NOT NULL,
    changes    text NOT NULL,
    position   bigint NOT NULL,
    pending    text NOT NULL DEFAULT '[]',
    rewinds    integer NOT NULL DEFAULT 0,
    error      text NOT NULL DEFAULT '',
    error_time timestamptz,
    sender     text NOT NULL DEFAULT '',
    lease_end  timestamptz,
    PRIMARY KEY (tenant, name)
);

-- A job now names its tenant, so that tenants can take turns.
CREATE OR REPLACE FUNCTION enqueue(key bigint, queue text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    args jsonb := jsonb_build_object(
        'tenant', coalesce((SELECT tenant FROM conversations AS it WHERE it.key = enqueue.key), '')
    );
BEGIN
    PERFORM procrastinate_defer_jobs_v1(
        ARRAY[(queue, 'activation', 0, key::text, NULL, args, NULL)::procrastinate_job_to_defer_v1]
    );
END
$$;
UPDATE procrastinate_jobs SET args = jsonb_build_object(
    'tenant', coalesce((SELECT tenant FROM conversations WHERE key = lock::bigint), '')
);
CREATE INDEX jobs_by_tenant ON procrastinate_jobs (queue_name, (args ->> 'tenant'), id)
    WHERE status = 'todo';

-- Jobs that may start: each is the first of its conversation, and none of those is running. OFFSET
-- keeps that test a look-up for each job that is read.
CREATE VIEW ready_jobs AS
SELECT id, queue_name, args ->> 'tenant' AS tenant FROM procrastinate_jobs AS job
WHERE status = 'todo' AND NOT EXISTS (
    SELECT FROM procrastinate_jobs AS other
    WHERE other.lock = job.lock AND (other.status = 'doing' OR other.id < job.id) OFFSET 0
);

-- The queue is mostly empty when the next two are planned, so their settings insist on the index.

-- Starts the oldest job of the `wanted` tenant, or with NULL, of the next in the ring after `last`.
CREATE FUNCTION claim_job(queue text, worker bigint, last text, wanted text)
RETURNS TABLE (job bigint, conversation bigint, its_tenant text) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_sort = off SET jit = off AS $$
BEGIN
    IF wanted IS NOT NULL THEN
        SELECT id INTO job FROM ready_jobs
        WHERE queue_name = queue AND tenant >= wanted AND tenant <= wanted
        ORDER BY tenant, id LIMIT 1 FOR UPDATE SKIP LOCKED;
    ELSE
        SELECT id INTO job FROM ready_jobs WHERE queue_name = queue AND tenant > last
        ORDER BY tenant, id LIMIT 1 FOR UPDATE SKIP LOCKED;
        IF job IS NULL THEN
            SELECT id INTO job FROM ready_jobs WHERE queue_name = queue
            ORDER BY tenant, id LIMIT 1 FOR UPDATE SKIP LOCKED;
        END IF;
    END IF;
    IF job IS NOT NULL THEN
        RETURN QUERY UPDATE procrastinate_jobs SET status = 'doing', worker_id = worker
        WHERE id = job RETURNING id, lock::bigint, args ->> 'tenant';
    END IF;
END
$$;

-- Tenants that have a job ready, round the ring from the one after `last`.
CREATE FUNCTION waiting_tenants(queue text, last text, most integer) RETURNS text[] LANGUAGE plpgsql
SET enable_seqscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    tenants text[] := '{}';
BEGIN
    WHILE cardinality(tenants) < most LOOP
        last := coalesce(
            (SELECT tenant FROM ready_jobs WHERE queue_name = queue AND tenant > last ORDER BY tenant LIMIT 1),
            (SELECT tenant FROM ready_jobs WHERE queue_name = queue ORDER BY tenant LIMIT 1)
        );
        EXIT WHEN last IS NULL OR last = ANY (tenants);
        tenants := tenants || last;
    END LOOP;
    RETURN tenants;
END
$$;

-- Gives the ids that were deleted. Children's ids go on with a "/", and "0" is the character after that.
CREATE FUNCTION delete_family(its_tenant text, root text, deleted_at timestamptz)
RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    ids text[];
BEGIN
    -- Children first, as `append` locks them. The next statement then sees any that was being born.
    PERFORM FROM conversations
    WHERE tenant = its_tenant AND id >= root AND id < root || '0' AND (id = root OR id > root || '/')
    ORDER BY id DESC FOR UPDATE;
    WITH gone AS (
        DELETE FROM conversations
        WHERE tenant = its_tenant AND id >= root AND id < root || '0' AND (id = root OR id > root || '/')
        RETURNING key, id, last_seq, graph
    ), jobs AS (
        DELETE FROM procrastinate_jobs WHERE lock IN (SELECT key::text FROM gone)
    ), told AS (
        INSERT INTO unplaced_changes
        SELECT its_tenant, id, last_seq, graph, NULL, deleted_at, 'deleted' FROM gone ORDER BY id
    )
    SELECT array_agg(id) INTO ids FROM gone;
    PERFORM place_changes(its_tenant); -- so that all of their labels are in the one table
    UPDATE feed SET labels = NULL
    WHERE tenant = its_tenant AND conversation_id = ANY (ids) AND labels IS NOT NULL;
    RETURN QUERY SELECT unnest(ids);
END
$$;

-- As in format 1, and it also keeps `update_time`, `unindexed`, `labels`, `group_seats` and the feed.
CREATE OR REPLACE FUNCTION append(changes jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    change record;
    found_key bigint;
    queue text;
    last_time timestamptz;
BEGIN
    -- A group's children come in any order. All who lock several rows do so in this one, so that
    -- none of them can deadlock.
    IF jsonb_array_length(changes) > 1 THEN
        PERFORM FROM conversations
        WHERE tenant = changes -> 0 ->> 'tenant'
            AND id = ANY (ARRAY(SELECT it ->> 'id' FROM jsonb_array_elements(changes) AS it))
        ORDER BY id DESC FOR NO KEY UPDATE;
    END IF;
    FOR change IN SELECT * FROM jsonb_to_recordset(changes) AS (
        tenant text, id text, graph text, create_time timestamptz, head bigint, last_seq bigint,
        state text, status text, runnable boolean, awaiting text, owner text, due_time timestamptz,
        end_time timestamptz, rescheduled boolean, request_id text, request_seq bigint, events jsonb,
        parent_id text, labels jsonb, feed jsonb, group_seats text[], forked_from text
    ) LOOP
        last_time := change.events -> -1 ->> 'time';
        -- Compare and set the head of the log. This is the only lock that there is.
        IF change.head = 0 THEN
            INSERT INTO conversations
                (tenant, id, graph, create_time, last_seq, state, status, update_time, forked_from, parent)
            VALUES (change.tenant, change.id, change.graph, change.create_time, change.last_seq,
                    change.state, change.status, last_time, coalesce(change.forked_from, ''),
                    (SELECT key FROM conversations WHERE tenant = change.tenant AND id = change.parent_id
                     FOR KEY SHARE))
            ON CONFLICT DO NOTHING RETURNING key INTO found_key;
        ELSE
            UPDATE conversations
            SET last_seq = change.last_seq, state = change.state, deaths = 0,
                update_time = coalesce(last_time, update_time)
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
            SELECT change.tenant, found_key, seq, time, kind, CASE WHEN kind = 'message' THEN speaker END,
                   CASE WHEN kind = 'message' THEN nullif(author, '') END, body
            FROM new
        ), queued AS (
            INSERT INTO unindexed
            SELECT change.tenant, found_key, seq FROM new
            WHERE kind IN ('message', 'started', 'graph_changed')
        )
        INSERT INTO participants
        SELECT change.tenant, found_key, speaker, author, role, seq FROM new
        WHERE speaker IS NOT NULL ORDER BY seq
        ON CONFLICT DO NOTHING;

        IF change.head = 0 AND change.labels IS NOT NULL THEN
            INSERT INTO labels SELECT change.tenant, found_key, * FROM jsonb_each_text(change.labels);
        END IF;
        IF change.feed IS NOT NULL THEN
            INSERT INTO unplaced_changes
            SELECT change.tenant, change.id, (it ->> 0)::bigint, change.graph, change.labels::text,
                   (it ->> 1)::timestamptz, it ->> 2
            FROM jsonb_array_elements(change.feed) AS it;
        END IF;
        IF change.group_seats IS NOT NULL THEN
            DELETE FROM group_seats WHERE conversation = found_key;
            INSERT INTO group_seats
            SELECT key, unnest(change.group_seats), tenant, create_time, id, update_time
            FROM conversations WHERE key = found_key;
        END IF;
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
