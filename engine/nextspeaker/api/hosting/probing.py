"""Trying a back end, to find out what it can do."""

from collections.abc import AsyncIterator, Collection
from typing import Any
from urllib.parse import urlsplit

from nextspeaker.api import probe_desk
from nextspeaker.authoring.config.file import ConfigFile
from nextspeaker.authoring.config.schema import engine_config
from nextspeaker.errors import UnavailableError
from nextspeaker.plan.plan import DEFAULT_PROVIDER
from nextspeaker.providers.directory import Providers
from nextspeaker.providers.probe import checks
from nextspeaker.providers.probe.findings import Finding, Verdict
from nextspeaker.providers.probe.subject import Call, NoAnswerError, Subject

__all__ = ["CHECKS", "Finding", "Probe", "Verdict"]

# The system role comes before the hints, which are tried with the keys that it calls for.
CHECKS = ("streaming", "usage", "system_role", "tools", "schemas", "images", "hints")
_WITH_OWN_CALLS = {
    "system_role": checks.system_role,
    "tools": checks.tools,
    "schemas": checks.schemas,
    "images": checks.images,
}
_MOST_SILENCES = 2  # in a row, after which the server is taken to be down


class Probe:
    def __init__(self, config: ConfigFile, provider: str, model: str, timeout: float) -> None:
        """Raises RefusedError if no call could reach the model."""
        self.provider = provider or DEFAULT_PROVIDER
        self._config = config
        self._endpoint = Providers(engine_config(config).providers).endpoint(self.provider, model)
        self.model = model or self._endpoint.default_model
        self._subject = Subject(self.provider, self.model, self._endpoint, timeout)
        self.model_keys: dict[str, Any] = {"provider": self.provider, "name": self.model}
        self.is_complete = True  # the server has answered every call

    async def aclose(self) -> None:
        await self._subject.close()

    @property
    def base_url(self) -> str:
        """Without a user, a password or a query, any of which may be a secret."""
        url = urlsplit(self._endpoint.base_url)
        return url._replace(netloc=url.netloc.rpartition("@")[2], query="", fragment="").geturl()

    @property
    def is_url_shortened(self) -> bool:
        url = urlsplit(self._endpoint.base_url)
        return bool(url.query or "@" in url.netloc)

    @property
    def config_keys(self) -> dict[str, Any]:
        """A config that reaches this model. It keeps the provider's other settings."""
        keys = {"base_url": self.base_url, "api_key_env": self._subject.key_variable}
        own = self._endpoint.config.model_dump(exclude_defaults=True)
        keys |= {"model": self.model} | {k: v for k, v in own.items() if k not in (*keys, "model")}
        return {"providers": {self.provider: {k: v for k, v in keys.items() if v is not None}}}

    async def findings(
        self, wanted: Collection[str], customers: int
    ) -> AsyncIterator[tuple[str, Finding]]:
        """One for each of CHECKS. Raises UnavailableError if even a plain call fails."""
        try:
            plain = await checks.plain_call(self._subject)
        except NoAnswerError as error:
            message = f"cannot probe {self.model} at {self.base_url}: {error}"
            raise UnavailableError(message, "PROBE_FAILED") from None
        if checks.starts_in_reasoning(plain):
            self.model_keys["starts_in_reasoning"] = True
        silences = 0
        for name in CHECKS:
            if name not in wanted:
                finding = Finding(Verdict.UNTESTED)
            elif silences >= _MOST_SILENCES:
                finding = Finding(Verdict.UNTESTED, "the server had stopped answering")
            else:
                try:
                    finding, silences = await self._check(name, plain, customers), 0
                except NoAnswerError as error:
                    finding = Finding(Verdict.UNKNOWN, str(error), counts=error.counts)
                    silences, self.is_complete = silences + 1, False
            self.model_keys |= finding.model_keys
            yield name, finding

    async def _check(self, name: str, plain: Call, customers: int) -> Finding:
        if name == "streaming":
            return checks.streaming(plain)
        if name == "usage":
            return checks.usage(self._subject, plain)
        if name == "hints":
            return await probe_desk.hints(self._subject, self._config, self.model_keys, customers)
        return await _WITH_OWN_CALLS[name](self._subject)
