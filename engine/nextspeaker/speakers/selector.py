"""The `select` step: asking a model who should speak."""

import re
from functools import partial
from typing import NamedTuple

import msgspec

from nextspeaker.conversation import openness, routing
from nextspeaker.conversation.events import NO_USAGE, Usage
from nextspeaker.conversation.reply import ReplyReader
from nextspeaker.errors import RefusedError
from nextspeaker.graph.names import Roster
from nextspeaker.memory.audience import PUBLIC
from nextspeaker.memory.envelope import inert
from nextspeaker.memory.exchange import ChatMessage
from nextspeaker.memory.prompts import selection_prompt, selection_question
from nextspeaker.memory.window import Recollection
from nextspeaker.providers.calls import ModelCallError, Unwatched
from nextspeaker.speakers.floor import Floor, Step
from nextspeaker.speakers.prompting import fitted_request
from nextspeaker.text import excerpt

_TRIES = 3
_MAX_ANSWER_BYTES = 65_536
_JSON_ANSWER = re.compile(r'"next"\s*:\s*("(?:[^"\\]|\\.){0,400}")')


class Selection(NamedTuple):
    choice: str | None
    usage: Usage
    detail: str = ""


async def select(floor: Floor) -> Step:
    selection = await _ask(floor)
    return Step(lambda decision: routing.take_selection(decision, *selection))


async def _ask(floor: Floor) -> Selection:
    graph, model = floor.graph, floor.graph.selection_model
    assert model is not None
    names = openness.candidates(graph, floor.state)
    memory = graph.memory(PUBLIC)._replace(format="messages")
    corrections: list[ChatMessage] = []

    def prompt(window: Recollection) -> list[ChatMessage]:
        return selection_prompt(graph, floor.state, window, task=floor.history.task) + corrections

    schema = {
        "type": "object",
        "properties": {"next": {"type": "string", "enum": names}},
        "required": ["next"],
        "additionalProperties": False,
    }
    compose = partial(
        fitted_request,
        recall=partial(floor.history.recall, PUBLIC, memory),
        prompt=prompt,
        max_reply_bytes=_MAX_ANSWER_BYTES,
        schema=schema,
    )
    usage = NO_USAGE
    for _ in range(_TRIES):
        try:
            completion, _ = await floor.resources.asker.ask(model, compose, Unwatched())
        except ModelCallError as error:
            return Selection(None, usage + error.usage, str(error))
        except RefusedError as error:
            return Selection(None, usage, str(error))
        usage += completion.usage
        choice = None if completion.truncated else _named_in(completion.text, graph.roster)
        if choice in names:
            return Selection(choice, usage)
        corrections += [
            {"role": "assistant", "content": inert(excerpt(completion.text, 200))},
            {"role": "user", "content": f"That is not a candidate. {selection_question(names)}"},
        ]
    return Selection(None, usage, f"the model named no candidate in {_TRIES} tries")


def _named_in(answer: str, roster: Roster) -> str | None:
    """Servers that cannot enforce a schema answer with JSON, a hint, or just the name."""
    answer = ReplyReader("", None).feed(answer, last=True)  # without its reasoning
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
