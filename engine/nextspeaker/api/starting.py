"""Engine's methods that make and remove conversations."""

import secrets
from collections.abc import AsyncGenerator, Mapping
from functools import partial
from typing import Any

from nextspeaker.api import arguments, viewing
from nextspeaker.api.engine_base import EngineBase
from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.graph import Graph
from nextspeaker.base.sizes import size_of
from nextspeaker.base.text import quoted
from nextspeaker.conversation import commands, forks
from nextspeaker.conversation.attachments import Attachments, accepted
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.state import Address, State
from nextspeaker.conversation.views import Conversation
from nextspeaker.errors import InvalidInputError, RefusedError
from nextspeaker.runtime.journal import ClientCall, Decide
from nextspeaker.runtime.watch import stream
from nextspeaker.stores.reading import log_of, state_of
from nextspeaker.stores.records import EventQuery, not_found


class StartingMethods(EngineBase):
    async def run(
        self,
        graph: Graph | str,
        *,
        task: str = "",
        opening: str = "",
        variables: Mapping[str, Any] | None = None,
        attachments: Attachments = (),
        conversation_id: str = "",
        request_id: str = "",
        viewer: str = "",
        skip_deltas: bool = False,
        labels: Mapping[str, str] | None = None,
    ) -> AsyncGenerator[Event, None]:
        """Start a conversation, and stream it until it waits, pauses or ends.

        Leaving the loop early stops the stream, not the conversation.
        """
        compiled = await self._graph(graph)
        arguments.viewer(compiled.plan, viewer)  # a wrong one is refused before anything starts
        request = self._request(request_id)
        address, runtime = self._new_address(conversation_id, request), self._runtime
        with runtime.hub.queue(address, wants_deltas=not skip_deltas) as queue:
            state = await self._start(
                address, compiled, request, task, opening, variables, attachments, labels
            )
            viewpoint = await viewing.viewpoint_of(runtime.catalog, state, viewer)
            async for event in stream(runtime.store, queue, state, 0, follow=False):
                if viewpoint.is_behind(event):
                    await viewing.catch_up(viewpoint, runtime.catalog, self._tenant, event)
                if heard := viewpoint.event(event):
                    yield heard

    async def create(
        self,
        graph: Graph | str,
        *,
        task: str = "",
        opening: str = "",
        variables: Mapping[str, Any] | None = None,
        attachments: Attachments = (),
        conversation_id: str = "",
        request_id: str = "",
        paused: bool = False,
        labels: Mapping[str, str] | None = None,
    ) -> Conversation:
        """Start a conversation, and return once that is stored. It runs in the background."""
        request = self._request(request_id)
        address, compiled = self._new_address(conversation_id, request), await self._graph(graph)
        state = await self._start(
            address, compiled, request, task, opening, variables, attachments, labels, paused
        )
        return await self._view(state)

    async def fork(
        self, conversation_id: str, after_seq: int, *, fork_id: str = "", request_id: str = ""
    ) -> Conversation:
        """A new, paused conversation with this one's events up to a point between turns."""
        source, runtime = await self._load(conversation_id), self._runtime
        after_seq = arguments.not_negative("after_seq", after_seq)
        request = self._request(request_id, "fork", source.id)
        address = self._new_address(fork_id, request)
        if earlier := await self._fork_in_format_1(source, fork_id, request_id):
            return await self._view(earlier)
        plan = await runtime.catalog.plan_at(self._tenant, source.version_at(after_seq))
        bindings = source.bindings_at(after_seq)
        async with self._large_call() as load:
            log = []
            async for event in log_of(runtime.store, source):
                await load.hold(size_of(event))
                log.append(event)
            decide = partial(forks.fork, log=log, after_seq=after_seq, changes=source.graph_changes)
            fork = await runtime.journal.create(address, plan, bindings, decide, request)
        if source.labels and not await runtime.store.load(source.address):
            await runtime.delete(address)  # an erasure came between, and could not see this copy
            raise not_found(source.address)
        return await self._view(fork)

    async def delete(self, conversation_id: str) -> None:
        """Stop the conversation, and remove all that is stored of it and of its children."""
        state = await self._load(conversation_id)
        if state.parent_id:
            message = f"{quoted(state.id)} is part of {quoted(state.parent_id)}; delete that"
            raise RefusedError(message, "CONVERSATION_IS_CHILD", parent_id=state.parent_id)
        await self._runtime.delete(state.address)

    async def erase_conversations(self, labels: Mapping[str, str]) -> int:
        """Delete all that have every one of these labels, and give how many they were.

        Forks and children have their source's labels, so they go too, and are counted.
        """
        if not (labels := arguments.labels(labels)):
            message = "name at least one label, since none would match every conversation"
            raise InvalidInputError(message, "NO_LABELS")
        return await self._runtime.erase(self._tenant, labels)

    def _new_address(self, chosen_id: str, request: ClientCall) -> Address:
        return self._address(arguments.new_conversation_id(chosen_id, request.key))

    async def _start(
        self,
        address: Address,
        graph: CompiledGraph,
        request: ClientCall,
        task: str,
        opening: str,
        variables: Mapping[str, Any] | None,
        attachments: Attachments,
        labels: Mapping[str, str] | None,
        paused: bool = False,
    ) -> State:
        limits = self._config.input_limits
        decide = partial(
            commands.start,
            task=limits.checked_text("task", task),
            opening=limits.checked_text("opening", opening),
            variables=arguments.variables(graph.plan, arguments.mapping(variables), limits),
            attachments=accepted(attachments, limits),
            labels=arguments.labels(labels),
            paused=paused,
            seed=secrets.randbits(31),
        )
        return await self._store_start(address, graph, request, decide)

    async def _store_start(
        self, address: Address, graph: CompiledGraph, request: ClientCall, decide: Decide
    ) -> State:
        runtime = self._runtime
        if runtime.ownership.drives:  # what is missing is refused before anything is stored
            runtime.services.load_code(graph)
            runtime.services.providers.check_plan(graph.plan)
        await runtime.catalog.stored.save(self._tenant, graph)
        bindings = runtime.bindings.record_for(graph)
        state = await runtime.journal.create(address, graph.plan, bindings, decide, request)
        runtime.bindings.bind_again(state, graph)  # for a repeat of a request from before a restart
        return state

    async def _fork_in_format_1(self, source: State, fork_id: str, request_id: str) -> State | None:
        """The fork that this request made before an upgrade, when its key was its bare id."""
        request, store = self._request(request_id), self._runtime.store
        address = self._new_address(fork_id, request)
        if not (request.key and await store.request_seq(address, request.key)):
            return None
        events = await store.read(address, EventQuery(limit=1))
        is_fork = any(it.started and it.started.forked_from == source.id for it in events)
        return await state_of(store, address) if is_fork else None
