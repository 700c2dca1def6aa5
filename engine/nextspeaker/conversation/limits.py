"""Ending a conversation that has used up its turns, tokens, money or time."""

from collections.abc import Sequence

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Stored
from nextspeaker.conversation.values import NO_USAGE, EndReason, Usage


def limit_reached(decision: Decision) -> EndReason | None:
    """Every limit. This is asked after each turn."""
    plan, state = decision.plan, decision.state
    if _reached(state.turns, plan.limits.max_turns):
        return EndReason.MAX_TURNS
    if _reached(state.unattended_turns, plan.limits.max_unattended_turns):
        return EndReason.MAX_UNATTENDED_TURNS
    return budget_spent(decision)


def budget_spent(decision: Decision, unrecorded: Usage = NO_USAGE) -> EndReason | None:
    """The limits that can be reached within a turn. What a child spends counts for its parents."""
    for level in decision.with_ancestors:
        usage, limits = unrecorded + _spent(level), level.plan.limits
        if _reached(usage.total_tokens, limits.max_total_tokens):
            return EndReason.MAX_TOTAL_TOKENS
        if _reached(usage.cost, limits.max_cost):
            return EndReason.MAX_COST
    expires = decision.state.expire_time
    return EndReason.MAX_DURATION if expires and expires <= decision.now else None


def _spent(level: Decision) -> Usage:
    """A child's usage is in its parent's own only once it has ended."""
    live = (it for it in level.children.values() if not it.is_accounted_for)
    return sum(map(_spent, live), level.state.usage)


def _reached(used: float, most: float | None) -> bool:
    return most is not None and used >= most


def record_within_turn(decision: Decision, bodies: Sequence[Stored]) -> None:
    """Record a model call that did not end the turn. A turn may hold many, so budgets apply."""
    for body in bodies:
        decision.add(body)
    if spent := budget_spent(decision):
        decision.end(spent)
