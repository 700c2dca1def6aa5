"""Running a test on each store, and looking inside one."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

with_each_store = pytest.mark.parametrize("store", ["sqlite", "postgres"], indirect=True)
on_both_stores = [pytest.mark.usefixtures("store"), with_each_store]
with_each_vector_store = pytest.mark.parametrize("store", ["sqlite", "pgvector"], indirect=True)
on_postgres = pytest.mark.parametrize("store", ["postgres"], indirect=True)


def is_postgres(store):
    return str(store).startswith("postgresql://")


def query(store, sql):
    if is_postgres(store):
        with psycopg.connect(store, autocommit=True, options="-c search_path=nextspeaker") as db:
            cursor = db.execute(sql)
            return cursor.fetchall() if cursor.description is not None else []
    with closing(sqlite3.connect(store)) as db, db:
        return db.execute(sql).fetchall()


def tables_with_rows(store):
    """Other than graphs and bookkeeping, the feed, which outlives conversations, and FTS5's own."""
    sql = "SELECT name FROM sqlite_master WHERE type = 'table'"
    if is_postgres(store):
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = 'nextspeaker'"
    shared = {
        "graph_versions",
        "graph_names",
        "sqlite_sequence",
        "format",
        "feed",
        "feed_heads",
        "procrastinate_workers",
        "worker_queues",
    }
    names = {name for (name,) in query(store, sql)} - shared
    names = {name for name in names if "_terms_" not in name and not name.endswith("_terms")}
    return sorted(name for name in names if query(store, f"SELECT 1 FROM {name} LIMIT 1"))
