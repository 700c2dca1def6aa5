"""A thread pool that still takes work once the main thread has ended."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

_Result = TypeVar("_Result")


class LastingExecutor(ThreadPoolExecutor):
    """Python shuts every pool when the main thread ends. Other threads, and closing, come later."""

    _is_closed = False  # by its owner, who wants no more work done

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._is_closed = True
        super().shutdown(wait, cancel_futures=cancel_futures)

    def submit(self, work: Callable[..., _Result], /, *args: Any, **kwargs: Any) -> Future[_Result]:
        try:
            return super().submit(work, *args, **kwargs)
        except RuntimeError as error:
            if self._is_closed or "cannot schedule new futures" not in str(error):
                raise
        outcome: Future[_Result] = Future()
        try:
            outcome.set_result(work(*args, **kwargs))
        except Exception as error:
            outcome.set_exception(error)
        return outcome
