"""The steps that pick a speaker when no legal hint did. Each picks a candidate, or passes."""

import hashlib
from collections import deque
from collections.abc import Callable, Sequence

from nextspeaker.authoring.graph import Graph
from nextspeaker.conversation.events import RejectReason
from nextspeaker.conversation.open_edges import facts_of
from nextspeaker.conversation.state import State
from nextspeaker.plan.names import END

Picker = Callable[[Graph, State, Sequence[str]], str | None]


def toward(graph: Graph, state: State, candidates: Sequence[str]) -> str | None:
    rejection = state.open_turn and state.open_turn.rejection
    if not rejection or rejection.reason is RejectReason.UNKNOWN_SPEAKER:
        return None
    # Breadth first from the candidates in roster order, so ties go to the earlier one.
    first_hop = {name: name for name in candidates if name != state.speaker}
    frontier, facts = deque(first_hop), facts_of(graph, state)
    while frontier and rejection.wanted not in first_hop:
        source = frontier.popleft()
        for target in graph.machine.open_targets(source, facts):
            if target not in first_hop and target != state.speaker:
                first_hop[target] = first_hop[source]
                if target != END:
                    frontier.append(target)
    return first_hop.get(rejection.wanted)


def back(graph: Graph, state: State, candidates: Sequence[str]) -> str | None:
    return state.asked_by if state.asked_by in candidates else None


def round_robin(graph: Graph, state: State, candidates: Sequence[str]) -> str | None:
    position = graph.roster.position
    later = (name for name in candidates if position[name] > position[state.speaker])
    return next(later, candidates[0])


def random(graph: Graph, state: State, candidates: Sequence[str]) -> str | None:
    """A function of the seed and the turn, so a retry after a crash draws the same lot."""
    seed = graph.routing[state.speaker].seed
    lot = hashlib.sha256(f"{state.seed if seed is None else seed}:{state.turns}".encode())
    return candidates[int.from_bytes(lot.digest()) % len(candidates)]


PICKERS: dict[str, Picker] = {
    "toward": toward,
    "back": back,
    "round_robin": round_robin,
    "random": random,
}
