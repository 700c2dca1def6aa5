"""Which edges are open, given where a conversation stands."""

from nextspeaker.authoring.graph import Graph
from nextspeaker.conversation.state import State, one_more
from nextspeaker.plan.guards import Facts
from nextspeaker.plan.names import END


def facts_of(graph: Graph, state: State) -> Facts:
    """Guards judge a finished turn. Before one, they are asked what could be open after it."""
    roster = graph.roster.position
    if turn := state.open_turn:
        return Facts(state.variables, state.turns, state.visits, state.taken, turn.text, roster)
    speaker, undecided = graph.spec.speakers[state.speaker], {"text"}
    if speaker.sets and speaker.kind != "llm":  # a model is told again after each tool
        sets = {name.casefold() for name in speaker.sets}
        undecided |= {"vars", *(f"vars.{it}" for it in state.variables if it.casefold() in sets)}
    visits = one_more(state.visits, state.speaker)
    return Facts(
        state.variables, state.turns + 1, visits, state.taken, "", roster, frozenset(undecided)
    )


def allowed(graph: Graph, state: State) -> tuple[str, ...]:
    """Who may come next, END included. Once a gate has spoken, its word can no longer be had."""
    targets = graph.machine.open_targets(state.speaker, facts_of(graph, state))
    if state.open_turn and (guarded := graph.consents.get(state.speaker)):
        return tuple(name for name in targets if name not in guarded)
    return targets


def candidates(graph: Graph, state: State) -> list[str]:
    """Whom a repair step may pick."""
    return [name for name in allowed(graph, state) if name != END]
