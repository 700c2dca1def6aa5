"""The checks. Each asks for something that a reply can hold only if the feature took effect."""

import json
import re
from contextlib import suppress

from msgspec.structs import replace

from nextspeaker.memory.parts import (
    Image,
    Part,
    PromptMessage,
    Text,
    ToolRequest,
    ToolResult,
    says,
)
from nextspeaker.providers.calls import Completion
from nextspeaker.providers.outcomes import Outcome
from nextspeaker.providers.probe.findings import Finding, Verdict
from nextspeaker.providers.probe.pictures import plain_png
from nextspeaker.providers.probe.subject import Call, NoAnswerError, Subject
from nextspeaker.replies.reasoning import ReasoningFilter

_BRIEF = says("system", "Answer in a few words.")
_QUOTED_LENGTH = 60
_SERVER_ERROR = 500

_CAT = "Marigold"
_ORDER, _TOWN = "7731", "Tromso"
_TOOL = "find_order"
_TOOL_DEFINITION = {
    "type": "function",
    "function": {
        "name": _TOOL,
        "description": "Find out where an order is.",
        "parameters": {
            "type": "object",
            "properties": {"number": {"type": "string"}},
            "required": ["number"],
        },
    },
}
# The prompt names neither field, so a model that merely likes JSON cannot pass.
_SCHEMA_FIELDS = {"place_name": str, "is_sure": bool}
_SCHEMA = {
    "type": "object",
    "properties": {"place_name": {"type": "string"}, "is_sure": {"type": "boolean"}},
    "required": list(_SCHEMA_FIELDS),
    "additionalProperties": False,
}
# Two, and not the red or blue that a model guesses when it sees nothing.
_COLOURS = {"green": (0, 170, 0), "yellow": (255, 235, 0)}


async def plain_call(subject: Subject) -> Call:
    """Raises NoAnswerError if it fails, since no other check could then mean anything."""
    call = await subject.ask([_BRIEF, says("user", "Count from one to five in words.")])
    if call.error:
        raise NoAnswerError(subject.cause_of(call.error))
    return call


def streaming(plain: Call) -> Finding:
    assert plain.completion
    if not plain.completion.was_streamed:
        return Finding(Verdict.IGNORED, "the reply came as one document, so no text is shown live")
    seconds = plain.completion.first_text_time - plain.start_time
    pieces = f"{plain.pieces} pieces" if plain.pieces > 1 else "all at once"
    return Finding(Verdict.WORKS, f"the first text came after {seconds:.2f} s; {pieces}")


def usage(subject: Subject, plain: Call) -> Finding:
    assert plain.completion
    if not (used := plain.completion.usage).estimated:
        counts = f"it counted {used.input_tokens} tokens in and {used.output_tokens} out"
        return Finding(Verdict.WORKS if used.output_tokens else Verdict.PARTLY, counts)
    if refusal := plain.refusals.get("reports_usage"):
        return Finding(Verdict.REFUSED, subject.cause_of(refusal))
    return Finding(Verdict.IGNORED, "it sent no counts, so usage is estimated")


def starts_in_reasoning(plain: Call) -> bool:
    """Whether the reply closes a thought that it did not open, which voids what came before."""
    assert plain.completion
    return ReasoningFilter(False).feed(plain.completion.text, last=True)[1]


async def system_role(subject: Subject) -> Finding:
    messages = [
        says("system", f"You work in a shop. The shop's cat is called {_CAT}."),
        says("user", "What is the shop's cat called?"),
    ]
    call = await subject.ask(messages, system_role=True)
    if failed := _failure(subject, call, "system", "takes_system"):
        return _with_key_off(failed, "system_role")
    if _mentions(call, _CAT):
        return Finding(Verdict.WORKS, "it used a fact that only the system message held")
    if _mentions(await subject.ask(messages), _CAT):
        detail = "it used a fact in the user's message, but not in the system message"
        return _with_key_off(Finding(Verdict.IGNORED, detail), "system_role")
    return Finding(Verdict.UNKNOWN, f"it missed a fact in either role: {_said(subject, call)}")


async def tools(subject: Subject) -> Finding:
    messages = [_BRIEF, says("user", f"Where is order {_ORDER}? Look it up with your tool.")]
    call = await subject.ask(messages, tools=[_TOOL_DEFINITION])
    if failed := _failure(subject, call, "tool|function"):
        return failed
    assert call.completion
    if call.completion.tool_calls:
        return await _tool_round(subject, messages, call.completion)
    forced = await subject.ask(messages, tools=[_TOOL_DEFINITION], tool_choice="required")
    if forced.completion and forced.completion.tool_calls:
        return Finding(Verdict.PARTLY, "it called a tool only with tool_choice: required")
    if forced.error and forced.error.outage and forced.error.status != _SERVER_ERROR:
        raise NoAnswerError(subject.cause_of(forced.error))
    if call.completion.truncated:
        return Finding(Verdict.UNKNOWN, f"its reply was cut, with no call: {_said(subject, call)}")
    return Finding(Verdict.IGNORED, f"it called no tool, and said {_said(subject, call)}")


async def _tool_round(
    subject: Subject, messages: list[PromptMessage], reply: Completion
) -> Finding:
    asked = reply.tool_calls[0]
    if asked.name != _TOOL or _ORDER not in asked.arguments or not _object_in(asked.arguments):
        wrong = subject.fit_to_show(f"{asked.name}({asked.arguments})", _QUOTED_LENGTH)
        return Finding(Verdict.PARTLY, f"it made a call, but not the one asked for: {wrong}")
    call_id = asked.id or "call00001"
    request = ToolRequest(call_id, asked.name, asked.arguments, asked.extras)
    answered = [
        *messages,
        PromptMessage("assistant", [request], reply.extras),
        PromptMessage("tool", [ToolResult(call_id, f"The order is in {_TOWN}.")]),
    ]
    call = await subject.ask(answered, tools=[_TOOL_DEFINITION], may_be_empty=True)
    if failed := _failure(subject, call, "tool|function"):
        return Finding(Verdict.PARTLY, f"it called the tool, but given the result: {failed.detail}")
    if not _mentions(call, _TOWN[:-1]):  # it may mend the spelling
        return Finding(Verdict.PARTLY, "it called the tool, but did not use the result")
    return Finding(Verdict.WORKS, "it called the tool, and used the result")


async def schemas(subject: Subject) -> Finding:
    question = says("user", "What is the capital of France?")
    call = await subject.ask([_BRIEF, question], schema=_SCHEMA)
    if failed := _failure(subject, call, "response_format|schema|grammar", "takes_schema"):
        return failed
    assert call.completion
    if {name: type(it) for name, it in _object_in(call.text).items()} == _SCHEMA_FIELDS:
        return Finding(Verdict.WORKS, "the reply fitted a schema that the prompt did not mention")
    if call.completion.truncated and call.text.startswith("{"):
        return Finding(Verdict.UNKNOWN, f"its reply was cut: {_said(subject, call)}")
    return Finding(Verdict.IGNORED, f"the reply did not fit: {_said(subject, call)}")


async def images(subject: Subject) -> Finding:
    for colour, rgb in _COLOURS.items():
        parts: list[Part] = [
            Text("What colour is this picture? Answer with one word."),
            Image("", "image/png", plain_png(rgb)),
        ]
        call = await subject.ask([_BRIEF, PromptMessage("user", parts)])
        if failed := _failure(subject, call, "image|vision|modal", "takes_images"):
            return _with_key_off(failed, "images")
        if [it for it in _COLOURS if _mentions(call, it)] != [colour]:
            detail = f"of a {colour} picture, it said {_said(subject, call)}"
            return _with_key_off(Finding(Verdict.IGNORED, detail), "images")
    return Finding(Verdict.WORKS, "it named the colours of two pictures")


def _failure(subject: Subject, call: Call, topic: str, dialect_field: str = "") -> Finding | None:
    """A plain call has worked, so a refusal is of the one thing that this call added to it."""
    if refusal := call.refusals.get(dialect_field):
        return Finding(Verdict.REFUSED, subject.cause_of(refusal))
    if (error := call.error) is None:
        return None
    # llama.cpp refuses with HTTP 500, so only its words tell that from a bad moment.
    names_topic = error.status == _SERVER_ERROR and re.search(topic, error.words)
    if names_topic or (error.outcome is Outcome.REFUSED and not error.outage):
        return Finding(Verdict.REFUSED, subject.cause_of(error))
    if error.outage:
        raise NoAnswerError(subject.cause_of(error))
    return Finding(Verdict.UNKNOWN, subject.cause_of(error))


def _with_key_off(finding: Finding, key: str) -> Finding:
    is_known = finding.verdict in (Verdict.REFUSED, Verdict.IGNORED)
    return replace(finding, model_keys={key: False}) if is_known else finding


def _mentions(call: Call, word: str) -> bool:
    return word.casefold() in call.text.casefold()


def _said(subject: Subject, call: Call) -> str:
    return f"'{subject.fit_to_show(call.text, _QUOTED_LENGTH)}'"


def _object_in(text: str) -> dict[str, object]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    return {}
