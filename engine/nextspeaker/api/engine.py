"""The engine's public face."""

import asyncio
import copy
import os
import secrets
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self

from nextspeaker.api import arguments, listings, memory_window
from nextspeaker.api.shortcuts import Shortcuts
from nextspeaker.authoring.config.schema import Config, ConfigSource, load_config
from nextspeaker.authoring.graph import Graph
from nextspeaker.base.text import quoted
from nextspeaker.conversation import commands, forks, posts
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Event, Message
from nextspeaker.conversation.state import DEFAULT_TENANT, Address, State, Status
from nextspeaker.conversation.views import Conversation, GraphInfo, Page, Window
from nextspeaker.conversation.visibility import event_for
from nextspeaker.errors import GraphError, Problem, RefusedError, UnavailableError
from nextspeaker.runtime.journal import Decide, Receipt
from nextspeaker.runtime.parts import Parts
from nextspeaker.runtime.runtime import Runtime
from nextspeaker.runtime.watch import stream
from nextspeaker.stores.coordination import Ownership
from nextspeaker.stores.reading import log_of

DEFAULT_STORE = "nextspeaker.db"
_PREVIEW_SECONDS = 0.5


class Engine(Shortcuts[Graph | str]):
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
        config: ConfigSource = None,
        recover: bool = False,
        drive: bool = True,
    ) -> None:
        self._location = os.fspath(store)
        self._graphs = list(graphs)
        self._config, self._config_folder = load_config(config)
        self._ownership = Ownership.of(drives=drive, recovers=recover)
        self._open: Runtime | None = None
        self._tenant = DEFAULT_TENANT
        self._root = self

    async def __aenter__(self) -> Self:
        if self._root._open:
            raise RuntimeError("the engine is already open")
        self._root._open = await Runtime.open(
            self._location, self._graphs, self._config, self._config_folder, self._ownership
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self, *, grace: float = 0) -> None:
        """Give turns that are under way `grace` seconds to finish. Nothing stored is lost."""
        if runtime := self._root._open:
            try:
                await runtime.drain(grace)
            finally:
                self._root._open = None
                await runtime.close()

    def for_tenant(self, tenant: str) -> Self:
        """The same engine, as one tenant sees it: only its own conversations and graphs."""
        view = copy.copy(self)
        view._tenant = arguments.identifier("tenant", tenant)
        return view

    async def ping(self) -> None:
        """Raise UnavailableError unless the store can take writes. For a health check."""
        await self._parts.store.ping()

    async def run(
        self,
        graph: Graph | str,
        *,
        task: str = "",
        opening: str = "",
        variables: Mapping[str, Any] | None = None,
        conversation_id: str = "",
        request_id: str = "",
        viewer: str = "",
        skip_deltas: bool = False,
    ) -> AsyncGenerator[Event, None]:
        """Start a conversation, and stream it until it waits, pauses or ends.

        Leaving the loop early stops the stream, not the conversation.
        """
        address, graph = self._new_address(conversation_id, request_id), await self._graph(graph)
        viewer = arguments.viewer(graph, viewer)
        with self._parts.hub.queue(address, wants_deltas=not skip_deltas) as queue:
            state = await self._create(address, graph, task, opening, variables, request_id)
            graph = await self._parts.catalog.of(state)  # for a repeat, that of the first request
            async for event in stream(self._parts.store, queue, state, 0, follow=False):
                if heard := event_for(graph, viewer, event):
                    yield heard

    async def create(
        self,
        graph: Graph | str,
        *,
        task: str = "",
        opening: str = "",
        variables: Mapping[str, Any] | None = None,
        conversation_id: str = "",
        request_id: str = "",
        paused: bool = False,
    ) -> Conversation:
        """Start a conversation, and return once that is stored. It runs in the background."""
        address = self._new_address(conversation_id, request_id)
        state = await self._create(address, graph, task, opening, variables, request_id, paused)
        return await self._view(state)

    async def watch(
        self,
        conversation_id: str,
        *,
        after_seq: int = 0,
        follow: bool = False,
        viewer: str = "",
        skip_deltas: bool = False,
    ) -> AsyncGenerator[Event, None]:
        """The events after `after_seq`, until it is not running or, with `follow`, has ended.

        With a `viewer`, it skips what that speaker may not hear.
        """
        address, parts = self._address(conversation_id), self._parts
        with parts.hub.queue(address, wants_deltas=not skip_deltas) as queue:
            head = await parts.journal.load(address)
            arguments.check_cursor(after_seq, head.last_seq)
            graph = await parts.catalog.of(head)
            viewer = arguments.viewer(graph, viewer)
            async for event in stream(parts.store, queue, head, after_seq, follow=follow):
                if heard := event_for(graph, viewer, event):
                    yield heard

    async def post(
        self,
        conversation_id: str,
        text: str = "",
        *,
        speaker: str = "",
        author: str = "",
        next: str = "",
        keep_floor: bool = False,
        audience: Sequence[str] = (),
        variables: Mapping[str, Any] | None = None,
        expected_turn: int = 0,
        request_id: str = "",
    ) -> int:
        """Speak through a human seat: by default the awaited one. Gives the message's `seq`.

        It is the seat's turn if the seat has the floor and `keep_floor` is false.
        """
        limits = self._config.input_limits
        post = posts.Post(
            text=limits.checked_text("text", text),
            speaker=limits.checked_text("speaker", speaker),
            author=arguments.identifier("author", author, optional=True),
            next=limits.checked_text("next", next or ""),
            keep_floor=keep_floor,
            audience=arguments.names("audience", audience),
            variables=arguments.mapping(variables),
            expected_turn=arguments.not_negative("expected_turn", expected_turn),
        )
        decide = partial(posts.post, post=post, limits=limits)
        state = await self._parts.journal.meet_deadline(await self._load(conversation_id))
        return (await self._commit(state, "post", decide, request_id)).seq

    async def get(self, conversation_id: str) -> Conversation:
        return await self._view(await self._load(conversation_id))

    async def list_conversations(
        self,
        *,
        status: Status | str | None = None,
        graph: str = "",
        awaiting: str = "",
        page_size: int = 0,
        page_token: str = "",
    ) -> Page[Conversation]:
        """Newest first. With `awaiting`, that seat's inbox."""
        return await listings.conversations(
            self._parts,
            self._tenant,
            arguments.status(status),
            graph,
            awaiting,
            page_size,
            page_token,
        )

    async def list_messages(
        self,
        conversation_id: str,
        *,
        speaker: str = "",
        author: str = "",
        viewer: str = "",
        page_size: int = 0,
        page_token: str = "",
    ) -> Page[Message]:
        """Oldest first."""
        state = await self._load(conversation_id)
        return await listings.messages(
            self._parts, state, speaker, author, viewer, page_size, page_token
        )

    async def get_memory(
        self,
        conversation_id: str,
        *,
        viewer: str = "",
        kind: str = "",
        format: str = "",
        max_messages: int = 0,
        max_tokens: int = 0,
    ) -> Window:
        """What `viewer` remembers. The other arguments are laid over its `memory` keys."""
        state = await self._load(conversation_id)
        graph = await self._parts.catalog.of(state)
        keys = {
            "kind": kind,
            "format": format,
            "max_messages": max_messages,
            "max_tokens": max_tokens,
        }
        viewer = arguments.viewer(graph, viewer)
        return await memory_window.window(self._parts.store, graph, state, viewer, keys)

    async def hand_off(
        self, conversation_id: str, next: str, *, request_id: str = ""
    ) -> Conversation:
        """Choose the next speaker, or END, while the `manual` step waits."""
        decide = partial(
            commands.choose_next, wanted=self._config.input_limits.checked_text("next", next)
        )
        return await self._command(conversation_id, "hand_off", decide, request_id)

    async def pause(self, conversation_id: str, *, request_id: str = "") -> Conversation:
        """Pause at once. A model call that is under way is dropped, and made again on resuming."""
        return await self._command(conversation_id, "pause", commands.pause, request_id)

    async def resume(
        self, conversation_id: str, *, turns: int = 0, request_id: str = ""
    ) -> Conversation:
        """Go on; with `turns`, pause again after so many."""
        decide = partial(commands.resume, turns=arguments.not_negative("turns", turns))
        state = await self._load(conversation_id)
        state = (await self._commit(state, "resume", decide, request_id)).state
        await self._runtime.dispatcher.adopt(state)
        return await self._view(state)

    async def cancel(self, conversation_id: str, *, request_id: str = "") -> Conversation:
        """End it now. The part of a reply that was already shown is kept, marked `truncated`."""
        state, hub = await self._load(conversation_id), self._parts.hub
        speaking = await self._parts.journal.innermost(state)
        with hub.queue(speaking.address, wants_deltas=True) as queue:
            if speaking.runnable and self._runtime.dispatcher.is_shared:
                with suppress(TimeoutError):  # for the text so far, from whichever replica has it
                    await asyncio.wait_for(queue.take(), _PREVIEW_SECONDS)

            def decide(decision: Decision) -> None:
                broadcast = hub.broadcasts.get(decision.innermost.state.address)
                commands.cancel(decision, broadcast.cut_off() if broadcast else None)

            return await self._view((await self._commit(state, "cancel", decide, request_id)).state)

    async def fork(
        self, conversation_id: str, after_seq: int, *, fork_id: str = "", request_id: str = ""
    ) -> Conversation:
        """A new, paused conversation with this one's events up to a point between turns."""
        source, parts = await self._load(conversation_id), self._parts
        log = [event async for event in log_of(parts.store, source)]
        decide = partial(
            forks.fork, log=log, after_seq=arguments.not_negative("after_seq", after_seq)
        )
        address, graph = self._new_address(fork_id, request_id), await parts.catalog.of(source)
        return await self._view(await parts.journal.create(address, graph, decide, request_id))

    async def delete(self, conversation_id: str) -> None:
        """Stop the conversation, and remove all that is stored of it and of its children."""
        state = await self._load(conversation_id)
        if state.parent_id:
            message = f"{quoted(state.id)} is part of {quoted(state.parent_id)}; delete that"
            raise RefusedError(message, "CONVERSATION_IS_CHILD", parent_id=state.parent_id)
        await self._runtime.delete(state.address)

    async def put_graph(self, yaml: str) -> GraphInfo:
        """Store a graph under its `name`. It is not trusted: it names only what `config` offers."""
        return GraphInfo.of(await self._parts.catalog.put(self._tenant, yaml))

    async def check_graph(self, yaml: str) -> list[Problem]:
        """Every problem that `put_graph` would find in the text."""
        try:
            return list((await self._parts.catalog.from_wire(self._tenant, yaml)).warnings)
        except GraphError as error:
            return list(error.problems)

    async def get_graph(self, name: str) -> GraphInfo:
        return GraphInfo.of(await self._graph(name))

    async def list_graphs(self, *, page_size: int = 0, page_token: str = "") -> Page[GraphInfo]:
        """By name, and without `speakers`, `yaml` or `warnings`."""
        return await listings.graphs(self._parts, self._tenant, page_size, page_token)

    @property
    def _runtime(self) -> Runtime:
        if self._root._open is None:
            message = "the engine is not open: it has stopped, or `async with` is missing"
            raise UnavailableError(message, "ENGINE_STOPPED")
        return self._root._open

    @property
    def _parts(self) -> Parts:
        return self._runtime.parts

    def _address(self, conversation_id: str) -> Address:
        return Address(self._tenant, arguments.conversation_id(conversation_id))

    def _new_address(self, conversation_id: str, request_id: str) -> Address:
        request_id = arguments.identifier("request_id", request_id, optional=True)
        return self._address(arguments.new_conversation_id(conversation_id, request_id))

    async def _load(self, conversation_id: str) -> State:
        return await self._parts.journal.load(self._address(conversation_id))

    async def _graph(self, graph: Graph | str) -> Graph:
        if isinstance(graph, Graph):
            return graph
        return await self._parts.catalog.named(self._tenant, arguments.identifier("graph", graph))

    async def _create(
        self,
        address: Address,
        graph: Graph | str,
        task: str,
        opening: str,
        variables: Mapping[str, Any] | None,
        request_id: str,
        paused: bool = False,
    ) -> State:
        graph, limits = await self._graph(graph), self._config.input_limits
        decide = partial(
            commands.start,
            task=limits.checked_text("task", task),
            opening=limits.checked_text("opening", opening),
            variables=arguments.variables(graph, arguments.mapping(variables), limits),
            paused=paused,
            seed=secrets.randbits(31),
        )
        if self._ownership.drives:
            self._parts.catalog.check_runnable(graph)
        return await self._parts.journal.create(address, graph, decide, request_id)

    async def _commit(self, state: State, method: str, decide: Decide, request_id: str) -> Receipt:
        """One id may serve different methods, as when a caller passes on its own request's."""
        request_id = arguments.identifier("request_id", request_id, optional=True)
        return await self._parts.journal.commit(
            state, decide, request_id and f"{method}\n{request_id}"
        )

    async def _command(
        self, conversation_id: str, method: str, decide: Decide, request_id: str
    ) -> Conversation:
        state = await self._load(conversation_id)
        return await self._view((await self._commit(state, method, decide, request_id)).state)

    async def _view(self, state: State) -> Conversation:
        graph = await self._parts.catalog.of(state)
        return Conversation.of(graph, state, await self._parts.store.participants(state.address))


def settings_of(engine: Engine) -> tuple[Config, str]:
    """For the server around an engine: the config and its folder."""
    return engine._config, engine._config_folder


def runtime_of(engine: Engine) -> Runtime:
    """For the server around an open engine."""
    return engine._runtime


async def pinned_graph_of(engine: Engine, conversation_id: str) -> Graph:
    return await engine._parts.catalog.of(await engine._load(conversation_id))
