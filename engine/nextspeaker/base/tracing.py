"""How the engine reports spans. This one reports none; `telemetry.tracing` is the real one."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

Annotate = Callable[[Mapping[str, Any]], None]

_NO_SPAN: AbstractContextManager[Annotate] = nullcontext(lambda _: None)
_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_callers_span = ContextVar("traceparent", default="")


class Tracing:
    """It still hands a caller's span on, so that a trace is not broken between two services."""

    def span(
        self, operation: str, subject: str, attributes: Mapping[str, Any]
    ) -> AbstractContextManager[Annotate]:
        return _NO_SPAN

    @contextmanager
    def within(self, traceparent: str) -> Iterator[None]:
        """Make a caller's span, from its W3C header, the current one."""
        outer = _callers_span.get()
        _callers_span.set(traceparent if _TRACEPARENT.fullmatch(traceparent) else "")
        try:
            yield
        finally:
            _callers_span.set(outer)  # `reset` raises if a task is collected before it ends

    def traceparent(self) -> str:
        return _callers_span.get()
