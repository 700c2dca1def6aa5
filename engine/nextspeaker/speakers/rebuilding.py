"""Building a past request again, with the code that built it the first time."""

from collections.abc import Awaitable, Callable
from typing import Literal

import msgspec

from nextspeaker.conversation.views import RequestDetails
from nextspeaker.conversation.visibility import PUBLIC
from nextspeaker.errors import NextspeakerError
from nextspeaker.plan.plan import FULL_MEMORY, Model
from nextspeaker.providers.calls import ModelRequest
from nextspeaker.providers.dialect import Dialect
from nextspeaker.providers.model_caller import Target, stated_limit
from nextspeaker.providers.sent import Sent, digest_of
from nextspeaker.speakers.context import TurnContext
from nextspeaker.speakers.llm_request import request_for
from nextspeaker.speakers.outline import Outline, stubs_in
from nextspeaker.speakers.selector import selection_request
from nextspeaker.speakers.summarizer import Backlog
from nextspeaker.tools.tool import Tool, ToolsUnavailableError

Purpose = Literal["reply", "summary", "select"]
# Is told how many bytes a request will take at least, before it is built. It may refuse.
Expect = Callable[[int], Awaitable[None]]

_NO_DIGEST = "no digest of it was stored, so this is what would be sent today"
_DIFFERS = (
    "it differs from what was sent: a tool, the config or nextspeaker itself has changed since, "
    "or a message that it recalled has been erased, or its speaker renamed"
)


async def rebuild(
    context: TurnContext, purpose: Purpose, requests: list[Sent], outline: Outline, expect: Expect
) -> tuple[str, RequestDetails] | None:
    """The last of a step's `requests`, from the context that the step began with."""
    *earlier, sent = requests
    models = context.plan.selection_models if purpose == "select" else context.speaker.models
    model = models[sent.fallback]
    name = sent.model or _name_today(context, model)
    room = sent.prompt_tokens if sent.digest else stated_limit(model)
    target, notes = Target(model, f"{model.provider}/{name}", room), list[str]()
    if purpose == "select":
        request = await selection_request(context, earlier, target)
        left_out = await _left_out(outline, PUBLIC, context.state.last_seq, request)
    elif purpose == "reply":
        speaker, through = context.state.speaker, context.state.heard_through
        stubs = stubs_in(await outline.window(speaker, context.memory, room, through=through))
        if len(stubs) > 1:  # one alone may yet be shortened
            await expect(sum(stub.text_size for stub in stubs))
        request = await _reply_request(context, target, notes)
        left_out = await _left_out(outline, speaker, through, request)
    else:
        summary = await context.history.summary(context.state, context.state.speaker)
        if not (backlog := await Backlog.of(context, summary)):
            return None
        request, left_out = await backlog.request(target), 0
    body = msgspec.json.encode(msgspec.convert(sent.dialect, Dialect).body(name, request))
    if not (exact := digest_of(body) == sent.digest):
        notes.append(_DIFFERS if sent.digest else _NO_DIGEST)
    details = RequestDetails(
        speaker=context.state.speaker,
        purpose=purpose,
        exact=exact,
        shown=_messages_in(request),
        left_out=left_out,
        notes=tuple(notes),
    )
    return body.decode(), details


async def _reply_request(context: TurnContext, target: Target, notes: list[str]) -> ModelRequest:
    speaker, summary = context.state.speaker, ""
    if context.memory.kind == "summary":
        summary = (await context.history.summary(context.state, speaker)).text
    tools: dict[str, Tool] = {}
    try:
        tools = await context.services.tools_of(context.plan, context.bindings, speaker)
    except (ToolsUnavailableError, NextspeakerError) as error:
        notes.append(f"its tools are missing here: {error}")
    request = await request_for(context, summary, tools, target)
    notes += filter(None, [summary and "a summary stands in for earlier messages", context.warning])
    return request


async def _left_out(outline: Outline, viewer: str, through: int, request: ModelRequest) -> int:
    if not request.window.cut:
        return 0
    heard = await outline.window(viewer, FULL_MEMORY, for_model=False, through=through)
    return sum(bool(entry.message.text) for entry in heard.entries) - _messages_in(request)


def _messages_in(request: ModelRequest) -> int:
    return sum(bool(entry.message.text) for entry in request.window.entries)


def _name_today(context: TurnContext, model: Model) -> str:
    """Reading a store takes no key and no provider."""
    try:
        return context.services.providers.model_name(model)
    except NextspeakerError:
        return model.name
