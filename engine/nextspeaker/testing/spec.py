"""The keys of a test file, as written. None means that a key was left out."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt

from nextspeaker.authoring.documents.fields import Json, OneOrMany, keyword, one_or_many
from nextspeaker.authoring.documents.tree import typed
from nextspeaker.base.section import Section
from nextspeaker.base.suggestions import closest, suggest
from nextspeaker.base.text import quoted
from nextspeaker.conversation.values import EndReason

NOBODY = "nobody"  # among `picks`: the `select` step's model names no candidate
ANYONE = "*"

_Words = Annotated[str, Field(pattern=r"\S")]
_Values = dict[str, Json]


def _mapping_or_text(value: Any) -> Any:
    if not isinstance(value, dict | str):
        raise ValueError("write a mapping of `name: value`")
    return value


class CallSpec(Section):
    tool: str
    # Text is sent as it is, so that it can be broken JSON.
    arguments: Annotated[Json, BeforeValidator(_mapping_or_text)] = {}
    made_up: bool = False  # the graph has no such tool, and that is no slip of the author's


class ReplySpec(Section):
    text: str = ""
    next: str = ""
    data: _Values | None = None
    variables: _Values = {}

    tool: str = ""
    arguments: Annotated[Json, BeforeValidator(_mapping_or_text)] = {}
    made_up: bool = False
    calls: tuple[CallSpec, ...] = ()
    truncated: bool = False

    author: str = ""
    audience: OneOrMany[str] = ()
    keep_floor: bool = False
    approve: bool | None = None
    timeout: bool = False
    persona: _Words | None = None

    question: _Words | None = None
    passes: bool = Field(default=False, alias="pass")
    error: _Words | None = None
    late: bool = False

    @property
    def keys(self) -> list[str]:
        """Those that were written, as they are spelt in a file."""
        fields = type(self).model_fields.items()
        return [it.alias or name for name, it in fields if name in self.model_fields_set]

    @property
    def tool_calls(self) -> tuple[CallSpec, ...]:
        if not self.tool:
            return self.calls
        keys: dict[str, Any] = {key: getattr(self, key) for key in CallSpec.model_fields}
        return (CallSpec.model_construct(**keys),)


class ResultSpec(Section):
    text: str = ""
    data: Json = None
    variables: _Values = {}
    next: str = ""
    error: str | None = None


def _reply(value: Any) -> Any:
    if isinstance(value, dict) and len(value) == 1:
        [(key, rest)] = value.items()
        if " " in key and rest is not None:
            raise ValueError("put quotes around text that holds ': '")
    return {"text": value} if isinstance(value, str) else value


def _result(value: Any) -> Any:
    """A list, or a mapping with other keys than our own, is the JSON that the tool gives."""
    if isinstance(value, str):
        return {"text": value}
    keys, ours = list(value) if isinstance(value, dict) else [], ResultSpec.model_fields
    if keys and all(closest(it, ours) for it in keys):  # a misspelt one is reported later
        return value
    if shared := [it for it in keys if it in ours]:
        raise ValueError(f"{quoted(shared[0])} is a key of a result, so put JSON under `data`")
    return {"data": value}


def _by_speaker(value: Any) -> Any:
    """What is not under a name is anyone's."""
    if isinstance(value, dict):
        return value
    merged: dict[str, list[Any]] = {}
    for item in one_or_many(value):
        for name, words in (item if isinstance(item, dict) else {ANYONE: item}).items():
            merged.setdefault(name, []).extend(one_or_many(words))
    return merged


class ExpectedCall(Section):
    tool: str
    arguments: _Values = {}


def _expected_call(value: Any) -> Any:
    if isinstance(value, dict) and len(value) == 1:
        [(tool, arguments)] = value.items()
        if isinstance(arguments, dict) and tool not in ExpectedCall.model_fields:
            return {"tool": tool, "arguments": arguments}
    return {"tool": value} if isinstance(value, str) else value


class ExpectedCalls(Section):
    """One of the two is set: every call in its order, or the calls of some tools."""

    in_order: tuple[ExpectedCall, ...] | None = None
    by_tool: dict[str, tuple[_Values, ...]] | None = None


def _calls_of_one_tool(value: Any) -> Any:
    if isinstance(count := typed(value), int) and 0 <= count <= 1000:
        return [{}] * count
    if value is None or not all(isinstance(it, dict) for it in one_or_many(value)):
        raise ValueError("under each tool, write how often it is called, or each call's arguments")
    return one_or_many(value)


def _expected_calls(value: Any) -> Any:
    if isinstance(value, dict) and value and "tool" not in value:
        return {"by_tool": {tool: _calls_of_one_tool(it) for tool, it in value.items()}}
    calls = [_expected_call(it) for it in one_or_many(value or None)]
    for call in calls:
        if not isinstance(call, dict) or {"tool"} != call.keys() - {"arguments"}:
            raise ValueError("write each call as a tool's name, or as {tool: NAME, arguments: {}}")
    return {"in_order": calls}


def _flag_or_names(value: Any) -> Any:
    if isinstance(flag := typed(value), bool):
        return flag
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(it, str) and it.strip() for it in names):
        raise ValueError("write a name, a list of names, true or false")
    return tuple(map(str, value)) if isinstance(value, list) else str(value)


def _flag_or_text(value: Any) -> Any:
    if isinstance(flag := typed(value), bool):
        return flag
    if not (isinstance(value, str) and value.strip()):
        raise ValueError("write a part of the cause, true or false")
    return str(value)


def _ending(value: Any) -> Any:
    if (word := keyword(value)) not in (known := [*map(str, EndReason), "true", "false"]):
        raise ValueError(suggest(str(word), known))
    return word


def _count_or_names(value: Any) -> Any:
    if type(count := typed(value)) is int and count >= 0:
        return count
    if not isinstance(count, str | list) or not all(isinstance(it, str) for it in value):
        raise ValueError("write how many, or the names that were refused")
    return tuple(map(str, one_or_many(value)))


# Each of these has a single validator, so that one mistake gives one message.
_FlagOrNames = Annotated[bool | str | tuple[str, ...], BeforeValidator(_flag_or_names)]
_FlagOrText = Annotated[bool | str, BeforeValidator(_flag_or_text)]
_CountOrNames = Annotated[int | tuple[str, ...], BeforeValidator(_count_or_names)]
_Calls = Annotated[ExpectedCalls, BeforeValidator(_expected_calls)]
_Said = Annotated[dict[str, OneOrMany[str]], BeforeValidator(_by_speaker)]
_Ending = Annotated[str, BeforeValidator(_ending)]


class ExpectSpec(Section):
    path: OneOrMany[str] | None = None
    next: str | None = None
    waiting: _FlagOrNames | None = None
    end: _Ending | None = None
    paused: _FlagOrText | None = None
    refused: _CountOrNames | None = None
    rejected: NonNegativeInt | None = None
    variables: _Values | None = None
    said: _Said | None = None
    not_said: _Said | None = None
    called: _Calls | None = None
    ran: _Calls | None = None
    cited: OneOrMany[str] | None = None


class CaseSpec(Section):
    name: str = ""
    task: str = ""
    opening: str = ""
    variables: _Values = {}
    labels: dict[str, str] = {}
    documents: dict[str, dict[str, str]] = {}
    says: dict[str, OneOrMany[Annotated[ReplySpec, BeforeValidator(_reply)]]] = {}
    persona: Annotated[
        dict[str, _Words], BeforeValidator(lambda it: {ANYONE: it} if isinstance(it, str) else it)
    ] = {}
    results: dict[str, OneOrMany[Annotated[ResultSpec, BeforeValidator(_result)]]] = {}
    picks: OneOrMany[str] = ()
    stop_after: NonNegativeInt | None = None
    expect: ExpectSpec = ExpectSpec.model_construct()


class SuiteSpec(Section):
    graph: str = ""
    description: str = ""
    cases: tuple[CaseSpec, ...]
