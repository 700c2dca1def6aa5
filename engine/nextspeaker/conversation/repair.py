"""The steps that pick a speaker when no legal hint did. Each picks a candidate, or passes."""

import hashlib
from collections import deque
from collections.abc import Callable, Sequence

from nextspeaker.conversation.open_edges import facts_of
from nextspeaker.conversation.state import State
from nextspeaker.conversation.values import RejectReason
from nextspeaker.plan.names import END
from nextspeaker.plan.plan import Plan

Picker = Callable[[Plan, State, Sequence[str]], str | None]


def toward(plan: Plan, state: State, candidates: Sequence[str]) -> str | None:
    rejection = state.choosing and state.choosing.rejection
    if not rejection or rejection.reason is RejectReason.UNKNOWN_SPEAKER:
        return None
    # Breadth first from the candidates in roster order, so ties go to the earlier one.
    first_hop = {name: name for name in candidates if name != state.speaker}
    frontier, facts = deque(first_hop), facts_of(plan, state)
    while frontier and rejection.wanted not in first_hop:
        source = frontier.popleft()
        for target in plan.machine.open_targets(source, facts):
            if target not in first_hop and target != state.speaker:
                first_hop[target] = first_hop[source]
                if target != END:
                    frontier.append(target)
    return first_hop.get(rejection.wanted)


def back(plan: Plan, state: State, candidates: Sequence[str]) -> str | None:
    return state.asked_by if state.asked_by in candidates else None


def round_robin(plan: Plan, state: State, candidates: Sequence[str]) -> str | None:
    position = plan.roster.position
    later = (name for name in candidates if position[name] > position[state.speaker])
    return next(later, candidates[0])


def random(plan: Plan, state: State, candidates: Sequence[str]) -> str | None:
    """A function of the seed and the turn, so a retry after a crash draws the same lot."""
    seed = plan.speakers[state.speaker].routing.seed
    lot = hashlib.sha256(f"{state.seed if seed is None else seed}:{state.turns}".encode())
    return candidates[int.from_bytes(lot.digest()) % len(candidates)]


PICKERS: dict[str, Picker] = {
    "toward": toward,
    "back": back,
    "round_robin": round_robin,
    "random": random,
}
