"""What happened in one run of a case. These are also the fields of `--json`."""

from typing import Any

from msgspec import Struct

from nextspeaker.conversation.events import (
    Ended,
    Handoff,
    HandoffRejected,
    Message,
    Passed,
    ReplyRejected,
    SelectionFailed,
)
from nextspeaker.conversation.values import DecidedBy, EndReason, Role, Usage
from nextspeaker.memory.tool_uses import parsed_arguments
from nextspeaker.testing.script import Failure
from nextspeaker.testing.turns import Call, LoggedTurn


class Spend(Struct, frozen=True, kw_only=True):
    """Like `Usage`, but with every field in its JSON."""

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float = 0.0

    @classmethod
    def of(cls, *parts: "Usage | Spend") -> "Spend":
        return cls(**{key: sum(getattr(it, key) for it in parts) for key in cls.__struct_fields__})


class CallRecord(Struct, frozen=True, kw_only=True):
    tool: str
    arguments: dict[str, Any] | str  # text if they were no JSON object
    approved: bool | None  # None if nobody decided
    result: str | None  # None if there is none yet
    is_error: bool


class TurnRecord(Struct, frozen=True, kw_only=True):
    turn: int
    speaker: str
    author: str
    taken: bool  # false if the run stopped within it, or its group joined without it
    passed: bool
    text: str
    raw: str
    data: dict[str, Any]
    notes: list[str]  # what it posted while it kept the floor
    cited: list[str]
    calls: list[CallRecord]
    rejected: list[str]  # why each reply that did not fit its `output` did not
    refused: str | None  # whom its hint named, if that was refused
    next: str
    decided_by: str
    usage: Spend
    selection_usage: Spend  # the part of `usage` that went on the `select` step

    @property
    def is_blank(self) -> bool:
        return not (
            self.taken or self.calls or self.rejected or self.notes or self.usage.model_calls
        )


class Run(Struct, frozen=True, kw_only=True):
    passed: bool = False
    failures: list[Failure] = []
    path: list[str]
    next: str  # who has the floor at the end, or END
    waiting: list[str]
    end: str | None
    paused: str | None
    refused: list[str]
    variables: dict[str, Any]
    turns: list[TurnRecord]
    usage: Spend
    persona_usage: Spend
    seconds: float


def turn_record(turn: LoggedTurn) -> TurnRecord:
    message = turn.message or Message(speaker=turn.part.name)
    refusal = turn.last(HandoffRejected)
    selections: list[SelectionFailed | Handoff] = [*turn.all(SelectionFailed), *turn.all(Handoff)]
    return TurnRecord(
        turn=turn.number,
        speaker=str(turn.part),
        author=message.author,
        taken=turn.is_taken,
        passed=turn.last(Passed) is not None,
        text=message.text,
        raw=message.raw,
        data=message.data,
        notes=[it.text for it in turn.all(Message) if not it.turn],
        cited=list(dict.fromkeys(it.document_id for it in message.sources)),
        calls=[_call_record(it) for it in turn.calls],
        rejected=[it.detail for it in turn.all(ReplyRejected)],
        refused=refusal.wanted if refusal else None,
        next=turn.next,
        decided_by=decided_by(turn),
        usage=Spend.of(turn.usage),
        selection_usage=Spend.of(*(it.usage for it in selections)),
    )


def decided_by(turn: LoggedTurn) -> str:
    """No event says who chose END, but the ending and the turn do."""
    if handoff := turn.last(Handoff):
        return handoff.decided_by
    if not turn.next or (ended := turn.last(Ended)) is None:
        return ""
    if ended.reason is EndReason.COMPLETED:
        return DecidedBy.ONLY
    if turn.awaited_a_handoff or (turn.message and turn.message.role is Role.HUMAN):
        return DecidedBy.CLIENT
    return DecidedBy.HINT if turn.message else DecidedBy.TIMEOUT


def _call_record(call: Call) -> CallRecord:
    called, decided, returned = call
    arguments = parsed_arguments(called.arguments)
    return CallRecord(
        tool=called.tool,
        arguments=called.arguments if arguments is None else arguments,
        approved=decided.approved if decided else None,
        result=returned.result if returned else None,
        is_error=bool(returned and returned.is_error),
    )
