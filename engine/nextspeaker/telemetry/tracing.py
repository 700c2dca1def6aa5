"""Spans in OpenTelemetry's GenAI conventions, sent to the process's tracer provider."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from nextspeaker.base.tracing import Annotate, Tracing

_CONVERSATION = "gen_ai.conversation.id"
_conversation = ContextVar(_CONVERSATION, default="")


class OtelTracing(Tracing):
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
        with (
            self._inheriting(attributes) as inherited,
            self._tracer.start_as_current_span(
                f"{operation} {subject}",
                kind=kinds.CLIENT if operation == "chat" else kinds.INTERNAL,
                attributes={"gen_ai.operation.name": operation, **inherited, **attributes},
                record_exception=False,  # its message may quote the conversation
                set_status_on_exception=False,
            ) as span,
        ):
            try:
                yield span.set_attributes
            except Exception as error:
                span.set_attribute("error.type", type(error).__name__)
                span.set_status(self._trace.StatusCode.ERROR)
                raise

    @contextmanager
    def _inheriting(self, attributes: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
        """A span inside a conversation's span is of that conversation, unless it names another."""
        conversation = attributes.get(_CONVERSATION) or _conversation.get()
        token = _conversation.set(conversation)
        try:
            yield {_CONVERSATION: conversation} if conversation else {}
        finally:
            _conversation.reset(token)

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
