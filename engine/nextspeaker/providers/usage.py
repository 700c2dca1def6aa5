"""What a call cost."""

from msgspec.structs import replace

from nextspeaker.conversation.events import Usage
from nextspeaker.graph.spec import ModelSpec

_PRICED_PER = 1_000_000


def priced(usage: Usage, model: ModelSpec) -> Usage:
    if (prices := model.prices) is None:
        return usage
    cached = min(usage.cached_tokens, usage.input_tokens)
    cost = (
        (usage.input_tokens - cached) * prices.input
        + cached * (prices.input if prices.cached is None else prices.cached)
        + usage.output_tokens * prices.output
    )
    return replace(usage, cost=cost / _PRICED_PER)
