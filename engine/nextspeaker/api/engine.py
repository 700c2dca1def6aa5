"""The engine's public face. Its calls are in the classes that it is made of."""

import copy
import os
from collections.abc import Iterable
from typing import Self

from nextspeaker.api import arguments
from nextspeaker.api.feed import FeedMethods
from nextspeaker.api.graphs import GraphMethods
from nextspeaker.api.knowledge import KnowledgeMethods
from nextspeaker.api.reading import ReadingMethods
from nextspeaker.api.shortcuts import Shortcuts
from nextspeaker.api.starting import StartingMethods
from nextspeaker.api.steering import SteeringMethods
from nextspeaker.authoring.config.file import ConfigFile, ConfigSource
from nextspeaker.authoring.config.schema import DEFAULT_STORE, engine_config
from nextspeaker.authoring.graph import Graph, compiled_of
from nextspeaker.runtime.runtime import Runtime
from nextspeaker.stores import open_store
from nextspeaker.stores.coordination import Ownership


class Engine(
    Shortcuts,
    StartingMethods,
    SteeringMethods,
    ReadingMethods,
    FeedMethods,
    GraphMethods,
    KnowledgeMethods,
):
    """Runs conversations and keeps them in a store. Use it with `async with`.

    Args:
        store: A SQLite path, ":memory:", or a postgresql:// URL.
        graphs: Graphs that callers may start by name.
        config: A config file's path, or a mapping with the same keys.
        recover: Act as a server: carry on with whatever was running in the store, and resume
            after a provider's outage. Otherwise it drives only what it starts or resumes.
        drive: If false, commands are only stored, and another process's engine acts on them.
    """

    def __init__(
        self,
        store: str | os.PathLike[str] = DEFAULT_STORE,
        *,
        graphs: Iterable[Graph] = (),
        config: ConfigSource | ConfigFile = None,
        recover: bool = False,
        drive: bool = True,
    ) -> None:
        self._location = os.fspath(store)
        self._graphs = [compiled_of(graph) for graph in arguments.graphs(graphs)]
        self._config_file = config if isinstance(config, ConfigFile) else ConfigFile(config)
        self._config = engine_config(self._config_file)
        self._ownership = Ownership.of(drives=drive, recovers=recover)
        self._root = self

    async def __aenter__(self) -> Self:
        if self._root._open_runtime:
            raise RuntimeError("the engine is already open")
        config, folder = self._config, self._config_file.folder
        store = await open_store(self._location, config.replica)
        try:
            runtime = Runtime(store, self._graphs, config, folder, self._ownership)
            await runtime.start()
        except BaseException:
            await store.close()
            raise
        self._root._open_runtime = runtime
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self, *, grace: float = 0) -> None:
        """Give turns that are under way `grace` seconds to finish. Nothing stored is lost."""
        if runtime := self._root._open_runtime:
            try:
                await runtime.drain(grace)
            finally:
                self._root._open_runtime = None
                await runtime.close()

    def for_tenant(self, tenant: str) -> Self:
        """The same engine, as one tenant sees it: only its own conversations and graphs."""
        view = copy.copy(self)
        view._tenant = arguments.identifier("tenant", tenant)
        return view

    async def ping(self) -> None:
        """Raise UnavailableError unless the store can take writes. For a health check."""
        await self._runtime.store.ping()

    async def _offer_code(self, graph: Graph, conversation_id: str) -> None:
        self._runtime.bindings.bind_again(await self._load(conversation_id), compiled_of(graph))
