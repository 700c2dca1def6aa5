"""The `transitions` machine: the one authority on which handoffs are legal."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from transitions import Machine, MachineError
from transitions.core import State

from nextspeaker.plan.edges import Edge, Edges
from nextspeaker.plan.guards import Facts, GuardError, compile_guard, reads_data
from nextspeaker.plan.names import END


@dataclass(slots=True)
class _Cursor:
    """What `transitions` calls a model: anything with a `state`.

    One is made for each question, since registering one for each conversation would cost kilobytes.
    """

    state: str


class HandoffMachine:
    """One for each plan. Each speaker is a state, and has a trigger that asks to move to it."""

    def __init__(self, edges: Edges) -> None:
        self._edges = edges
        # Numbered, since the library gives names such as "*", "=" and "state" a meaning.
        self._states = {name: f"s{index}" for index, name in enumerate([*edges, END])}
        self._machine = Machine(
            model=None,
            states=[State(state, final=name == END) for name, state in self._states.items()],
            initial=None,
            auto_transitions=False,
        )
        self._guard = cache(compile_guard)
        self._conditional: set[tuple[str, str]] = set()
        self._always_open: set[tuple[str, str]] = set()  # as the machine has answered before
        self._sources_added: set[str] = set()
        for state in self._states.values():
            self._machine.add_transition(state, [], state)  # its trigger, with no edge yet

    def _add_edges_from(self, source: str) -> None:
        """Only when they are needed, since all those of a large graph would take half a second."""
        if source not in self._sources_added:
            for target, pair in self._edges.get(source, {}).items():
                for edge in pair:
                    self._add(source, target, edge)
            self._sources_added.add(source)

    def _add(self, source: str, target: str, edge: Edge) -> None:
        conditions: list[Any] = []
        if edge.when or edge.max:
            self._conditional.add((source, target))
            conditions.append(partial(self._is_open, source, target, edge))
        state = self._states[target]
        self._machine.add_transition(state, self._states[source], state, conditions=conditions)

    def allows(self, source: str, target: str, facts: Facts) -> bool:
        if (pair := (source, target)) in self._always_open:
            return True
        if (is_open := self._ask(source, target, facts)) and pair not in self._conditional:
            self._always_open.add(pair)
        return is_open

    def _ask(self, source: str, target: str, facts: Facts) -> bool:
        self._add_edges_from(source)
        event = self._machine.events.get(self._states.get(target, ""))
        try:
            return event is not None and event.trigger(_Cursor(self._states[source]), facts)
        except MachineError:
            return False

    def open_targets(self, source: str, facts: Facts) -> tuple[str, ...]:
        """In roster order, with END last."""
        self._add_edges_from(source)
        return tuple(
            target
            for target in self._edges[source]
            if (source, target) not in self._conditional or self.allows(source, target, facts)
        )

    def is_opened_by_data(self, source: str, target: str, facts: Facts) -> bool:
        """Whether the turn gave data or replies, and a guard on this edge reads them and holds."""
        return any(
            self._reads_what_was_given(edge, facts) and self._is_open(source, target, edge, facts)
            for edge in self._edges[source].get(target, ())
        )

    def _reads_what_was_given(self, edge: Edge, facts: Facts) -> bool:
        """A guard such as `replies.all(...)` holds when nobody replied, which approves nothing."""
        if not reads_data([edge]):
            return False
        guard = self._guard(edge.when)
        return bool((guard.reads_data and facts.data) or (guard.reads_replies and facts.replies))

    def _is_open(self, source: str, target: str, edge: Edge, facts: Facts) -> bool:
        """A guard is compiled when it is first needed, so a faulty one closes only its own edge."""
        if edge.max and facts.taken.get(source, {}).get(target, 0) >= edge.max:
            return False
        try:
            return not edge.when or self._guard(edge.when).holds(facts)
        except GuardError as error:
            facts.failures[source, target] = str(error)
            return False
