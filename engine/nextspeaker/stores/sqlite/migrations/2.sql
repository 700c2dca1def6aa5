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
