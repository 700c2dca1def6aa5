"""Finding the provider for a model, from the config and the environment."""

import asyncio
import importlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from nextspeaker.authoring.config.schema import ProviderConfig
from nextspeaker.base.suggestions import suggest
from nextspeaker.base.text import quoted
from nextspeaker.base.urls import is_web_address
from nextspeaker.errors import RefusedError
from nextspeaker.plan.plan import DEFAULT_PROVIDER, Model, Plan
from nextspeaker.providers.calls import Completion, Listener, ModelRequest
from nextspeaker.providers.meter import Meter

if TYPE_CHECKING:
    from nextspeaker.providers.provider import Provider

_OPENAI_URL = "https://api.openai.com/v1"


class Endpoint(NamedTuple):
    config: ProviderConfig
    base_url: str
    api_key: str
    key_variable: str | None
    default_model: str


class Providers:
    """The environment is read once, when this is made."""

    def __init__(self, configs: Mapping[str, ProviderConfig]) -> None:
        self._endpoints = {
            name: _endpoint(name, config)
            for name, config in {DEFAULT_PROVIDER: ProviderConfig(), **configs}.items()
        }
        self._open: dict[str, Provider] = {}

    def check_plan(self, plan: Plan) -> None:
        speakers = (speaker for one in plan.family for speaker in one.speakers.values())
        for model in dict.fromkeys(model for speaker in speakers for model in speaker.models):
            self.check(model)

    def check(self, model: Model) -> None:
        """Refuse a model that no call could reach, before a conversation depends on it."""
        self.endpoint(model.provider, model.name)

    def endpoint(self, name: str, model_name: str) -> Endpoint:
        """Where calls to a provider's model go. Raises RefusedError if none could reach it."""
        if (endpoint := self._endpoints.get(name)) is None:
            message = f"unknown provider {quoted(name)}; {suggest(name, self._endpoints)}"
            raise RefusedError(message, "UNKNOWN_PROVIDER", provider=name)
        if not is_web_address(endpoint.base_url):
            from_config = endpoint.config.base_url or name != DEFAULT_PROVIDER
            where = f"providers.{name}.base_url" if from_config else "OPENAI_BASE_URL"
            message = f"{where} is not a URL such as http://127.0.0.1:11434/v1"
            raise RefusedError(message, "BAD_BASE_URL", provider=name)
        if endpoint.key_variable and not endpoint.api_key:
            advice = "" if endpoint.config.base_url else ", or OPENAI_BASE_URL for a local server"
            message = f"there is no API key: set {endpoint.key_variable}{advice}"
            raise RefusedError(message, "MISSING_API_KEY", provider=name)
        if not (endpoint.api_key.isascii() and endpoint.api_key.isprintable()):
            message = f"the API key of provider {quoted(name)} holds a character that no key has"
            raise RefusedError(message, "BAD_API_KEY", provider=name)
        if not (model_name or endpoint.default_model):
            message = "no model is named: set NEXTSPEAKER_MODEL, or `model` in the graph"
            raise RefusedError(message, "MISSING_MODEL", provider=name)
        return endpoint

    def model_name(self, model: Model) -> str:
        """The name that its server knows it by."""
        if model.provider not in self._open or not (
            model.name or self._endpoints[model.provider].default_model
        ):
            self.check(model)
        return model.name or self._endpoints[model.provider].default_model

    def origin(self, model: Model) -> str:
        """Which back end a call goes to. What one made is never sent to another."""
        return f"{model.provider}/{self.model_name(model)}"

    async def complete(self, request: ModelRequest, listener: Listener, meter: Meter) -> Completion:
        name, model = request.model.provider, self.model_name(request.model)
        provider = self._open.get(name) or await self._connect(name)
        return await provider.complete(model, request, listener, meter)

    async def close(self) -> None:
        while self._open:
            await self._open.popitem()[1].close()

    async def _connect(self, name: str) -> "Provider":
        # Importing openai takes about a second: only when needed, and not on the event loop.
        module = await asyncio.to_thread(importlib.import_module, "nextspeaker.providers.provider")
        if name not in self._open:
            config, base_url, api_key, *_ = self._endpoints[name]
            self._open[name] = module.Provider(
                config, base_url, api_key, is_default=name == DEFAULT_PROVIDER
            )
        return self._open[name]


def _endpoint(name: str, config: ProviderConfig) -> Endpoint:
    def setting(variable: str | None) -> str:
        return os.environ.get(variable or "", "").strip()

    model = config.model or setting("NEXTSPEAKER_MODEL")
    if name != DEFAULT_PROVIDER:
        # OPENAI_API_KEY is never sent to a server that it was not meant for.
        key = setting(config.api_key_env)
        return Endpoint(config, config.base_url or "", key, config.api_key_env, model)
    base_url = config.base_url or setting("OPENAI_BASE_URL") or _OPENAI_URL
    variable = config.api_key_env or "OPENAI_API_KEY"
    needs_key = config.api_key_env or base_url.rstrip("/") == _OPENAI_URL
    return Endpoint(config, base_url, setting(variable), variable if needs_key else None, model)
