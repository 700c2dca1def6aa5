"""Telling quick work from slow work, before the slow part begins.

Code whose cost grows with its input calls `spend` first. That does nothing, except under `hastily`,
which gives the work up once it would take too long. `off_loop` then does it again in a thread.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

QUICK_STEPS = 20_000

_steps_left: ContextVar[int | None] = ContextVar("steps_left", default=None)


class TooSlowError(Exception):
    """The work needs more steps than the event loop can spare."""


def spend(steps: int) -> None:
    """A step is about a microsecond, on the worst input of that size."""
    if (left := _steps_left.get()) is not None:
        if steps > left:
            raise TooSlowError
        _steps_left.set(left - steps)


def is_in_haste() -> bool:
    return _steps_left.get() is not None


def hastily(
    work: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    """Raises TooSlowError in place of taking long, so `work` must be safe to begin again."""
    before = _steps_left.set(QUICK_STEPS)
    try:
        return work(*args, **kwargs)
    finally:
        _steps_left.reset(before)
