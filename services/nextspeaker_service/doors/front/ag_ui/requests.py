"""Reading a run's input, and the decisions and steering in it."""

from itertools import accumulate
from typing import Annotated, Any, NamedTuple

import msgspec
from ag_ui.core import Context, Message, ResumeEntry, RunAgentInput, Tool
from pydantic import Field, ValidationError

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting import excerpt, quoted
from nextspeaker.api.hosting.serving import spend
from nextspeaker_service.doors.front.requests import Steering, decoded

_WHAT = "an AG-UI RunAgentInput"
_MOST_LEVELS = 100  # a snapshot repeats the client's messages, and pydantic writes only so deep
_MOST_ANSWERS = 100
_BYTES_A_STEP = 4
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))

# What an interrupt asks for. A bare boolean does as well.
VERDICT_SCHEMA = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean"},
        "text": {"type": "string", "description": "Why not. The model is told this"},
    },
    "required": ["approved"],
    "additionalProperties": False,
}


class _Input(RunAgentInput):
    """Each list stops at its first fault, since to describe thousands of them is slow."""

    messages: Annotated[list[Message], Field(fail_fast=True)]
    tools: Annotated[list[Tool], Field(fail_fast=True)] | None = None
    context: Annotated[list[Context], Field(fail_fast=True)] | None = None
    resume: Annotated[list[ResumeEntry], Field(fail_fast=True)] | None = None


class _Payload(msgspec.Struct, forbid_unknown_fields=True):
    """Any other field might be an edit to the call, which would then run unedited."""

    approved: bool
    text: str = ""


class Verdict(NamedTuple):
    approval_id: str
    approved: bool
    text: str = ""
    is_cancelled: bool = False


def run_input(body: bytes) -> RunAgentInput:
    spend(len(body) // _BYTES_A_STEP)
    _check_depth(body)
    try:
        run = _Input.model_validate(decoded(body, dict[str, Any], _WHAT))
    except ValidationError as error:
        faults = error.errors(include_url=False, include_context=False, include_input=False)
        # Where a union fails, the member that got furthest is the one that was meant.
        fault = max(faults[:2], key=lambda it: len(it["loc"]))
        cause = excerpt(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}", 400)
        raise InvalidInputError(f"the body is not {_WHAT}: {cause}", "BAD_JSON") from None
    if not run.thread_id:
        raise _bad("threadId", "it is empty")
    if len({it.id for it in run.messages} - {""}) < len(run.messages):
        raise _bad("messages", "each needs an id of its own, by which a repeat is known")
    return run


def steering_of(run: RunAgentInput) -> Steering:
    props = run.forwarded_props if isinstance(run.forwarded_props, dict) else {}
    try:
        return msgspec.convert(props.get("nextspeaker"), Steering | None) or Steering()
    except msgspec.ValidationError as error:
        raise _bad("forwardedProps.nextspeaker", excerpt(str(error), 400)) from None


def verdicts_of(run: RunAgentInput) -> list[Verdict]:
    if len(entries := run.resume or []) > _MOST_ANSWERS:
        message = f"`resume` has {len(entries):,} entries, and may have {_MOST_ANSWERS}"
        raise InvalidInputError(message, "TOO_LARGE", limit="resume")
    if len({it.interrupt_id for it in entries}) < len(entries):
        raise _bad("resume", "it answers one interrupt twice")
    return [_verdict(it) for it in entries]


def _verdict(entry: ResumeEntry) -> Verdict:
    if entry.status == "cancelled":
        return Verdict(entry.interrupt_id, approved=False, is_cancelled=True)
    if isinstance(entry.payload, bool):
        return Verdict(entry.interrupt_id, entry.payload)
    try:
        payload = msgspec.convert(entry.payload, _Payload)
    except msgspec.ValidationError as error:
        wanted = 'true, false or {"approved": BOOLEAN, "text": STRING}'
        cause = f"the payload for {quoted(entry.interrupt_id)} must be {wanted}"
        raise _bad("resume", f"{cause}: {excerpt(str(error), 400)}") from None
    return Verdict(entry.interrupt_id, payload.approved, payload.text)


def _check_depth(body: bytes) -> None:
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets = b"".join(unescaped.split(b'"')[::2]).translate(None, _ALL_BUT_BRACKETS)
    if max(accumulate(1 if it in b"[{" else -1 for it in brackets), default=0) > _MOST_LEVELS:
        message = f"the body is over {_MOST_LEVELS} levels deep"
        raise InvalidInputError(message, "TOO_LARGE", limit="depth")


def _bad(field: str, cause: str) -> InvalidInputError:
    return InvalidInputError(f"cannot use `{field}`: {cause}", "BAD_REQUEST", field=field)
