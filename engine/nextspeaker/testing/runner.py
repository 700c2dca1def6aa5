"""One run of one case, on a runtime of its own."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import fields
from dataclasses import replace as with_fields
from functools import partial
from time import monotonic

from msgspec.structs import replace

from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.config.file import ConfigFile
from nextspeaker.authoring.config.schema import Config, TelemetryConfig, engine_config
from nextspeaker.conversation import commands
from nextspeaker.conversation.state import DEFAULT_TENANT, Address
from nextspeaker.knowledge.library import Upload
from nextspeaker.plan.plan import Plan, Routing
from nextspeaker.plan.variables import checked_values
from nextspeaker.runtime.journal import ClientCall
from nextspeaker.runtime.runtime import Runtime
from nextspeaker.speakers.context import StepResult, TurnContext
from nextspeaker.speakers.steps import DirectedServices
from nextspeaker.stores import open_store
from nextspeaker.stores.coordination import Ownership
from nextspeaker.testing.cast import Cast
from nextspeaker.testing.director import Director
from nextspeaker.testing.expectations import unmet
from nextspeaker.testing.gates import ROOT_ID, Gates
from nextspeaker.testing.outcome import Run, Spend, turn_record
from nextspeaker.testing.persona import models_for_personas
from nextspeaker.testing.script import Script
from nextspeaker.testing.stand_ins import take_scripted_step
from nextspeaker.testing.suite import Case
from nextspeaker.testing.turns import every_turn, turns_of

_NEVER = 3650 * 86_400.0  # seconds


class CaseRunner:
    def __init__(self, config: ConfigFile, *, live: bool) -> None:
        self._config = _for_tests(engine_config(config), live=live)
        self._config_folder = config.folder
        self._live = live

    async def run(self, graph: CompiledGraph, case: Case) -> Run:
        """Raises RefusedError if it is live, and a model that it needs is not set up."""
        cast, gates, began = Cast(graph.plan), Gates(), monotonic()
        script = Script(case, cast, live=self._live)
        graph = with_fields(graph, plan=_directed(graph.plan, picks=bool(case.spec.picks)))
        async with self._runtime(graph, gates, script) as runtime:
            if self._live:
                _check_models(runtime, script, cast)
            director = Director(runtime, gates, script)
            await self._start(runtime, graph, case)
            await director.play()
            run = _run_of(gates, director, monotonic() - began)
        failures = script.failures  # whatever else differs only follows from one of these
        if not failures:
            may_leave_some = self._live and director.was_stopped
            failures = [*unmet(case, cast, run), *(() if may_leave_some else script.left_over())]
        return replace(run, passed=not failures, failures=failures)

    @asynccontextmanager
    async def _runtime(
        self, graph: CompiledGraph, gates: Gates, script: Script
    ) -> AsyncIterator[Runtime]:
        async def direct(context: TurnContext) -> StepResult:
            await gates.hold(context)
            return await take_scripted_step(script, gates.part_of(context.state), context)

        store, ownership = await open_store(":memory:"), Ownership.of(drives=True, recovers=False)
        runtime = Runtime(store, [graph], self._config, self._config_folder, ownership)
        services = {it.name: getattr(runtime.services, it.name) for it in fields(runtime.services)}
        runtime.services = DirectedServices(**services, direct=direct)
        runtime.journal.listeners.append(gates.on_commit)
        try:
            await runtime.start()
            yield runtime
        finally:
            await runtime.drain(0)
            await runtime.close()

    async def _start(self, runtime: Runtime, graph: CompiledGraph, case: Case) -> None:
        spec = case.spec
        for collection, documents in spec.documents.items():
            for name, text in documents.items():
                upload = Upload(name, text, "text/markdown", "")
                await runtime.knowledge.library.put(DEFAULT_TENANT, collection, upload)
        start = partial(
            commands.start,
            task=spec.task,
            opening=spec.opening,
            variables=checked_values(graph.plan.variables, spec.variables),
            labels=spec.labels,
            seed=secrets.randbits(31) if self._live else 0,
        )
        await runtime.catalog.stored.save(DEFAULT_TENANT, graph)
        address, bindings = Address(DEFAULT_TENANT, ROOT_ID), runtime.bindings.record_for(graph)
        await runtime.journal.create(address, graph.plan, bindings, start, ClientCall())


def _for_tests(config: Config, *, live: bool) -> Config:
    """A trial must not reach those who follow the real conversations."""
    unused = {"webhooks": (), "telemetry": TelemetryConfig()}
    return config.model_copy(update=unused if live else unused | {"embeddings": None})


def _directed(plan: Plan, *, picks: bool) -> Plan:
    """With nothing left to the clock, and in a case with `picks`, nothing to chance.

    A seat times out when the case says so. `random` waits to be told, as `manual` does.
    """

    def routed(routing: Routing) -> Routing:
        illegal, missing = (
            tuple("manual" if picks and it == "random" else it for it in steps)
            for steps in (routing.on_illegal, routing.on_missing)
        )
        return replace(routing, on_illegal=illegal, on_missing=missing)

    speakers = {
        name: replace(
            it,
            routing=routed(it.routing),
            timeout=_NEVER if it.kind == "human" and it.timeout else it.timeout,
        )
        for name, it in plan.speakers.items()
    }
    return replace(
        plan,
        speakers=speakers,
        limits=replace(plan.limits, max_duration=None),
        children={name: _directed(it, picks=picks) for name, it in plan.children.items()},
    )


def _check_models(runtime: Runtime, script: Script, cast: Cast) -> None:
    unscripted = (cast.speaker(it) for it in cast.parts if not script.speaks_for(it))
    models = [model for speaker in unscripted for model in speaker.models]
    if script.has_persona:
        models += models_for_personas(cast.plans[()])
    for model in dict.fromkeys(models):
        runtime.services.providers.check(model)


def _run_of(gates: Gates, director: Director, seconds: float) -> Run:
    root, floor = gates.root, turns_of(gates.logs, ROOT_ID)
    records = map(turn_record, every_turn(floor))
    turns = [it for it in records if not it.is_blank]
    waits = (it.state.waiting for it in gates.voices())
    return Run(
        path=[it.part.name for it in floor if it.is_taken],
        next=floor[-1].next if floor[-1].is_taken or root.end_reason else root.speaker,
        waiting=list(dict.fromkeys(it.speaker for it in waits if it)),
        end=root.end_reason,
        paused=(root.paused.detail or root.paused.reason) if root.paused else None,
        refused=[*director.refused_posts, *(it.refused for it in turns if it.refused is not None)],
        variables=root.variables,
        turns=turns,
        usage=Spend.of(*(it.usage for it in turns)),
        persona_usage=Spend.of(director.personas.meter.usage),
        seconds=round(seconds, 3),
    )
