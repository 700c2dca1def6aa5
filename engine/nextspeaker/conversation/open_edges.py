"""Which edges are open, given where a conversation stands."""

from nextspeaker.conversation.fold import one_more
from nextspeaker.conversation.state import State
from nextspeaker.plan.guards import Facts
from nextspeaker.plan.names import END
from nextspeaker.plan.plan import Plan


def facts_of(plan: Plan, state: State) -> Facts:
    """What guards may read. Before the turn is taken, what it may still change is `undecided`."""
    roster = plan.roster.position
    if turn := state.choosing:
        return Facts(
            state.variables,
            state.turns,
            state.visits,
            state.taken,
            turn.text,
            roster,
            data=turn.data,
            replies=turn.replies,
        )
    speaker, undecided = plan.speakers[state.speaker], {"text", "data", "replies"}
    if speaker.members:
        undecided |= {"vars", "visits", *(f"vars.{name}" for name in state.variables)}
    # Without `output`, a model sets variables only through tools, and then gets a new prompt.
    if speaker.sets and (speaker.kind != "llm" or speaker.output):
        undecided |= {"vars", *(f"vars.{name}" for name in speaker.sets)}
    visits = one_more(state.visits, state.speaker)
    return Facts(
        state.variables, state.turns + 1, visits, state.taken, "", roster, frozenset(undecided)
    )


def allowed(plan: Plan, state: State) -> tuple[str, ...]:
    """Who may come next, END included.

    Once a gate has spoken without naming a target that only it may choose, that target is left out.
    """
    targets = plan.machine.open_targets(state.speaker, facts_of(plan, state))
    if state.choosing and state.speaker in plan.gates:
        return tuple(name for name in targets if not needs_own_word(plan, state, name))
    return targets


def needs_own_word(plan: Plan, state: State, target: str) -> bool:
    """Whether a rule lets only the speaker pick this target, and its data has not done so."""
    if target not in plan.gates.get(state.speaker, ()):
        return False
    return not plan.machine.is_opened_by_data(state.speaker, target, facts_of(plan, state))


def candidates(plan: Plan, state: State) -> list[str]:
    """Whom a repair step may pick."""
    return [name for name in allowed(plan, state) if name != END]
