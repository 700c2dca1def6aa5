"""What a model speaker's next call is sent."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from nextspeaker.base import tokens
from nextspeaker.base.off_loop import without_stalling
from nextspeaker.base.text import byte_size, quoted
from nextspeaker.conversation.events import ToolCalled, ToolReturned
from nextspeaker.memory.files import is_document, with_files
from nextspeaker.memory.findings import Findings
from nextspeaker.memory.prompts import speaker_prompt
from nextspeaker.memory.reply_schema import reply_schema
from nextspeaker.memory.tool_uses import ToolUses, fitted
from nextspeaker.plan.plan import TOOL_MODES
from nextspeaker.providers.calls import ModelRequest
from nextspeaker.providers.model_caller import Target
from nextspeaker.replies.reader import without_reasoning
from nextspeaker.speakers import tool_loop
from nextspeaker.speakers.context import TurnContext
from nextspeaker.speakers.prompting import fitted_request
from nextspeaker.tools.tool import Tool


def calls_so_far(context: TurnContext) -> list[ToolCalled]:
    return [use for use in context.unfinished.tool_uses if isinstance(use, ToolCalled)]


def is_going_round(context: TurnContext) -> bool:
    return tool_loop.is_stuck(context.unfinished.tool_uses, context.services.limits.tool_repeats)


async def request_for(
    context: TurnContext, summary: str, tools: Mapping[str, Tool], target: Target
) -> ModelRequest:
    calls, is_stuck = calls_so_far(context), is_going_round(context)
    history, limits, model = context.history, context.services.limits, target.model
    context.draft.expect_reasoning(model.starts_in_reasoning)
    share = None if target.prompt_tokens is None else target.prompt_tokens // 2
    tool_uses = await _with_documents(context, context.unfinished.tool_uses)
    tool_uses = tool_uses if share is None else await without_stalling(fitted, tool_uses, share)
    schema = reply_schema(context.plan, context.state)
    task, cut = await _task(context, share)
    findings, left_out = await _findings(context, share)
    prompt = partial(
        speaker_prompt,
        context.plan,
        context.state,
        task=task,
        task_attachments=history.task_attachments,
        summary=summary,
        tool_uses=tool_loop.told_to_stop(tool_uses) if is_stuck else tool_uses,
        origin=target.origin,
        room=target.prompt_tokens,
        sees_images=not model.text_only,
        schema=schema,
        rejected=context.unfinished.rejected,
        findings=findings,
    )
    wants_words = is_stuck or context.unfinished.rejected is not None
    may_call = bool(tools) and not wants_words and len(calls) < limits.tool_calls
    choice = _tool_choice(model.tool_choice, tools, calls) if may_call else "none"
    earlier = await without_stalling(_words_in, calls) if calls else ""
    request = await fitted_request(
        target,
        context.window,
        prompt,
        max_reply_bytes=max(limits.message_bytes - byte_size(earlier), 1),
        # Many servers that enforce a schema then let no tool be called, and do not say so.
        schema=schema if choice == "none" else None,
        tools=[tool.definition for tool in tools.values()],
        tool_choice=choice,
        hides_tools=wants_words,
        stop=model.stop,
        may_be_empty=bool(calls or schema),
        has_earlier_words=bool(earlier),
    )
    context.warning = context.warning or cut or left_out
    if not model.text_only:
        await history.attachments.fill_images(request.messages)
    return request


def _words_in(calls: Sequence[ToolCalled]) -> str:
    return "".join(without_reasoning(call.raw) for call in calls if call.raw)


async def _task(context: TurnContext, room: int | None) -> tuple[str, str]:
    """With its documents, which take no more than the speaker's memory; and a warning if cut."""
    history, limit = context.history, context.memory.token_limit
    if not (files := history.task_attachments):
        return history.task, ""
    texts, warning = dict(await history.attachments.texts_of(files)), ""
    most = min(filter(None, (limit, room)), default=0) // max(len(texts), 1)
    for file in files:
        text = texts.get(file.id)
        if most and text and await without_stalling(tokens.count, text) > most:
            texts[file.id] = await without_stalling(tokens.shortened, text, most)
            key = (
                "model.context_tokens"
                if room and room < (limit or room + 1)
                else "memory.max_tokens"
            )
            warning = (
                f"{quoted(file.name)} was cut for {quoted(context.state.speaker)}; raise {key}"
            )
    return with_files(history.task, files, texts), warning


async def _findings(context: TurnContext, room: int | None) -> tuple[Findings, str]:
    """Those that fit, which alone may be cited; and a warning if some do not."""
    found = await context.findings()
    shown = found if room is None else found.within(room)
    context.draft.passages = shown.passages
    if shown == found:
        return shown, ""
    return shown, (
        f"{quoted(context.state.speaker)} was shown only {len(shown.passages)} of "
        f"{len(found.passages)} passages and {len(shown.recalled)} of {len(found.recalled)} "
        "recalled messages; raise model.context_tokens, or lower top_k"
    )


async def _with_documents(context: TurnContext, tool_uses: ToolUses) -> ToolUses:
    """In later turns, a tool's documents are only named."""
    opened = list(tool_uses)
    for index, use in enumerate(tool_uses):
        if isinstance(use, ToolReturned) and any(map(is_document, use.attachments)):
            texts = await context.history.attachments.texts_of(use.attachments)
            text = with_files(use.result, filter(is_document, use.attachments), texts)
            others = tuple(it for it in use.attachments if not is_document(it))
            size = await without_stalling(tokens.count, text)
            opened[index] = replace(use, result=text, tokens=size, attachments=others)
    return opened


def _tool_choice(choice: str, tools: Mapping[str, Tool], calls: Sequence[ToolCalled]) -> str:
    """A call is forced only once in a turn, or the model could never go on to speak.

    The graph's `model` may name a tool that only some of its speakers have.
    """
    return choice if not calls and (choice in TOOL_MODES or choice in tools) else ""
