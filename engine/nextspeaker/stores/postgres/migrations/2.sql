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
