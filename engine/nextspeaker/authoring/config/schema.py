"""The operator's settings: providers, what is offered to graphs by name, and input limits."""

import copy
import json
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, model_validator

from nextspeaker.authoring.checks import check_tools
from nextspeaker.authoring.documents.fields import Count, Duration, OneOrMany
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Table
from nextspeaker.authoring.documents.validation import validate
from nextspeaker.authoring.documents.yaml_reader import read_yaml
from nextspeaker.authoring.files import read_file
from nextspeaker.authoring.spec import DEFAULT_PROVIDER, Tools
from nextspeaker.base.input_limits import DEFAULT_LIMITS, InputLimits
from nextspeaker.base.section import Section, layered
from nextspeaker.errors import InvalidInputError

_OVERRIDE_PREFIX = "NEXTSPEAKER__"
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*|[a-z_][a-z0-9_]{0,23}")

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


class TenantConfig(Section):
    """What a tenant is offered, by name, and its caps. None is everything, or no cap."""

    graphs: OneOrMany[str] | None = None
    providers: OneOrMany[str] | None = None
    functions: OneOrMany[str] | None = None
    tools: OneOrMany[str] | None = None
    max_running: Count | None = None
    max_watchers: Count | None = None
    requests_per_second: Annotated[float, Field(gt=0)] | None = None


class JwtConfig(Section):
    secret_env: str = ""
    public_key_file: str = ""
    issuer: str | None = None
    audience: str | None = None


class AuthConfig(Section):
    api_keys: bool = False
    jwt: JwtConfig | None = None

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, data: Any) -> Any:
        """Unlike elsewhere, an empty `jwt:` is not left out, which would leave the server open."""
        is_empty = isinstance(data, dict) and data.get("jwt", True) is None
        return {**data, "jwt": {}} if is_empty else data

    @property
    def is_on(self) -> bool:
        return self.api_keys or self.jwt is not None


class TlsConfig(Section):
    cert_file: str
    key_file: str


class ServerConfig(Section):
    """For `serve`, whose flags win."""

    listen: str = ""
    store: str = ""
    graphs: OneOrMany[str] = ()
    tls: TlsConfig | None = None
    http: str = ""
    hosts: OneOrMany[str] = ()
    origins: OneOrMany[str] = ()


class TelemetryConfig(Section):
    metrics: str = ""
    traces: bool = False


class Config(Section):
    providers: dict[str, ProviderConfig] = {}
    functions: dict[str, str] = {}
    tools: Tools = {}
    input_limits: InputLimits = DEFAULT_LIMITS
    retention: Duration | None = None
    replica: ReplicaConfig = ReplicaConfig.model_construct()
    server: ServerConfig = ServerConfig.model_construct()
    auth: AuthConfig = AuthConfig.model_construct()
    tenants: dict[str, TenantConfig] = {}
    telemetry: TelemetryConfig = TelemetryConfig.model_construct()

    def tenant(self, name: str) -> TenantConfig:
        """Its own entry over that of "*". A server with strangers on it has caps by default."""
        base = _EXPOSED if self.auth.is_on else _UNCAPPED
        return layered(base, self.tenants.get("*"), self.tenants.get(name))


_UNCAPPED = TenantConfig.model_construct()
_EXPOSED = TenantConfig.model_construct(
    max_running=1000, max_watchers=10_000, requests_per_second=500
)


def load_config(source: ConfigSource) -> tuple[Config, str]:
    """The config, and the folder that the files and functions which it names are found from."""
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
    if document is not None:
        _override(document)
    config = None if document is None else validate(Config, document, report)
    if config:
        _check(config, report)
    if config is None or report.failed:
        raise InvalidInputError("\n".join(map(str, report.problems)), "INVALID_CONFIG")
    return config, folder


def _override(document: dict[str, Any]) -> None:
    """NEXTSPEAKER__AUTH__API_KEYS=true sets `auth.api_keys`. A list is written as JSON."""
    for variable, text in sorted(os.environ.items()):
        if not variable.startswith(_OVERRIDE_PREFIX):
            continue
        table, path = document, variable.removeprefix(_OVERRIDE_PREFIX).split("__")
        for depth, spelling in enumerate(path, 1):
            key = next(
                (it for it in table if str(it).upper() == spelling.upper()), spelling.lower()
            )
            if depth == len(path):
                table[key] = _parsed(text)
            elif not isinstance(table.get(key), dict):
                table[key] = {}
            if isinstance(table, Table) and (depth == len(path) or key not in table.lines):
                table.lines[key] = 0
            table = table[key]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text) if text.startswith(("[", "{")) else text
    except ValueError:
        return text


def _check(config: Config, report: Report) -> None:
    check_tools(config.tools, report)
    variables = {
        ("providers", k, "api_key_env"): v.api_key_env for k, v in config.providers.items()
    }
    if jwt := config.auth.jwt:
        variables["auth", "jwt", "secret_env"] = jwt.secret_env
        if bool(jwt.secret_env) == bool(jwt.public_key_file):
            advice = "give either `secret_env` or `public_key_file`"
            report.error(("auth", "jwt"), "bad_value", "auth.jwt needs one key", advice)
    for where, name in variables.items():
        if name and not _VARIABLE.fullmatch(name):  # not quoted, since it may be the secret itself
            message = f"{'.'.join(where)} is not the name of an environment variable"
            report.error(where, "bad_value", message, "put the secret in one, and name it here")
    providers = [DEFAULT_PROVIDER, *config.providers]
    offers = {"provider": providers, "function": config.functions, "tool": config.tools}
    for tenant, settings in config.tenants.items():
        for kind, known in offers.items():
            for name in getattr(settings, f"{kind}s") or ():
                if name not in known:
                    report.unknown(("tenants", tenant, f"{kind}s"), kind, name, known)
