"""One request that has been let in: its caller, and the calls that it makes as them."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager, aclosing
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any, TypeVar

from nextspeaker import Attachment, Engine, NotFoundError, PermissionDeniedError
from nextspeaker.api.hosting import downloads
from nextspeaker.api.hosting.serving import Operation
from nextspeaker_service.access import policy
from nextspeaker_service.access.callers import Caller
from nextspeaker_service.access.quotas import Quota

_RECHECK_SECONDS = 2

_Item = TypeVar("_Item")


@dataclass(slots=True)
class Admission:
    caller: Caller
    engine: Engine  # as the caller's tenant sees it
    quota: Quota
    identify_again: Callable[[], Awaitable[Caller]]
    within_trace: Callable[[], AbstractContextManager[object]]

    async def call(self, operation: Operation, arguments: dict[str, Any]) -> Any:
        return await self.call_as(getattr(self.engine, operation.method), operation, arguments)

    async def download(
        self, operation: Operation, arguments: dict[str, Any]
    ) -> tuple[Attachment, AsyncIterator[bytes]]:
        """The attachment without its data, which is read as its pieces are taken."""
        find = partial(downloads.find_attachment, self.engine)
        file = await self.call_as(find, operation, arguments)
        return file, downloads.pieces_of(self.engine, arguments["conversation_id"], file)

    async def call_as(
        self, method: Callable[..., Awaitable[Any]], operation: Operation, arguments: dict[str, Any]
    ) -> Any:
        """Another method in place of the operation's own, under the operation's rules."""
        arguments = policy.permitted(self.caller, operation, arguments)
        with self.within_trace():
            result = await method(**arguments)
        shown = policy.shown_to(self.caller, operation, result)
        if shown is None and result is not None:
            raise NotFoundError("there is no such thing that this token may see", "NOT_FOUND")
        return shown

    def check(self, operation: Operation, **arguments: Any) -> None:
        """Raises what the call would, if the caller may not make it."""
        policy.permitted(self.caller, operation, arguments)

    def may(self, operation: Operation, **arguments: Any) -> bool:
        try:
            self.check(operation, **arguments)
        except PermissionDeniedError:
            return False
        return True

    def shown(self, operation: Operation, result: Any) -> Any:
        """What the caller is shown of it, as a result of that operation."""
        return policy.shown_to(self.caller, operation, result)

    def stream(self, operation: Operation, arguments: dict[str, Any]) -> AsyncGenerator[Any, None]:
        arguments = policy.permitted(self.caller, operation, arguments)
        return self.watched(
            partial(getattr(self.engine, operation.method), **arguments),
            lambda item: policy.shown_to(self.caller, operation, item),
        )

    async def watched(
        self,
        open_stream: Callable[[], AsyncGenerator[_Item, None]],
        shown: Callable[[_Item], _Item | None],
    ) -> AsyncGenerator[_Item, None]:
        """It counts against `max_watchers`, and ends if the token expires or is revoked."""
        checked = monotonic()
        with self.quota.watching():
            async with aclosing(open_stream()) as items:
                with self.within_trace():
                    item = await anext(items, None)
                while item:
                    if monotonic() - checked > _RECHECK_SECONDS:
                        self.caller, checked = await self.identify_again(), monotonic()
                    if visible := shown(item):
                        yield visible
                    item = await anext(items, None)
