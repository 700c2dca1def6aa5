"""Getting an answer from a model: with a shorter prompt if it must be, or from its fallback."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from time import monotonic
from typing import NamedTuple

from nextspeaker.base.log import logger
from nextspeaker.base.tracing import Tracing
from nextspeaker.plan.plan import Model
from nextspeaker.providers.calls import (
    Completion,
    Listener,
    ModelCallError,
    ModelRequest,
    NotSentError,
)
from nextspeaker.providers.directory import Providers
from nextspeaker.providers.meter import Meter
from nextspeaker.providers.outcomes import Outcome, token_limit_in
from nextspeaker.providers.sent import Sent

_SHUN_SECONDS = 30
_TRUST_SECONDS = 600
_TOO_MANY_BYTES = 413
_DEFAULT_REPLY_TOKENS = 1024
# The model's own tokenizer and chat template are not ours, and usually take more.
_MARGIN = 0.85


class Target(NamedTuple):
    model: Model
    origin: str
    prompt_tokens: int | None  # the most that a prompt may take, if that is known


Compose = Callable[[Target], Awaitable[ModelRequest]]


class ModelCaller:
    """Remembers which models are down, and how long a prompt each has refused."""

    def __init__(
        self, providers: Providers, tracing: Tracing, on_first_token: Callable[[float], None]
    ) -> None:
        self._tracing = tracing
        self._on_first_token = on_first_token
        self._providers = providers
        self._down_until: dict[str, float] = {}
        self._learnt_limits: dict[tuple[str, int | None], tuple[int, float]] = {}

    async def ask(
        self, models: Sequence[Model], compose: Compose, listener: Listener, meter: Meter
    ) -> tuple[Completion, str]:
        """Gives the reply and its origin."""
        targets = [self._target(model) for model in models]
        targets.sort(key=lambda target: self._down_until.get(target.origin, 0) > monotonic())
        asked, target = monotonic(), targets.pop(0)
        request = await compose(target)
        while True:
            if targets:
                request = replace(request, has_fallback=True)
            try:
                completion = await self._call(target, request, listener, meter)
            except ModelCallError as error:
                if error.outcome is Outcome.TOO_LARGE:
                    target, request = await self._shorter(target, request, compose, error)
                elif error.outage and targets:
                    # Or a model that is taking back its calls by degrees would never get them.
                    if not isinstance(error, NotSentError):
                        self._down_until[target.origin] = monotonic() + _SHUN_SECONDS
                    logger().warning("falling back", down=target.origin, to=targets[0].origin)
                    request = await compose(target := targets.pop(0))
                else:
                    raise
            else:
                if completion.first_text_time:
                    self._on_first_token(completion.first_text_time - asked)
                meter.answered.append(
                    Sent(
                        digest=completion.digest,
                        model=self._providers.model_name(target.model),
                        prompt_tokens=target.prompt_tokens,
                        dialect=dict(completion.dialect),
                        fallback=models.index(target.model),
                    )
                )
                return completion, target.origin

    async def _call(
        self, target: Target, request: ModelRequest, listener: Listener, meter: Meter
    ) -> Completion:
        provider = target.model.provider
        model = self._providers.model_name(target.model)
        about = {"gen_ai.provider.name": "openai", "gen_ai.request.model": model}
        with self._tracing.span("chat", model, {**about, "nextspeaker.provider": provider}) as note:
            completion = await self._providers.complete(request, listener, meter)
            usage = completion.usage
            note(
                {
                    "gen_ai.usage.input_tokens": usage.input_tokens,
                    "gen_ai.usage.output_tokens": usage.output_tokens,
                }
            )
            return completion

    def _target(self, model: Model) -> Target:
        origin = self._providers.origin(model)
        learnt, until = self._learnt_limits.get((origin, model.max_output_tokens), (0, 0))
        limit = learnt if until > monotonic() else None
        return Target(model, origin, min(filter(None, (limit, stated_limit(model))), default=None))

    async def _shorter(
        self, target: Target, refused: ModelRequest, compose: Compose, error: ModelCallError
    ) -> tuple[Target, ModelRequest]:
        size, model = refused.count_tokens(), target.model
        limit = size // 2
        if context := token_limit_in(error.words):
            limit = min(size * 3 // 4, _prompt_share(model, context))
        request = await compose(target := target._replace(prompt_tokens=limit))
        if request.count_tokens() >= size:
            raise error  # nothing is left to trim
        # The limit is remembered for other conversations, unless the refusal was about bytes.
        if error.status != _TOO_MANY_BYTES or context:
            shared = max(limit, _prompt_share(model, context or 0) // 2)
            until = monotonic() + _TRUST_SECONDS
            self._learnt_limits[target.origin, model.max_output_tokens] = shared, until
        logger().warning("prompt too long; shortening", model=target.origin, tokens=limit)
        return target, request


def stated_limit(model: Model) -> int | None:
    """The most tokens that a prompt may take, if the graph says."""
    return _prompt_share(model, model.context_tokens) if model.context_tokens else None


def _prompt_share(model: Model, context: int) -> int:
    reply = model.max_output_tokens or min(context // 4, _DEFAULT_REPLY_TOKENS)
    return max(int((context - reply) * _MARGIN), 1)
