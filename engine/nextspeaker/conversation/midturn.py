"""Recording model calls that do not end a turn."""

from collections.abc import Sequence

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Paused, Summarized, ToolCalled
from nextspeaker.conversation.limits import budget_spent


def record(decision: Decision, bodies: Sequence[ToolCalled | Summarized | Paused]) -> None:
    """A turn may hold many of them, so budgets are checked here too."""
    for body in bodies:
        decision.add(body)
    if spent := budget_spent(decision):
        decision.end(spent)
