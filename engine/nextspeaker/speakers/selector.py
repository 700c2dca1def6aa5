"""The `select` step: asking a model who should speak."""

import re
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from nextspeaker.base.text import excerpt
from nextspeaker.conversation import open_edges, routing
from nextspeaker.conversation.values import Usage
from nextspeaker.conversation.visibility import PUBLIC
from nextspeaker.errors import RefusedError
from nextspeaker.memory.envelope import inert
from nextspeaker.memory.parts import PromptMessage, says
from nextspeaker.memory.prompts import selection_prompt, selection_question
from nextspeaker.memory.window import MemoryWindow
from nextspeaker.plan.names import Roster
from nextspeaker.providers.calls import ModelCallError, Unwatched
from nextspeaker.replies.hints import Hint
from nextspeaker.replies.mentions import sole_name_in
from nextspeaker.replies.reader import ReplyReader, without_reasoning
from nextspeaker.speakers.context import StepResult, TurnContext
from nextspeaker.speakers.prompting import fitted_request

_TRIES = 3
_MAX_ANSWER_BYTES = 65_536
_JSON_ANSWER = re.compile(r'"next"\s*:\s*("(?:[^"\\]|\\.){0,400}")')


class Selection(NamedTuple):
    choice: str | None
    usage: Usage
    detail: str = ""


async def select(context: TurnContext) -> StepResult:
    selection = await _ask(context)
    return StepResult(lambda decision: routing.take_selection(decision, *selection))


async def _ask(context: TurnContext) -> Selection:
    plan = context.plan
    names = open_edges.candidates(plan, context.state)
    memory = replace(plan.memory, format="messages")
    corrections: list[PromptMessage] = []

    def prompt(window: MemoryWindow) -> list[PromptMessage]:
        return (
            selection_prompt(plan, context.state, window, task=context.history.task) + corrections
        )

    schema = {
        "type": "object",
        "properties": {"next": {"type": "string", "enum": names}},
        "required": ["next"],
        "additionalProperties": False,
    }
    compose = partial(
        fitted_request,
        window_within=partial(context.history.window, PUBLIC, memory),
        prompt=prompt,
        max_reply_bytes=_MAX_ANSWER_BYTES,
        schema=schema,
    )
    meter = context.meter
    for _ in range(_TRIES):
        try:
            completion, _ = await context.services.model_caller.ask(
                plan.selection_models, compose, Unwatched(), meter
            )
        except (ModelCallError, RefusedError) as error:
            return Selection(None, meter.usage, str(error))
        choice = None if completion.truncated else _named_in(completion.text, plan.roster, names)
        if choice in names:
            return Selection(choice, meter.usage)
        corrections += [
            says("assistant", inert(excerpt(completion.text, 200))),
            says("user", f"That is not a candidate. {selection_question(names)}"),
        ]
    return Selection(None, meter.usage, f"the model named no candidate in {_TRIES} tries")


def _named_in(answer: str, roster: Roster, candidates: list[str]) -> str | None:
    """Servers that cannot enforce a schema answer with JSON, a hint, a name or a sentence."""
    answer = without_reasoning(answer)
    if found := _JSON_ANSWER.search(answer):
        try:
            return roster.find(msgspec.json.decode(found[1]))
        except ValueError:
            return None
    if hint := _hint_in(answer, roster):
        return hint.name
    if named := sole_name_in(answer, roster, candidates):
        return named
    leading = _hint_in(f"NEXT: {answer}", roster)
    return leading.name if leading else None


def _hint_in(text: str, roster: Roster) -> Hint | None:
    reader = ReplyReader("", roster)
    reader.feed(text, last=True)
    return reader.hint if reader.hint and reader.hint.known else None
