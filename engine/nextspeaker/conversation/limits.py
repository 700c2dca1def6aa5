"""When a conversation has had its share."""

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import NO_USAGE, EndReason, Usage


def limit_reached(decision: Decision) -> EndReason | None:
    """After a turn."""
    graph, state = decision.graph, decision.state
    if _reached(state.turns, graph.spec.limits.max_turns):
        return EndReason.MAX_TURNS
    if _reached(state.unattended_turns, graph.max_unattended_turns):
        return EndReason.MAX_UNATTENDED_TURNS
    return budget_spent(decision)


def budget_spent(decision: Decision, unrecorded: Usage = NO_USAGE) -> EndReason | None:
    """At any time. What a child spends counts against everyone above it."""
    usage = unrecorded
    for level in decision.outward:
        usage, limits = usage + level.state.usage, level.graph.spec.limits
        if _reached(usage.total_tokens, limits.max_total_tokens):
            return EndReason.MAX_TOTAL_TOKENS
        if _reached(usage.cost, limits.max_cost):
            return EndReason.MAX_COST
    expires = decision.state.expire_time
    return EndReason.MAX_DURATION if expires and expires <= decision.now else None


def _reached(used: float, most: float | None) -> bool:
    return most is not None and used >= most
