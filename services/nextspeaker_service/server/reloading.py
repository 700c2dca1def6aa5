"""Keeping a server's graphs up with their files.

The files are polled. Unlike the system's notifications, that follows symbolic links, works on
mounted volumes, and does not depend on how an editor saves. A graph is loaded once all of its files
have looked the same twice, so that a save in several steps is seen only when it is whole.
"""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from nextspeaker import Graph, GraphError, NextspeakerError
from nextspeaker.api.hosting import quoted
from nextspeaker.api.hosting.graphs import GraphFiles, graph_of
from nextspeaker.api.hosting.serving import Background, Host, logger
from nextspeaker_service.server.graph_warnings import warn_about

_LOOK_SECONDS = 0.3

# By path: what changes with a file's content. Empty for a file that is missing.
_Stamps = dict[str, tuple[int, ...]]


@dataclass
class _Source:
    """A graph file. Its stamps are also those of the instruction files and children it names."""

    path: str
    served: Graph | None = None  # its last good version
    pending: Graph | None = None  # a good version that is not served, as another has its name
    seen: _Stamps = field(default_factory=dict)  # at the last look
    loaded: _Stamps = field(default_factory=dict)  # just before the last load
    complaint: str = ""  # what was last logged against it


class Reloader:
    """Use it with `async with`, while the host's engine is open."""

    def __init__(
        self, host: Host, list_files: Callable[[], list[str]], served: Mapping[str, Graph]
    ) -> None:
        """`served` is what the engine was given, by path."""
        self._host = host
        self._list_files = list_files
        self._sources = {path: _Source(path, graph) for path, graph in served.items()}
        self._listing_complaint = ""
        self._chores = Background()

    async def __aenter__(self) -> Self:
        self._chores.repeat(self._look_soon)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._chores.stop()

    async def look(self) -> None:
        """Load what has changed, and has not changed again since the last look."""
        for path in await self._listed():
            self._sources.setdefault(path, _Source(path))
        for source in await asyncio.to_thread(self._settled):
            if source.seen[source.path]:
                await self._load(source)
            else:
                self._remove(source)
        while ready := next(filter(self._has_free_name, self._sources.values()), None):
            self._serve(ready)
        for source in self._sources.values():
            if source.pending:
                cause = f"two graphs are named {quoted(source.pending.name)}; set `name` in one"
                self._complain(source, cause)

    async def _look_soon(self) -> None:
        await asyncio.sleep(_LOOK_SECONDS)
        await self.look()

    async def _listed(self) -> list[str]:
        try:
            paths = await asyncio.to_thread(self._list_files)
        except NextspeakerError as error:
            if self._listing_complaint != str(error):
                logger().error("graphs not listed", cause=str(error))
            self._listing_complaint = str(error)
            return []
        self._listing_complaint = ""
        return paths

    def _settled(self) -> list[_Source]:
        settled = []
        for source in self._sources.values():
            earlier, source.seen = source.seen, _stamps(source.seen or [source.path])
            if earlier == source.seen != source.loaded:
                settled.append(source)
        return settled

    async def _load(self, source: _Source) -> None:
        files, before = GraphFiles(self._host.limits), source.seen
        source.pending, source.loaded = None, before
        outcome = await asyncio.to_thread(_graph_or_error, files, source.path)
        source.seen = await asyncio.to_thread(_stamps, files.paths)
        # A file that it names for the first time has no earlier stamp, so it is loaded once more.
        source.loaded = {path: before[path] for path in files.paths if path in before}
        if source.seen != source.loaded:
            return  # one of them may have been read in the middle of a save
        if isinstance(outcome, GraphError):
            errors = (str(it) for it in outcome.problems if it.severity == "error")
            self._complain(source, "\n".join(errors))
        elif source.complaint or not (source.served and outcome.version == source.served.version):
            self._admit(source, outcome)
        else:
            source.served = outcome  # only its comments or layout can differ
            self._publish()

    def _admit(self, source: _Source, graph: Graph) -> None:
        """It must pass what a graph passes when the server starts."""
        try:
            self._host.load_code(graph)
        except NextspeakerError as error:
            self._complain(source, f"{error} (edited Python code and config need a restart)")
            return
        try:
            warn_about(graph, self._host)
        except NextspeakerError as error:
            self._complain(source, f"{error} (an edited config needs a restart)")
            return
        source.pending = graph

    def _has_free_name(self, source: _Source) -> bool:
        others = (it.served for it in self._sources.values() if it is not source)
        return source.pending is not None and all(
            it.name != source.pending.name for it in others if it
        )

    def _serve(self, source: _Source) -> None:
        earlier, graph = source.served, source.pending
        assert graph is not None
        source.served, source.pending, source.complaint = graph, None, ""
        self._publish()
        if earlier and earlier.name != graph.name:
            logger().info("graph removed", graph=earlier.name, file=source.path)
        logger().info("graph loaded", graph=graph.name, version=graph.version, file=source.path)

    def _remove(self, source: _Source) -> None:
        del self._sources[source.path]
        if source.served:
            self._publish()
            logger().info("graph removed", graph=source.served.name, file=source.path)

    def _publish(self) -> None:
        self._host.serve(it.served for it in self._sources.values() if it.served)

    def _complain(self, source: _Source, cause: str) -> None:
        if source.complaint != cause:
            kept = {"kept_version": source.served.version} if source.served else {}
            logger().error("graph not loaded", file=source.path, cause=cause, **kept)
        source.complaint = cause


def _graph_or_error(files: GraphFiles, path: str) -> Graph | GraphError:
    try:
        return graph_of(files.load(path))
    except GraphError as error:
        return error


def _stamps(paths: Iterable[str]) -> _Stamps:
    return {path: _stamp(path) for path in paths}


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
