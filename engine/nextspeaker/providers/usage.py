"""What a call cost."""

from nextspeaker.base import tokens
from nextspeaker.base.text import well_formed
from nextspeaker.conversation.values import Usage
from nextspeaker.providers.calls import ModelRequest
from nextspeaker.providers.meter import priced
from nextspeaker.providers.stream import StreamReader


def usage_of(reader: StreamReader, request: ModelRequest, *, is_dropped: bool = False) -> Usage:
    """The server's figures, or else ours. A call that fails with nothing written costs nothing."""
    if reader.usage and not (is_dropped and not reader.usage.output_tokens):
        return priced(reader.usage, request.model)
    written = reader.written
    return estimate(request, written) if written or is_dropped else Usage(model_calls=1)


def estimate(request: ModelRequest, written: str = "") -> Usage:
    usage = Usage(
        input_tokens=request.count_tokens(),
        output_tokens=tokens.count(well_formed(written)),
        model_calls=1,
        estimated=True,
    )
    return priced(usage, request.model)
