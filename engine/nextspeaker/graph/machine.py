"""The `transitions` machine: the one authority on which handoffs are legal."""

from dataclasses import dataclass

from transitions import Machine, MachineError
from transitions.core import State

from nextspeaker.graph.edges import EdgeMap
from nextspeaker.graph.names import END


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
        for source, targets in edges.items():
            for target in targets:
                state = self._states[target]
                self._machine.add_transition(state, self._states[source], state)

    def allows(self, source: str, target: str) -> bool:
        event = self._machine.events.get(self._states.get(target, ""))
        try:
            return event is not None and event.trigger(_Cursor(self._states[source]))
        except MachineError:
            return False

    def open_targets(self, source: str) -> tuple[str, ...]:
        """In roster order, with END last."""
        return tuple(self._edges[source])
