-- The resolved plan, as JSON. Rows from format 1 have none, and are read through plan/format_1.py.
ALTER TABLE graph_versions ADD COLUMN plan BLOB;

-- `conversations.state` now says its own version. An older one is folded again when it is read.
