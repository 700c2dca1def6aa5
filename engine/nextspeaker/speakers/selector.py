"""The `select` step: asking a model who should speak."""

import re
from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from nextspeaker.base.off_loop import without_stalling
from nextspeaker.base.text import excerpt, well_formed
from nextspeaker.conversation import open_edges, routing
from nextspeaker.conversation.visibility import PUBLIC
from nextspeaker.errors import RefusedError
from nextspeaker.memory.envelope import inert
from nextspeaker.memory.parts import PromptMessage, says
from nextspeaker.memory.prompts import selection_prompt, selection_question
from nextspeaker.plan.names import Roster
from nextspeaker.providers.calls import ModelCallError, ModelRequest, Unwatched
from nextspeaker.providers.model_caller import Target
from nextspeaker.providers.sent import Sent
from nextspeaker.replies.hints import Hint
from nextspeaker.replies.mentions import sole_name_in
from nextspeaker.replies.reader import ReplyReader, without_reasoning
from nextspeaker.speakers.context import StepResult, TurnContext
from nextspeaker.speakers.prompting import fitted_request
from nextspeaker.speakers.sent_requests import sent_by

_TRIES = 3
_MAX_ANSWER_BYTES = 65_536
_JSON_ANSWER = re.compile(r'"next"\s*:\s*("(?:[^"\\]|\\.){0,400}")')


async def select(context: TurnContext) -> StepResult:
    choice, detail = await _ask(context)
    usage, sent = context.meter.usage, sent_by(context)
    return StepResult(
        partial(routing.take_selection, choice=choice, usage=usage, detail=detail, sent=sent)
    )


async def selection_request(
    context: TurnContext, earlier: Sequence[Sent], target: Target
) -> ModelRequest:
    """`earlier` are this step's requests that got a wrong answer."""
    plan, state = context.plan, context.state
    names = open_edges.candidates(plan, state)
    corrections: list[PromptMessage] = []
    for request in earlier:
        corrections += [
            says("assistant", inert(request.wrong_answer)),
            says("user", f"That is not a candidate. {selection_question(names)}"),
        ]
    memory = replace(plan.memory, format="messages")
    return await fitted_request(
        target,
        partial(context.history.window, PUBLIC, memory, through=state.last_seq),
        lambda window: (
            selection_prompt(plan, state, window, task=context.history.task) + corrections
        ),
        max_reply_bytes=_MAX_ANSWER_BYTES,
        schema={
            "type": "object",
            "properties": {"next": {"type": "string", "enum": names}},
            "required": ["next"],
            "additionalProperties": False,
        },
    )


async def _ask(context: TurnContext) -> tuple[str | None, str]:
    """The choice, or why there is none."""
    plan, answered = context.plan, context.meter.answered
    names = open_edges.candidates(plan, context.state)
    compose = partial(selection_request, context, answered)
    for _ in range(_TRIES):
        try:
            completion, _ = await context.services.model_caller.ask(
                plan.selection_models, compose, Unwatched(), context.meter
            )
        except (ModelCallError, RefusedError) as error:
            return None, str(error)
        answer = "" if completion.truncated else completion.text
        choice = await without_stalling(_named_in, answer, plan.roster, names)
        if choice in names:
            return choice, ""
        answered[-1] = replace(
            answered[-1], wrong_answer=well_formed(excerpt(completion.text, 200))
        )
    return None, f"the model named no candidate in {_TRIES} tries"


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
