"""What the model calls of one step have used, and which of them were answered."""

from collections.abc import Callable

from msgspec.structs import replace

from nextspeaker.conversation.values import NO_USAGE, Usage
from nextspeaker.plan.plan import Model
from nextspeaker.providers.sent import Sent

_PRICED_PER = 1_000_000


class Meter:
    """Counts every try. Whichever event ends the step records the sum, and only one does."""

    def __init__(self, lost_calls: int = 0) -> None:
        """`lost_calls` is how often an engine died in this step, leaving no record of its call."""
        self.lost_calls = lost_calls
        self.under_way: Callable[[], Usage] | None = None  # estimates the call that is being made
        self.answered: list[Sent] = []
        self._spent = NO_USAGE

    def add(self, usage: Usage) -> None:
        self._spent += usage

    @property
    def usage(self) -> Usage:
        return self._spent + self.under_way() if self.under_way else self._spent


def priced(usage: Usage, model: Model) -> Usage:
    if (prices := model.prices) is None:
        return usage
    cached = min(usage.cached_tokens, usage.input_tokens)
    cost = (
        (usage.input_tokens - cached) * prices.input
        + cached * prices.cached
        + usage.output_tokens * prices.output
    )
    return replace(usage, cost=cost / _PRICED_PER)
