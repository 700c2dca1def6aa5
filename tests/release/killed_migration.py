"""Opens the store in argv[1] once for each number that it reads, and prints the exit code.

Each try is a forked process, which dies by SIGKILL once it has sent that many SQL statements.
A new interpreter for each would spend most of the test's time on imports.
"""

import asyncio
import itertools
import multiprocessing
import os
import signal
import sqlite3
import sys

import psycopg

import nextspeaker.stores.postgres.store
import nextspeaker.stores.sqlite.store  # noqa: F401
from nextspeaker.stores import open_store

sent = itertools.count()
connect, execute = sqlite3.connect, psycopg.AsyncConnection.execute


def before_statement(_=None):
    if next(sent) == int(line):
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
while line := sys.stdin.readline():
    attempt = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(main()))
    attempt.start()
    attempt.join()
    print(attempt.exitcode, flush=True)
