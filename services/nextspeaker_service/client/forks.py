"""Knowing that a fork has left gRPC's thread behind, so that no call would ever return."""

import os
import threading

from nextspeaker import RefusedError

# grpc.aio runs this thread for as long as any channel or call exists, even a closed one. It offers
# no way to ask, so a test pins the name.
_POLLER = "_poll_wrapper"

_was_polling = False
_is_broken = False


def check_grpc_works() -> None:
    if _is_broken:
        message = (
            "gRPC was in use when this process forked, so it cannot work here; make no call "
            "before the fork, or start workers with `spawn`"
        )
        raise RefusedError(message, "FORKED")


def _before_fork() -> None:
    global _was_polling
    _was_polling = any(_POLLER in thread.name for thread in threading.enumerate())


def _in_child() -> None:
    global _is_broken
    _is_broken |= _was_polling


if hasattr(os, "register_at_fork"):  # not on Windows
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
