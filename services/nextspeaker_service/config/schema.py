"""The server's keys of the config: where it listens, who may call, and each tenant's caps."""

import ipaddress
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, model_validator

from nextspeaker.api.hosting import (
    ConfigFile,
    Count,
    Duration,
    OneOrMany,
    Report,
    Section,
    check_variable_name,
    is_web_address,
    layered,
)


class JwtConfig(Section):
    secret_env: str = ""
    public_key_file: str = ""
    jwks_url: str = ""
    jwks_refresh: Duration = 300
    jwks_grace: Duration = 300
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


class ServeConfig(Section):
    """For `serve`, whose flags win."""

    listen: str = ""
    store: str = ""
    graphs: OneOrMany[str] = ()
    tls: TlsConfig | None = None
    http: str = ""
    hosts: OneOrMany[str] = ()
    origins: OneOrMany[str] = ()
    max_reply_bytes: Count = 64 * 2**20


class TenantCaps(Section):
    """None is no cap. A tenant's other keys are the engine's."""

    model_config = ConfigDict(extra="ignore")

    max_running: Count | None = None
    max_watchers: Count | None = None
    max_upload_bytes: Count | None = None
    requests_per_second: Annotated[float, Field(gt=0)] | None = None


class ServerConfig(Section):
    """The other keys are the engine's, which also refuses those that nobody knows."""

    model_config = ConfigDict(extra="ignore")

    server: ServeConfig = ServeConfig.model_construct()
    auth: AuthConfig = AuthConfig.model_construct()
    tenants: dict[str, TenantCaps] = {}

    def caps(self, tenant: str) -> TenantCaps:
        """Its own entry over that of "*". A server with strangers on it has caps by default."""
        base = _DEFAULT_CAPS if self.auth.is_on else _NO_CAPS
        return layered(base, self.tenants.get("*"), self.tenants.get(tenant))


_NO_CAPS = TenantCaps.model_construct()
_DEFAULT_CAPS = TenantCaps.model_construct(
    max_running=1000, max_watchers=10_000, max_upload_bytes=256 * 2**20, requests_per_second=500
)


def server_config(file: ConfigFile) -> ServerConfig:
    return file.validated(ServerConfig, _check)


def _check(config: ServerConfig, report: Report) -> None:
    if jwt := config.auth.jwt:
        check_variable_name(jwt.secret_env, ("auth", "jwt", "secret_env"), report)
        if sum(map(bool, (jwt.secret_env, jwt.public_key_file, jwt.jwks_url))) != 1:
            advice = "give just one of `secret_env`, `public_key_file` and `jwks_url`"
            report.error(("auth", "jwt"), "bad_value", "auth.jwt needs one key", advice)
        if jwt.jwks_url and not _is_safe_from_tampering(jwt.jwks_url):
            message = "auth.jwt.jwks_url is not an https:// URL"
            advice = "http:// is only for localhost, since whoever can change the keys can sign in"
            report.error(("auth", "jwt", "jwks_url"), "bad_value", message, advice)


def _is_safe_from_tampering(url: str) -> bool:
    if not is_web_address(url):
        return False
    scheme, host = urlsplit(url).scheme, urlsplit(url).hostname or ""
    try:
        return scheme == "https" or host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
