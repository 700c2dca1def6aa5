"""The model that is probed. It is called as the engine calls it, and what happens is noted."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec.structs import replace

from nextspeaker.base.input_limits import DEFAULT_LIMITS
from nextspeaker.base.text import excerpt
from nextspeaker.memory.parts import PromptMessage
from nextspeaker.plan.plan import DEFAULT_PROVIDER, Model
from nextspeaker.providers.calls import Completion, ModelCallError, ModelRequest
from nextspeaker.providers.dialect import Lesson
from nextspeaker.providers.directory import Endpoint
from nextspeaker.providers.meter import Meter
from nextspeaker.providers.outcomes import Outcome
from nextspeaker.providers.provider import Provider
from nextspeaker.replies.reader import without_reasoning

_SHORT_REPLY_TOKENS, _REASONING_TOKENS = 200, 4096
_SHORTEST_SECRET = 4
_LONGEST_CAUSE = 240
_BAD_KEY = "HTTP 401"


class NoAnswerError(Exception):
    """The server did not answer a call, for a cause that is not in the request."""

    def __init__(self, cause: str, counts: dict[str, int] | None = None) -> None:
        super().__init__(cause)
        self.counts = counts or {}  # of what it had answered until then


@dataclass
class Call:
    """One request, with the further tries that the engine makes. It is also its own listener."""

    completion: Completion | None = None
    error: ModelCallError | None = None  # that it ended with
    # The server's refusals that the engine went round, by the field of `Dialect` that it changed.
    refusals: dict[str, ModelCallError] = field(default_factory=dict)
    pieces: int = 0
    start_time: float = field(default_factory=monotonic)

    @property
    def text(self) -> str:
        return without_reasoning(self.completion.text) if self.completion else ""

    def write(self, piece: str) -> None:
        self.pieces += 1

    def restart(self) -> None:
        self.pieces = 0


class Subject:
    def __init__(self, provider: str, model: str, endpoint: Endpoint, timeout: float) -> None:
        self.name = model
        self.timeout = timeout
        self.reply_tokens = _SHORT_REPLY_TOKENS
        self._model = Model(provider=provider, name=model, system_role=False)
        self._endpoint = endpoint
        # One retry, since only a second HTTP 500 is taken for a refusal.
        self.config = endpoint.config.model_copy(update={"retries": 1})
        self._call = Call()  # the latest: they are made one at a time
        self._provider = Provider(
            self.config,
            endpoint.base_url,
            endpoint.api_key,
            is_default=provider == DEFAULT_PROVIDER,
            on_refusal=self._note_refusal,
        )

    async def close(self) -> None:
        await self._provider.close()

    async def ask(
        self, messages: Sequence[PromptMessage], *, system_role: bool = False, **keys: Any
    ) -> Call:
        """`keys` are a ModelRequest's. The system role is off, so a call tests only one thing."""
        model = replace(self._model, system_role=system_role, max_output_tokens=self.reply_tokens)
        request = ModelRequest(model, messages, DEFAULT_LIMITS.message_bytes, lambda: 0, **keys)
        self._call = call = Call()
        try:
            async with asyncio.timeout(self.timeout):
                call.completion = await self._provider.complete(self.name, request, call, Meter())
        except TimeoutError:
            raise self.too_slow() from None
        except ModelCallError as error:
            call.error = error
            if error.outcome is Outcome.CUT and self.make_room_to_reason():
                return await self.ask(messages, system_role=system_role, **keys)
        return call

    def _note_refusal(self, refusal: ModelCallError, lesson: Lesson) -> None:
        self._call.refusals |= dict.fromkeys(lesson.changes, refusal)

    def make_room_to_reason(self) -> bool:
        """For a model that spent all its tokens before its first word. False if it had room."""
        had_room, self.reply_tokens = self.reply_tokens == _REASONING_TOKENS, _REASONING_TOKENS
        return not had_room

    def too_slow(self) -> NoAnswerError:
        return NoAnswerError(f"no whole reply in {self.timeout:g} s; raise --timeout if it is slow")

    def cause_of(self, error: ModelCallError | str) -> str:
        """`error` may also be the detail of a pause."""
        cause = re.sub(r"\Athe model at \S+ failed[^:]*: ", "", str(error))
        if not cause.startswith(_BAD_KEY):
            return self.fit_to_show(cause)
        # The server's words are left out, since they often quote a part of the key.
        if not self._endpoint.api_key:
            is_default = self._model.provider == DEFAULT_PROVIDER
            setting = "OPENAI_API_KEY" if is_default else "the provider's api_key_env"
            return f"HTTP 401: it wants a key; set {setting}"
        return f"HTTP 401: it refused the key in {self.key_variable}"

    @property
    def key_variable(self) -> str | None:
        endpoint = self._endpoint
        return (endpoint.key_variable or "OPENAI_API_KEY") if endpoint.api_key else None

    def fit_to_show(self, words: str, length: int = _LONGEST_CAUSE) -> str:
        """One line of what a server said, with no secret that it was sent."""
        url = urlsplit(self._endpoint.base_url)
        in_query = (value for _, value in parse_qsl(url.query))
        for secret in (self._endpoint.api_key, unquote(url.password or ""), *in_query):
            if len(secret) >= _SHORTEST_SECRET:
                words = words.replace(secret, "[key]")
        return excerpt(words, length)
