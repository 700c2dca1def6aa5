"""Telling the server which span a call belongs to."""

import sys


def trace_headers() -> tuple[tuple[str, str], ...]:
    """The W3C headers of the current span, if there is one. Baggage is never sent."""
    if "opentelemetry.trace" not in sys.modules:  # so no span can be open
        return ()
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    TraceContextTextMapPropagator().inject(headers := dict[str, str]())
    return tuple(headers.items())
