"""When a call may go to a provider: within `max_concurrent`, and not while its model is failing."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from nextspeaker.authoring.config.schema import ProviderConfig
from nextspeaker.base.backoff import Backoff, TurnedAwayError
from nextspeaker.providers import outcomes
from nextspeaker.providers.calls import Listener, ModelCallError, NotSentError, Unwatched

LONGEST_WAIT = 60  # a longer one is left to a pause, which holds no task and outlives a restart
_NOBODY = Unwatched()


class Traffic:
    """Each model backs off by itself, since rate limits and outages are mostly by model."""

    def __init__(self, config: ProviderConfig) -> None:
        self._delay = config.retry_delay
        self._backoff = Backoff(LONGEST_WAIT, config.max_concurrent)

    @asynccontextmanager
    async def turn(
        self, model: str, listener: Listener = _NOBODY, *, has_fallback: bool = False
    ) -> AsyncIterator[Listener]:
        """Around one try, which writes to the listener that this gives. Raises NotSentError."""
        backoff = self._backoff
        try:
            async with backoff.turn(model, patience=0 if has_fallback else None) as began:
                if backoff.is_troubled(model):  # others need not wait for the end of a long reply
                    listener = _Noticing(listener, partial(backoff.note_answer, model, began))
                try:
                    yield listener
                except ModelCallError as error:
                    self._note_failure(model, began, error)
                    raise
                backoff.note_success(model, began)
        except TurnedAwayError as error:
            raise NotSentError(str(error), outcomes.BUSY, retry_after=error.retry_after) from None

    def _note_failure(self, model: str, began: float, error: ModelCallError) -> None:
        if not error.outage:
            self._backoff.note_success(model, began)
            return
        cause = f"HTTP {error.status}" if error.status else "no whole answer"
        self._backoff.note_outage(
            model, began, cause, delay=self._delay, retry_after=error.retry_after
        )


class _Noticing:
    """Tells of a reply's first text."""

    def __init__(self, listener: Listener, on_first_text: Callable[[], None]) -> None:
        self._listener = listener
        self._on_first_text: Callable[[], None] | None = on_first_text

    def write(self, piece: str) -> None:
        if self._on_first_text:
            self._on_first_text()
            self._on_first_text = None
        self._listener.write(piece)

    def restart(self) -> None:
        self._listener.restart()
