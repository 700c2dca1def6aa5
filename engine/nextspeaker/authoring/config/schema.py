"""The engine's keys of the config: providers, what graphs are offered by name, and limits."""

from typing import Any

from pydantic import NonNegativeInt

from nextspeaker.authoring.checks import check_tools
from nextspeaker.authoring.config.file import ConfigFile, check_variable_name
from nextspeaker.authoring.config.webhooks import Webhooks, check_webhooks
from nextspeaker.authoring.documents.fields import Count, Duration, OneOrMany
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.remotes import check_offered_remotes
from nextspeaker.authoring.spec import RemoteSpec, ToolSpecs
from nextspeaker.base.input_limits import DEFAULT_LIMITS, InputLimits
from nextspeaker.base.section import Section, layered
from nextspeaker.plan.plan import DEFAULT_PROVIDER

DEFAULT_STORE = "nextspeaker.db"
_A_WEEK = 7 * 86_400

# A key that the server around an engine reads from the same file. The engine only lets it through.
_HostsKey = Any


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
    """For PostgreSQL. On either store, `stall_timeout` is also how long a webhook's lease lasts."""

    max_running: Count = 1000
    stall_timeout: Duration = 8
    connections: Count = 10


class TenantOffer(Section):
    """What a tenant is offered, by name. None is everything."""

    graphs: OneOrMany[str] | None = None
    providers: OneOrMany[str] | None = None
    functions: OneOrMany[str] | None = None
    tools: OneOrMany[str] | None = None
    remotes: OneOrMany[str] | None = None

    max_running: _HostsKey = None
    max_watchers: _HostsKey = None
    max_upload_bytes: _HostsKey = None
    requests_per_second: _HostsKey = None


class TelemetryConfig(Section):
    metrics: str = ""
    traces: bool = False


class EmbeddingsConfig(Section):
    """The model that lets searches go by meaning: `local`, or a provider's `model`."""

    local: str = ""
    provider: str = ""
    model: str = ""
    messages: bool = True  # if false, only documents are embedded


class Config(Section):
    providers: dict[str, ProviderConfig] = {}
    functions: dict[str, str] = {}
    tools: ToolSpecs = {}
    remotes: dict[str, RemoteSpec] = {}
    embeddings: EmbeddingsConfig | None = None
    input_limits: InputLimits = DEFAULT_LIMITS
    max_threads: Count = 256
    retention: Duration | None = None
    feed_retention: Duration = _A_WEEK
    webhooks: Webhooks = ()
    replica: ReplicaConfig = ReplicaConfig.model_construct()
    tenants: dict[str, TenantOffer] = {}
    telemetry: TelemetryConfig = TelemetryConfig.model_construct()

    server: _HostsKey = None
    auth: _HostsKey = None

    def tenant(self, name: str) -> TenantOffer:
        """Its own entry over that of "*"."""
        return layered(_EVERYTHING, self.tenants.get("*"), self.tenants.get(name))


_EVERYTHING = TenantOffer.model_construct()


def engine_config(file: ConfigFile) -> Config:
    return file.validated(Config, _check)


def _check(config: Config, report: Report) -> None:
    check_tools(config.tools, report)
    check_offered_remotes(config.remotes, report)
    check_webhooks(config.webhooks, report)
    for name, provider in config.providers.items():
        check_variable_name(provider.api_key_env, ("providers", name, "api_key_env"), report)
    providers = [DEFAULT_PROVIDER, *config.providers]
    if config.embeddings:
        _check_embeddings(config.embeddings, providers, report)
    offers = {
        "provider": providers,
        "function": config.functions,
        "tool": config.tools,
        "remote": config.remotes,
    }
    for tenant, settings in config.tenants.items():
        for kind, known in offers.items():
            for name in getattr(settings, f"{kind}s") or ():
                if name not in known:
                    report.unknown(("tenants", tenant, f"{kind}s"), kind, name, known)


def _check_embeddings(keys: EmbeddingsConfig, providers: list[str], report: Report) -> None:
    if (keys.provider or keys.model) if keys.local else not keys.model:
        advice = "write {local: REPOSITORY_OR_FOLDER} or {provider: NAME, model: NAME}"
        report.error(("embeddings",), "bad_value", "embeddings needs one model", advice)
    elif keys.provider and keys.provider not in providers:
        report.unknown(("embeddings", "provider"), "provider", keys.provider, providers)
