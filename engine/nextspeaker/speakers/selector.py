"""The `select` step: asking a model who should speak."""

import re
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from nextspeaker.base.text import excerpt
from nextspeaker.conversation import open_edges, routing
from nextspeaker.conversation.events import NO_USAGE, Usage
from nextspeaker.conversation.visibility import PUBLIC
from nextspeaker.errors import RefusedError
from nextspeaker.memory.envelope import inert
from nextspeaker.memory.parts import PromptMessage, says
from nextspeaker.memory.prompts import selection_prompt, selection_question
from nextspeaker.memory.window import MemoryWindow
from nextspeaker.plan.names import Roster
from nextspeaker.providers.calls import ModelCallError, Unwatched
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
    usage = NO_USAGE
    for _ in range(_TRIES):
        try:
            completion, _ = await context.services.model_caller.ask(
                plan.selection_models, compose, Unwatched()
            )
        except ModelCallError as error:
            return Selection(None, usage + error.usage, str(error))
        except RefusedError as error:
            return Selection(None, usage, str(error))
        usage += completion.usage
        choice = None if completion.truncated else _named_in(completion.text, plan.roster)
        if choice in names:
            return Selection(choice, usage)
        corrections += [
            says("assistant", inert(excerpt(completion.text, 200))),
            says("user", f"That is not a candidate. {selection_question(names)}"),
        ]
    return Selection(None, usage, f"the model named no candidate in {_TRIES} tries")


def _named_in(answer: str, roster: Roster) -> str | None:
    """Servers that cannot enforce a schema answer with JSON, a hint, or just the name."""
    answer = without_reasoning(answer)
    if found := _JSON_ANSWER.search(answer):
        try:
            return roster.find(msgspec.json.decode(found[1]))
        except ValueError:
            return None
    for text in (answer, f"NEXT: {answer}"):
        reader = ReplyReader("", roster)
        reader.feed(text, last=True)
        if reader.hint:
            return reader.hint.name if reader.hint.known else None
    return None
