"""A stored conversation as a test case."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from nextspeaker.base.json_values import json_value
from nextspeaker.base.text import quoted
from nextspeaker.conversation.events import (
    ChildEnded,
    ChildStarted,
    Handoff,
    HandoffRejected,
    Interrupted,
    Joined,
    MemberFailed,
    MemberReplied,
    Message,
    Passed,
    Paused,
    RemoteTaskChanged,
    ReplyRejected,
    SelectionFailed,
    Started,
    ToolCalled,
)
from nextspeaker.conversation.remote_tasks import INPUT_REQUIRED
from nextspeaker.conversation.state import Status
from nextspeaker.conversation.values import DecidedBy, EndReason, Role
from nextspeaker.conversation.views import Conversation
from nextspeaker.errors import RefusedError
from nextspeaker.memory.tool_uses import parsed_arguments
from nextspeaker.replies.reader import BETWEEN_REPLIES
from nextspeaker.speakers.tool_runner import NO_SUCH_TOOL, WITHDRAWN
from nextspeaker.testing.cast import Part
from nextspeaker.testing.outcome import decided_by
from nextspeaker.testing.spec import NOBODY
from nextspeaker.testing.turns import Call, LoggedTurn, Logs, every_turn, turns_of

_Keys = dict[str, Any]
_Step = list[Call] | ReplyRejected

# A case uses no tokens and no time, and nobody cancels it.
_NOT_BY_TURNS = (
    EndReason.CANCELLED,
    EndReason.MAX_TOTAL_TOKENS,
    EndReason.MAX_COST,
    EndReason.MAX_DURATION,
)


def case_of(conversation: Conversation, logs: Logs) -> _Keys:
    """Where no case could end as it did, the case stops after its last whole turn."""
    if moved := next((it for it in logs[conversation.id] if it.graph_changed), None):
        message = (
            f"conversation {quoted(conversation.id)} was migrated at event {moved.seq}, and a case "
            "runs on one version of a graph; fork it from before that, and export the fork"
        )
        raise RefusedError(message, "CONVERSATION_MIGRATED", seq=str(moved.seq))
    floor = turns_of(logs, conversation.id)
    started = floor[0].all(Started)[0]
    taken = [it for it in floor if it.is_taken]
    closed = {it.part for it in every_turn(floor) if _has_lost_its_child(it)}
    is_cut = not _comes_to_rest(conversation, floor[-1], closed)
    recording = _Recording(taken if is_cut else floor, closed)
    opening = floor[0].message if floor[0].is_opening else None
    expect: _Keys = {"path": [it.part.name for it in taken]}
    if not is_cut:
        expect |= _standing(conversation, started)
    expect["refused"] = recording.refused
    if recording.called:
        expect["called"] = recording.called
    case = _given(
        name=conversation.id,
        task=started.task,
        opening=opening.raw if opening else "",
        variables=started.variables,
        labels=started.labels,
        says=dict(recording.says),
        results=dict(recording.results),
        picks=recording.picks,
    )
    return case | ({"stop_after": len(taken)} if is_cut else {}) | {"expect": expect}


def _comes_to_rest(conversation: Conversation, last: LoggedTurn, closed: set[Part]) -> bool:
    if conversation.status is Status.ENDED:
        return conversation.end_reason not in _NOT_BY_TURNS
    under_way = (it for it in last.with_inner() if not it.is_taken)
    would_run_out = any(it.last(MemberFailed) or it.part in closed for it in under_way)
    return conversation.status is Status.WAITING and not (conversation.taken_over or would_run_out)


def _standing(conversation: Conversation, started: Started) -> _Keys:
    waiting, variables = conversation.waiting, conversation.variables
    seats = list(waiting.speakers or [waiting.speaker]) if waiting else []
    return _given(
        waiting=seats[0] if len(seats) == 1 else seats,
        end=str(conversation.end_reason or ""),
        variables={name: it for name, it in variables.items() if it != started.variables.get(name)},
    )


class _Recording:
    """In the order in which a case is played, since speakers share `results` and `picks`."""

    def __init__(self, floor: list[LoggedTurn], closed: set[Part]) -> None:
        """`closed` are graph speakers whose child cannot be played again. They speak as code."""
        self.says: defaultdict[str, list[Any]] = defaultdict(list)
        self.results: defaultdict[str, list[Any]] = defaultdict(list)
        self.picks: list[str] = []
        self.called: list[str] = []
        self.refused = 0
        self._closed = closed
        for turn in floor:
            self._add(turn)

    def _add(self, turn: LoggedTurn) -> None:
        cancelled = joined.cancelled if (joined := turn.last(Joined)) else ()
        for late in (turn.members[name] for name in cancelled):
            for step in _steps(late):  # what its tools did still counts
                if isinstance(step, list) and (calls := _finished(step)):
                    self._add_calls(late.part, calls)
            self._say(late.part, {"late": True})
        for member in (it for name, it in turn.members.items() if name not in cancelled):
            self._add(member)
        if turn.in_child and turn.part not in self._closed:
            for inner in turn.in_child:
                self._add(inner)
        elif not turn.is_opening:
            self._add_replies(turn)
        self.refused += len(turn.all(HandoffRejected))
        self.picks += _picks(turn)

    def _add_replies(self, turn: LoggedTurn) -> None:
        earlier: list[Call] = []
        for step in _steps(turn):
            if isinstance(step, ReplyRejected):
                self._say(turn.part, {"text": step.raw})
            else:
                earlier += step
                self._add_calls(turn.part, step)
        if passed := turn.last(Passed):
            self._say(turn.part, {"timeout" if passed.timed_out else "pass": True})
        elif (message := turn.message) is None:
            return
        elif (task := turn.last(RemoteTaskChanged)) and task.stage == INPUT_REQUIRED:
            self._say(turn.part, {"question": message.text or "…"})
        elif message.role is Role.HUMAN or not _is_by_a_model(turn, message):
            self._say(turn.part, _as_given(turn, message))
        elif not any(it.returned and it.returned.next for it in earlier):
            before = "".join(it.called.raw + BETWEEN_REPLIES for it in earlier if it.called.raw)
            text = message.raw.removeprefix(before)
            self._say(turn.part, {"text": text} | _given(truncated=message.truncated))

    def _add_calls(self, part: Part, calls: list[Call]) -> None:
        # Of calls behind one that is held, it is not even known whether their tools exist.
        calls = calls[: sum(it.returned is not None for it in calls) + 1]
        written = [_call(it) for it in calls]
        text = _given(text=calls[0].called.raw)
        self._say(part, text | (written[0] if len(calls) == 1 else {"calls": written}))
        for (called, decided, returned), keys in zip(calls, written, strict=True):
            self.called.append(called.tool)
            if "made_up" in keys:
                continue
            results = self.results[called.tool]  # even with none, the real tool must not run
            if decided:
                verdict = {"approve": decided.approved} | _given(text=decided.text)
                seat = Part(part.place, decided.speaker)
                self._say(seat, {"timeout": True} if decided.timed_out else verdict)
            is_denied = decided and not decided.approved
            if not returned or is_denied or parsed_arguments(called.arguments) is None:
                continue
            extras = _given(variables=returned.variables, next=returned.next)
            result = {"text": returned.result} | extras if extras else returned.result
            results.append({"error": returned.result} if returned.is_error else result)

    def _say(self, part: Part, reply: _Keys) -> None:
        self.says[str(part)].append(reply["text"] if list(reply) == ["text"] else reply)


def _has_lost_its_child(turn: LoggedTurn) -> bool:
    ended = turn.last(ChildEnded)
    is_gone = turn.last(ChildStarted) and not turn.in_child
    return bool(is_gone or (ended and ended.reason in _NOT_BY_TURNS))


def _steps(turn: LoggedTurn) -> list[_Step]:
    """A model's replies before its last. Nobody resumes a case, so those that paused it go."""
    steps: list[_Step] = []
    calls = iter(turn.calls)
    for is_call, bodies in groupby(turn.bodies, lambda it: isinstance(it, ToolCalled)):
        if is_call:
            steps.append([next(calls) for _ in bodies])
            continue
        for body in bodies:
            if isinstance(body, Paused | MemberFailed | Interrupted):
                steps = [it for it in steps if not isinstance(it, ReplyRejected)]
            if isinstance(body, Interrupted):
                steps = [_finished(it) if isinstance(it, list) else it for it in steps]
            if isinstance(body, ReplyRejected):
                steps.append(body)
    return [it for it in steps if it != []]


def _finished(calls: list[Call]) -> list[Call]:
    """What is left of them once their turn was cut short: their words and `next` are void."""
    return [
        Call(replace(called, raw=""), decided, replace(returned, next=""))
        for called, decided, returned in calls
        if returned and returned.result != WITHDRAWN
    ]


def _is_by_a_model(turn: LoggedTurn, message: Message) -> bool:
    replied = turn.last(MemberReplied)
    return bool((replied or message).usage.model_calls or turn.calls)


def _as_given(turn: LoggedTurn, message: Message) -> _Keys:
    """The reply of a person or of code, whose `next` is stored only as what came of it."""
    is_post, refusal = message.role is Role.HUMAN, turn.last(HandoffRejected)
    named_by = DecidedBy.CLIENT if is_post else DecidedBy.HINT
    has_named = decided_by(turn) == named_by and not turn.awaited_a_handoff
    from_data = {name.casefold() for name in message.data}
    text = message.raw if is_post else message.text
    reply = _given(
        text=text or (", ".join(it.name for it in message.attachments) if is_post else ""),
        next=refusal.wanted if refusal else turn.next * has_named,
        data=message.data,
        variables={k: v for k, v in message.variables.items() if k.casefold() not in from_data},
        author=message.author,
    )
    if is_post and not reply.keys() - {"author"}:  # it gave only a `next` that a limit overtook
        reply["text"] = "…"
    # Bare text would be read again for reasoning and labels, which are already out of it.
    is_changed_by_reading = not is_post and list(reply) == ["text"] and not _is_plain(text)
    return reply | {"next": ""} if is_changed_by_reading or not reply else reply


def _is_plain(text: str) -> bool:
    return text[:1].isalnum() and not {*"<:[`"} & {*text}


def _call(call: Call) -> _Keys:
    called, _, returned = call
    arguments: Any = parsed_arguments(called.arguments)
    try:
        arguments = called.arguments if arguments is None else json_value(arguments)
    except ValueError:
        arguments = called.arguments
    is_made_up = bool(returned and returned.is_error and returned.result.startswith(NO_SUCH_TOOL))
    return {"tool": called.tool} | _given(arguments=arguments, made_up=is_made_up)


def _picks(turn: LoggedTurn) -> Iterator[str]:
    """The `select` step asks nobody if it has only one candidate."""
    yield from (NOBODY for _ in turn.all(SelectionFailed))
    handoff = turn.last(Handoff)
    is_picked = handoff and (handoff.decided_by is DecidedBy.RANDOM or handoff.usage.model_calls)
    if turn.next and (is_picked or turn.awaited_a_handoff):
        yield turn.next


def _given(**keys: Any) -> _Keys:
    return {key: value for key, value in keys.items() if value}
