"""Prometheus metrics. Labels are few and bounded, since tenants choose their graphs' names."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import (
    Ended,
    HandoffRejected,
    Joined,
    Message,
    Passed,
    Paused,
    takes_turn,
)
from nextspeaker.conversation.fold import usage_added

_SECONDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"nextspeaker_{name}", about, ["tenant", *labels], registry=registry)

        self._turns = counter("turns", "Turns taken")
        self._refusals = counter("refusals", "Hints that were refused", "reason")
        self._tokens = counter("tokens", "Tokens of model calls", "direction")
        self._pauses = counter("pauses", "Conversations paused", "reason")
        self._endings = counter("endings", "Conversations ended", "reason")
        self.first_token = Histogram(
            "nextspeaker_first_token_seconds",
            "From asking a model to its first text, retries included",
            buckets=_SECONDS,
            registry=registry,
        )
        self._conversations = Gauge(
            "nextspeaker_conversations", "In the whole store", ["status"], registry=registry
        )
        self._queue = Gauge(
            "nextspeaker_queue_depth", "Work that no engine has taken yet", registry=registry
        )
        self.webhook_lag = Gauge(
            "nextspeaker_webhook_lag_seconds",
            "The age of the oldest change that a receiver has not had",
            ["tenant", "receiver"],
            registry=registry,
        )

    def count(self, decision: Decision) -> None:
        tenant, events = decision.state.tenant, decision.events
        copied = started.forked_after_seq if (started := events[0].started) else 0
        so_far = decision.before.usage
        for event in events[copied:]:
            match body := event.body:
                case Message() | Passed() | Joined() if takes_turn(body):
                    self._turns.labels(tenant).inc()
                case HandoffRejected():
                    self._refusals.labels(tenant, body.reason).inc()
                case Paused():
                    self._pauses.labels(tenant, body.reason).inc()
                case Ended():
                    self._endings.labels(tenant, body.reason).inc()
            usage = usage_added(body, so_far)
            so_far += usage
            if usage.total_tokens and not event.child_ended:  # the child has counted those
                self._tokens.labels(tenant, "input").inc(usage.input_tokens)
                self._tokens.labels(tenant, "output").inc(usage.output_tokens)

    def set_gauges(self, *, running: int, waiting: int, paused: int, queued: int) -> None:
        for status, count in {"running": running, "waiting": waiting, "paused": paused}.items():
            self._conversations.labels(status).set(count)
        self._queue.set(queued)
