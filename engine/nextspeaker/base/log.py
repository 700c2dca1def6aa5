"""The engine's log. It carries ids and names, never a key or a message's text."""

import logging

import structlog

_UNCONFIGURED = structlog.wrap_logger(
    logging.getLogger("nextspeaker"),
    processors=[structlog.stdlib.filter_by_level, structlog.processors.LogfmtRenderer()],
    wrapper_class=structlog.stdlib.BoundLogger,
).bind()


def logger() -> structlog.stdlib.BoundLogger:
    """The host's structlog if it set one up, or else `logging`: structlog's default is stdout."""
    return structlog.stdlib.get_logger() if structlog.is_configured() else _UNCONFIGURED
