"""Recording a model's tool calls and their results."""

from collections.abc import Sequence

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import ToolCalled
from nextspeaker.conversation.limits import budget_spent


def request(decision: Decision, calls: Sequence[ToolCalled]) -> None:
    """A model that keeps calling tools never ends its turn, so budgets are checked here too."""
    for call in calls:
        decision.add(call)
    if spent := budget_spent(decision):
        decision.end(spent)
