"""When a model's round of tool calls is its last. A round is the calls of one reply."""

import msgspec
from msgspec.structs import replace

from nextspeaker.conversation.events import ToolCalled, ToolReturned
from nextspeaker.memory.tool_uses import ToolUses, parsed_arguments

_STOP_REPEATING = (
    "You have now made this same call several times, with the same result. "
    "Call no more tools, and reply in words."
)


def named_next(tool_uses: ToolUses) -> str:
    """Whom a tool named to speak next. Of several, the last wins, as with hints."""
    results = (use for use in reversed(tool_uses) if isinstance(use, ToolReturned))
    return next((result.next for result in results if result.next), "")


def is_stuck(tool_uses: ToolUses, repeats: int) -> bool:
    """Whether the last `repeats` rounds only repeated earlier calls, and got the same results."""
    results = {use.call_id: use.result for use in tool_uses if isinstance(use, ToolReturned)}
    first_rounds: dict[tuple[str, bytes, str], int] = {}
    last_round = 0
    for call in tool_uses:
        if isinstance(call, ToolCalled):
            arguments = msgspec.json.encode(parsed_arguments(call.arguments), order="sorted")
            first_rounds.setdefault((call.tool, arguments, results[call.call_id]), call.round)
            last_round = call.round
    return last_round - max(first_rounds.values(), default=0) >= repeats


def told_to_stop(tool_uses: ToolUses) -> ToolUses:
    """The words go with the last result, since some servers refuse a user's message after one."""
    *earlier, last = tool_uses
    assert isinstance(last, ToolReturned)
    return [*earlier, replace(last, result=f"{last.result}\n\n{_STOP_REPEATING}".lstrip())]
