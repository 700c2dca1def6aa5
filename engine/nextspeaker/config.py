"""The operator's settings: providers, what is offered to graphs by name, and input limits."""

import copy
import os
from collections.abc import Mapping
from typing import Any

from pydantic import NonNegativeInt

from nextspeaker.documents.fields import Count, Duration, Section
from nextspeaker.documents.report import Report
from nextspeaker.documents.validation import validate
from nextspeaker.documents.yaml_reader import read_yaml
from nextspeaker.errors import InvalidInputError
from nextspeaker.graph.checks import check_tools
from nextspeaker.graph.files import read_file
from nextspeaker.graph.spec import Tools
from nextspeaker.input_limits import DEFAULT_LIMITS, InputLimits

DEFAULT_PROVIDER = "default"

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | None


class ProviderConfig(Section):
    base_url: str | None = None
    api_key_env: str | None = None
    model: str | None = None
    connect_timeout: Duration = 10
    read_timeout: Duration = 120
    call_timeout: Duration = 900
    retries: NonNegativeInt = 3
    retry_delay: Duration = 0.5
    max_concurrent: Count | None = None


class ReplicaConfig(Section):
    """For PostgreSQL."""

    max_running: Count = 1000
    stall_timeout: Duration = 8
    connections: Count = 10


class Config(Section):
    providers: dict[str, ProviderConfig] = {}
    functions: dict[str, str] = {}
    tools: Tools = {}
    input_limits: InputLimits = DEFAULT_LIMITS
    retention: Duration | None = None
    replica: ReplicaConfig = ReplicaConfig.model_construct()


def load_config(source: ConfigSource) -> tuple[Config, str]:
    """The config, and the folder where the functions that it names are looked for."""
    document: dict[str, Any] | None = None
    folder = ""
    if source is None or isinstance(source, Mapping):
        report = Report("config")
        document = report.document = copy.deepcopy(dict(source or {}))
    else:
        report, limits = Report(os.fspath(source)), DEFAULT_LIMITS
        if file := read_file(report.file, limits.graph_bytes, report):
            folder = file.folder
            document = read_yaml(
                file.text, report, max_bytes=limits.graph_bytes, max_depth=limits.graph_depth
            )
    config = None if document is None else validate(Config, document, report)
    if config:
        check_tools(config.tools, report)
    if config is None or report.failed:
        raise InvalidInputError("\n".join(map(str, report.problems)), "INVALID_CONFIG")
    return config, folder
