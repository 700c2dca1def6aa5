"""The `transitions` machine: the one authority on which handoffs are legal."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from transitions import Machine, MachineError
from transitions.core import State

from nextspeaker.authoring.edges import EdgeMap
from nextspeaker.plan.guards import Facts, Guard, GuardError, compiled
from nextspeaker.plan.names import END


@dataclass(slots=True)
class _Cursor:
    """A throwaway model. Registering one for each conversation would cost kilobytes."""

    state: str


class HandoffMachine:
    """One for each graph version. A state is a speaker; a trigger is a wish to reach one."""

    def __init__(self, edges: EdgeMap) -> None:
        self._edges = edges
        # Numbered, since the library gives names such as "*", "=" and "state" a meaning.
        self._states = {name: f"s{index}" for index, name in enumerate([*edges, END])}
        self._machine = Machine(
            model=None,
            states=[State(state, final=name == END) for name, state in self._states.items()],
            initial=None,
            auto_transitions=False,
        )
        self._conditional: set[tuple[str, str]] = set()
        for source, targets in edges.items():
            for target, ways in targets.items():
                for way in ways:
                    self._add(source, target, compiled(way.when) if way.when else None, way.max)

    def _add(self, source: str, target: str, guard: Guard | None, most: int | None) -> None:
        conditions: list[Any] = []
        if guard or most:
            self._conditional.add((source, target))
            conditions.append(partial(_is_open, source, target, guard, most))
        state = self._states[target]
        self._machine.add_transition(state, self._states[source], state, conditions=conditions)

    def allows(self, source: str, target: str, facts: Facts) -> bool:
        event = self._machine.events.get(self._states.get(target, ""))
        try:
            return event is not None and event.trigger(_Cursor(self._states[source]), facts)
        except MachineError:
            return False

    def open_targets(self, source: str, facts: Facts) -> tuple[str, ...]:
        """In roster order, with END last."""
        return tuple(
            target
            for target in self._edges[source]
            if (source, target) not in self._conditional or self.allows(source, target, facts)
        )


def _is_open(source: str, target: str, guard: Guard | None, most: int | None, facts: Facts) -> bool:
    if most and facts.taken.get(source, {}).get(target, 0) >= most:
        return False
    try:
        return guard is None or guard.holds(facts)
    except GuardError as error:
        facts.failures[source, target] = str(error)
        return False
