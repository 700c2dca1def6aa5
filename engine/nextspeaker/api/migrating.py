"""Moving a conversation to its graph's current version."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TypeVar

from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.rules_from_here import check_rules
from nextspeaker.base.text import quoted
from nextspeaker.conversation import commands, migration
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.state import State
from nextspeaker.conversation.views import Conversation, conversation_view
from nextspeaker.errors import NotFoundError, RefusedError
from nextspeaker.runtime.clock import now
from nextspeaker.runtime.journal import ClientCall, Decide
from nextspeaker.runtime.runtime import Runtime
from nextspeaker.stores.reading import log_of

_Result = TypeVar("_Result")


class _LogGrewError(Exception):
    """The rules were proved for a shorter history."""


async def migrate(
    runtime: Runtime, state: State, renames: Mapping[str, str], request: ClientCall
) -> State:
    if request.key and await runtime.store.request_seq(state.address, request.key):
        return state
    graph = await _current_graph(runtime, state)
    await runtime.catalog.stored.save(state.tenant, graph)
    commit = partial(runtime.journal.commit, request=request)
    return (await _decided(runtime, state, graph, renames, commit)).state


async def preview(runtime: Runtime, state: State, renames: Mapping[str, str]) -> Conversation:
    """The conversation as `migrate` would leave it. Nothing is stored."""
    graph = await _current_graph(runtime, state)
    decision = await _decided(runtime, state, graph, renames, runtime.journal.rehearse)
    participants = await runtime.store.participants(state.address)
    return conversation_view(decision.plan, decision.state, participants)


async def _decided(
    runtime: Runtime,
    state: State,
    graph: CompiledGraph,
    renames: Mapping[str, str],
    run: Callable[[State, Decide], Awaitable[_Result]],
) -> _Result:
    while True:
        with suppress(_LogGrewError):
            return await run(state, await _decider(runtime, state, graph, renames))
        state = await runtime.journal.load(state.address)


async def _current_graph(runtime: Runtime, state: State) -> CompiledGraph:
    if state.parent_id:
        message = f"{quoted(state.id)} is part of {quoted(state.parent_id)}, and keeps its version"
        raise RefusedError(message, "CONVERSATION_IS_CHILD", parent_id=state.parent_id)
    commands.require_not_ended(Decision(await runtime.catalog.plan_of(state), state, now()))
    try:
        graph = await runtime.catalog.named(state.tenant, state.graph)
    except NotFoundError:
        message = f"its graph, {quoted(state.graph)}, is not served here, so has no current version"
        raise RefusedError(message, "GRAPH_NOT_SERVED", graph=state.graph) from None
    if runtime.ownership.drives and graph.plan.version != state.graph_version:
        runtime.services.load_code(graph)  # as when a conversation starts
        runtime.services.providers.check_plan(graph.plan)
    return graph


async def _decider(
    runtime: Runtime, state: State, graph: CompiledGraph, renames: Mapping[str, str]
) -> Decide:
    plan, bindings = graph.plan, runtime.bindings.record_for(graph)
    needs_log = plan.rules and plan.version != state.graph_version
    log = [event async for event in log_of(runtime.store, state)] if needs_log else []
    earlier = await runtime.catalog.earlier_plans(state)
    earlier[state.graph_version] = await runtime.catalog.plan_of(state)

    def decide(decision: Decision) -> None:
        migration.migrate(decision, plan, renames, bindings)
        if not decision.events:
            return
        if plan.rules and decision.before.last_seq != state.last_seq:
            raise _LogGrewError
        check_rules(graph, decision.state, log, earlier)
        runtime.services.limits.check_variables(decision.state.variables)

    return decide
