"""How the engine reports spans. This one reports none; `telemetry.tracing` is the real one."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

Annotate = Callable[[Mapping[str, Any]], None]

_NO_SPAN: AbstractContextManager[Annotate] = nullcontext(lambda _: None)


class Tracing:
    def span(
        self, operation: str, subject: str, attributes: Mapping[str, Any]
    ) -> AbstractContextManager[Annotate]:
        return _NO_SPAN

    def within(self, traceparent: str) -> AbstractContextManager[object]:
        """Make a caller's span, from its W3C header, the current one."""
        return _NO_SPAN

    def traceparent(self) -> str:
        return ""
