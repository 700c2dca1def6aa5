"""Opens the store in argv[1], and dies by SIGKILL once it has sent argv[2] SQL statements."""

import asyncio
import itertools
import os
import signal
import sqlite3
import sys

import psycopg

from nextspeaker.stores import open_store

sent = itertools.count()
connect, execute = sqlite3.connect, psycopg.AsyncConnection.execute


def before_statement(_=None):
    if next(sent) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)


def traced_connect(*args, **options):
    (db := connect(*args, **options)).set_trace_callback(before_statement)
    return db


async def traced_execute(*args, **options):
    cursor = await execute(*args, **options)
    before_statement()
    return cursor


async def main():
    await (await open_store(sys.argv[1])).close()


sqlite3.connect, psycopg.AsyncConnection.execute = traced_connect, traced_execute
asyncio.run(main())
