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
        self._undecided: dict[tuple[str, str], ToolCalled] = {}  # by speaker and call id

    def feed(self, voice: State, event: Event) -> tuple[str, str] | None:
        """What was done with a call and what would be now, if those differ.

        `voice` is the state before the event, as it was for the member if the event is a member's.
        """
        waiting = event.member_waiting.waiting if event.member_waiting else event.waiting
        if called := event.tool_called:
            self._undecided[voice.speaker, called.call_id] = called
        elif waiting and (held := waiting.approval) and not waiting.child_id:
            if self._undecided.pop((voice.speaker, held.call_id), None):
                return self._compare(voice, held.tool, held.arguments, waiting.speaker)
        elif returned := event.tool_returned:
            call = self._undecided.pop((voice.speaker, returned.call_id), None)
            if call and not returned.is_error:
                return self._compare(voice, call.tool, call.arguments, "")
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
