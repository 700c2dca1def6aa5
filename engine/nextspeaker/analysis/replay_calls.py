"""Whether an edited graph would ask for approval of the same tool calls."""

import msgspec

from nextspeaker.conversation import approvals
from nextspeaker.conversation.events import Event, ToolCalled
from nextspeaker.conversation.state import State
from nextspeaker.plan.plan import Plan

_UNASKED = "runs {tool} unasked"
_ASKED = "asks {seat} before it runs {tool}"


class CallReplay:
    def __init__(self, recorded: Plan, edited: Plan) -> None:
        self._recorded = recorded
        self._edited = edited
        self._undecided: dict[str, ToolCalled] = {}

    def feed(self, before: State, event: Event) -> tuple[str, str] | None:
        """What was done with a call and what would be now, if those differ."""
        if called := event.tool_called:
            self._undecided[called.call_id] = called
        elif event.waiting and (held := event.waiting.approval) and not event.waiting.child_id:
            if self._undecided.pop(held.call_id, None):
                return self._compare(before, held.tool, held.arguments, event.waiting.speaker)
        elif returned := event.tool_returned:
            call = self._undecided.pop(returned.call_id, None)
            if call and not returned.is_error:
                return self._compare(before, call.tool, call.arguments, "")
        return None

    def _compare(
        self, state: State, tool: str, arguments: str, asked: str
    ) -> tuple[str, str] | None:
        old, new = (plan.tools.get(tool) for plan in (self._recorded, self._edited))
        if not (old and new) or old.approve == new.approve:
            return None
        values = msgspec.json.decode(arguments.strip() or "{}")
        if (
            not asked
            and old.approve
            and approvals.is_needed([old.approve], values, state.variables)
        ):
            return None  # the guard read a default or a converted value, which the log lacks
        asks = new.approve and approvals.is_needed([new.approve], values, state.variables)
        seats = (asked, new.approve.by if new.approve and asks else "")
        was, now = ((_ASKED if it else _UNASKED).format(seat=it, tool=tool) for it in seats)
        return None if was == now else (was, now)
