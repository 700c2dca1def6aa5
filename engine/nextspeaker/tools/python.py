"""A typed Python function as a tool."""

from functools import partial
from typing import Any

from nextspeaker.authoring.compiled import Function
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.off_loop import without_stalling
from nextspeaker.base.schemas import portable
from nextspeaker.base.text import quoted
from nextspeaker.conversation.turn import Reply, Turn
from nextspeaker.errors import RefusedError
from nextspeaker.plan.plan import ToolSource
from nextspeaker.tools import functions
from nextspeaker.tools.binding import Binding
from nextspeaker.tools.results import reply_of
from nextspeaker.tools.signature import Signature
from nextspeaker.tools.threads import NoThreadError, Threads
from nextspeaker.tools.tool import Tool, ToolError, time_limit


def python_tool(
    name: str, source: ToolSource, function: Function, limits: InputLimits, threads: Threads
) -> Tool:
    binding = Binding(function)
    try:
        signature = Signature(binding)
    except Exception as error:
        cause = functions.describe(error, binding.without_values)
        message = f"cannot make a schema for tool {quoted(name)}: {cause}"
        raise RefusedError(message, "BAD_TOOL", tool=name) from error

    async def run(arguments: dict[str, Any], turn: Turn) -> Reply:
        positional, keywords = await without_stalling(signature.call_for, arguments, turn)
        try:
            async with (
                functions.thread_for(function, threads, turn.tenant, source.timeout) as thread,
                time_limit(source.timeout),
            ):
                return await reply_of(partial(function, *positional, **keywords), limits, thread)
        except NoThreadError as error:
            raise ToolError(f"it was not run: {error}") from None
        except functions.CodeError as error:
            raised = error.__cause__ or error
            raise ToolError(functions.describe(raised, binding.without_values)) from None

    return Tool(
        name=name,
        description=source.description or signature.description,
        parameters=portable(signature.schema),
        timeout=source.timeout,
        keeps_time=True,
        run=run,
        understand=signature.understood,
    )
