"""`nextspeaker serve`, forked from a parent that has done the costly part of a start."""

import multiprocessing
import os
import pkgutil
import sys
import threading
from multiprocessing import forkserver
from unittest.mock import patch


def fork_server(flags, environment, bugs):
    """Gives the process and its stderr. That is a pipe, since a file would share its full disk."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["support.chaos.warm", __name__])
    with patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):  # 3.11 does not pass it on
        forkserver.ensure_running()
    reading, writing = context.Pipe(duplex=False)
    with reading, writing:
        process = context.Process(target=_serve, args=(flags, environment, bugs, writing))
        process.start()
        return process, os.fdopen(os.dup(reading.fileno()), "rb")


def _serve(flags, environment, bugs, stderr):
    from nextspeaker_service.cli.app import main

    os.dup2(stderr.fileno(), 2)
    sys.stderr = os.fdopen(2, "w", buffering=1)  # the old one may take it for a file
    os.environ.clear()
    os.environ.update(environment)
    for bug in bugs:
        pkgutil.resolve_name(f"support.chaos.bugs:{bug}")()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    sys.argv = ["nextspeaker", "serve", *flags]
    main()


def _end_with_parent():
    multiprocessing.parent_process().join()
    os._exit(1)
