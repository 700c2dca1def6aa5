"""What a call cost."""

from nextspeaker.base import tokens
from nextspeaker.base.text import well_formed
from nextspeaker.conversation.values import Usage
from nextspeaker.providers.calls import ModelRequest
from nextspeaker.providers.meter import priced
from nextspeaker.providers.stream import StreamReader

_SAMPLE = 50_000


def usage_of(reader: StreamReader, request: ModelRequest, *, is_dropped: bool = False) -> Usage:
    """The server's figures, or else ours. A call that fails with nothing written costs nothing."""
    if reader.usage and not (is_dropped and not reader.usage.output_tokens):
        return priced(reader.usage, request.model)
    written = well_formed(reader.written)
    if is_dropped and len(written) > _SAMPLE:  # whoever stops a call does not wait for a long count
        return estimate(request, tokens.count(written[:_SAMPLE]) * len(written) // _SAMPLE)
    if written or is_dropped:
        return estimate(request, tokens.count(written))
    return Usage(model_calls=1)


def estimate(request: ModelRequest, output_tokens: int = 0) -> Usage:
    usage = Usage(
        input_tokens=request.count_tokens(),
        output_tokens=output_tokens,
        model_calls=1,
        estimated=True,
    )
    return priced(usage, request.model)
