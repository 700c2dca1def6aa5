"""Logs on stderr: readable on a terminal, and JSON anywhere else."""

import json
import logging
import os
import sys

import structlog

from nextspeaker.api.hosting import printable

_encode = json.JSONEncoder(default=repr).encode  # structlog's own makes an encoder for each line


def configure_logs(level: str) -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its C core writes to stderr in its own format
    renderer: structlog.typing.Processor = _as_json
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(colors="NO_COLOR" not in os.environ)
    processors: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # Plain tracebacks: the pretty ones print local variables, and those hold keys and text.
        structlog.processors.format_exc_info,
        *([_without_escape_codes] if sys.stderr.isatty() else []),
    ]
    structlog.configure(
        processors=[*processors, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    libraries = logging.StreamHandler(sys.stderr)
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=processors)
    )
    logging.basicConfig(level=logging.ERROR, handlers=[libraries])


def _as_json(_logger: object, _method: str, fields: structlog.typing.EventDict) -> str:
    return _encode(fields)


def _without_escape_codes(
    _logger: object, _method: str, fields: structlog.typing.EventDict
) -> structlog.typing.EventDict:
    return {key: printable(it) if isinstance(it, str) else it for key, it in fields.items()}
