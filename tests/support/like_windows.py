"""The command line, with the three things about Windows' event loops that have broken it.

No loop takes signal handlers, psycopg refuses the usual loop, and the other cannot start a
process. Nothing else of Windows is imitated.
"""

import asyncio
import sys
from types import SimpleNamespace

import psycopg.connection_async

from nextspeaker_service.cli.app import main

_UnixLoop = asyncio.SelectorEventLoop


class _WindowsLoop(_UnixLoop):
    add_signal_handler = asyncio.AbstractEventLoop.add_signal_handler


class ProactorEventLoop(_WindowsLoop):
    pass


class SelectorEventLoop(_WindowsLoop):
    _make_subprocess_transport = asyncio.BaseEventLoop._make_subprocess_transport


class _Policy(asyncio.DefaultEventLoopPolicy):
    _loop_factory = ProactorEventLoop


def _claim_windows():
    """Only to psycopg's check and to our commands, since others would load Windows' modules."""
    import nextspeaker_service.cli.commands.serve  # noqa: F401

    windows = SimpleNamespace(**vars(sys) | {"platform": "win32"})
    psycopg.connection_async.sys = windows
    for name, module in list(sys.modules.items()):
        if name.startswith("nextspeaker_service.cli") and hasattr(module, "sys"):
            module.sys = windows


if __name__ == "__main__":
    _claim_windows()
    sys.modules["uvloop"] = None  # it is not installed there
    asyncio.ProactorEventLoop, asyncio.SelectorEventLoop = ProactorEventLoop, SelectorEventLoop
    asyncio.set_event_loop_policy(_Policy())
    main()
