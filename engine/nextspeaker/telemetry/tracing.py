"""Spans in OpenTelemetry's GenAI conventions, sent to the process's tracer provider."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

Annotate = Callable[[Mapping[str, Any]], None]

_NO_SPAN: AbstractContextManager[Annotate] = nullcontext(lambda _: None)


class NoTracing:
    def span(
        self, operation: str, subject: str, attributes: Mapping[str, Any]
    ) -> AbstractContextManager[Annotate]:
        return _NO_SPAN

    def within(self, traceparent: str) -> AbstractContextManager[object]:
        """Make a caller's span, from its W3C header, the current one."""
        return _NO_SPAN

    def traceparent(self) -> str:
        return ""


class Tracing(NoTracing):
    def __init__(self) -> None:
        from opentelemetry import context, trace
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        self._context = context
        self._trace = trace
        self._tracer = trace.get_tracer("nextspeaker")
        self._propagator = TraceContextTextMapPropagator()

    @contextmanager
    def span(
        self, operation: str, subject: str, attributes: Mapping[str, Any]
    ) -> Iterator[Annotate]:
        kinds = self._trace.SpanKind
        with self._tracer.start_as_current_span(
            f"{operation} {subject}",
            kind=kinds.CLIENT if operation == "chat" else kinds.INTERNAL,
            attributes={"gen_ai.operation.name": operation, **attributes},
            record_exception=False,  # its message may quote the conversation
            set_status_on_exception=False,
        ) as span:
            try:
                yield span.set_attributes
            except Exception as error:
                span.set_attribute("error.type", type(error).__name__)
                span.set_status(self._trace.StatusCode.ERROR)
                raise

    @contextmanager
    def within(self, traceparent: str) -> Iterator[None]:
        token = self._context.attach(self._propagator.extract({"traceparent": traceparent}))
        try:
            yield
        finally:
            self._context.detach(token)

    def traceparent(self) -> str:
        self._propagator.inject(carrier := dict[str, str]())
        return carrier.get("traceparent", "")
