"""Engine, without `await`."""

import asyncio
import copy
import os
import sys
from collections.abc import Iterable
from functools import partial
from typing import Self

from nextspeaker.api.engine import Engine
from nextspeaker.api.sync.bridge import Bridge
from nextspeaker.api.sync.facade import Facade, blocking
from nextspeaker.api.sync.loop_thread import LoopThread, NewLoop
from nextspeaker.authoring.config.file import ConfigFile, ConfigSource
from nextspeaker.authoring.config.schema import DEFAULT_STORE
from nextspeaker.authoring.graph import Graph
from nextspeaker.stores import is_url


class SyncEngine(Facade):
    """Runs conversations and keeps them in a store: Engine's methods, without `await`.

    It is open once it is made, and any thread may call it. Conversations go on between calls. It is
    closed by `with` or `close`, or else when it is garbage collected or the program ends.

    Args:
        store: A SQLite path, ":memory:", or a postgresql:// URL.
        graphs: Graphs that callers may start by name.
        config: A config file's path, or a mapping with the same keys.
        recover: Act as a server: carry on with whatever was running in the store, and resume
            after a provider's outage. Otherwise it drives only what it starts or resumes.
        drive: If false, commands are only stored, and another process's engine acts on them.
    """

    _target: Engine

    def __init__(
        self,
        store: str | os.PathLike[str] = DEFAULT_STORE,
        *,
        graphs: Iterable[Graph] = (),
        config: ConfigSource | ConfigFile = None,
        recover: bool = False,
        drive: bool = True,
    ) -> None:
        engine = Engine(store, graphs=graphs, config=config, recover=recover, drive=drive)
        thread = LoopThread.shared(_loop_for(os.fspath(store)))
        super().__init__(Bridge(engine, thread, "SyncEngine", "ENGINE_STOPPED"))

    def close(self, *, grace: float = 0) -> None:
        """Give turns that are under way `grace` seconds to finish. Nothing stored is lost.

        Calls that other threads still wait for then raise UnavailableError.
        """
        self._bridge.close(partial(self._target.close, grace=grace))

    def for_tenant(self, tenant: str) -> Self:
        """The same engine, as one tenant sees it: only its own conversations and graphs."""
        view = copy.copy(self)
        view._root, view._target = self._root or self, self._target.for_tenant(tenant)
        return view

    ping = blocking(Engine.ping)


def _loop_for(location: str) -> NewLoop:
    if sys.platform == "win32" and is_url(location):
        return asyncio.SelectorEventLoop  # psycopg refuses Windows' usual loop
    return asyncio.new_event_loop
