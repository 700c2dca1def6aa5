"""What a call cost."""

from msgspec.structs import replace

from nextspeaker.base import tokens
from nextspeaker.base.text import well_formed
from nextspeaker.conversation.events import Usage
from nextspeaker.plan.plan import Model
from nextspeaker.providers.calls import ModelRequest
from nextspeaker.providers.stream import StreamReader

_PRICED_PER = 1_000_000


def usage_of(reader: StreamReader, request: ModelRequest) -> Usage:
    """The server's figures, or ours if it wrote something and gave none."""
    if reader.usage:
        return reader.usage
    if not (written := reader.text + "".join(it.name + it.arguments for it in reader.tools.calls)):
        return Usage(model_calls=1)
    return Usage(
        input_tokens=request.count_tokens(),
        output_tokens=tokens.count(well_formed(written)),
        model_calls=1,
        estimated=True,
    )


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
