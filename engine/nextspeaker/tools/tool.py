"""What every kind of tool has in common."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from nextspeaker.conversation.turn import Reply, Turn
from nextspeaker.plan.plan import Approve


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema
    timeout: float
    keeps_time: bool = False  # `run` applies `timeout` itself, after it has waited for its turn
    run: Callable[[dict[str, Any], Turn], Awaitable[Reply]]
    # What `run` makes of a model's arguments, as JSON values. Raises ToolError as `run` would.
    understand: Callable[[dict[str, Any]], dict[str, Any]]
    approvals: tuple[Approve, ...] = ()  # all by one seat; a call waits if any of them says so

    @property
    def definition(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description}
        return {"type": "function", "function": {**function, "parameters": self.parameters}}


class ToolError(Exception):
    """A call failed. The message is for the model."""


@asynccontextmanager
async def time_limit(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise ToolError(f"no result within {seconds:g} s; it may yet take effect") from None


class ToolsUnavailableError(Exception):
    """A server cannot say what tools it has. `outage`: it may well come back."""

    def __init__(self, message: str, *, outage: bool) -> None:
        super().__init__(message)
        self.outage = outage
