"""The `select` step: asking a model who should speak."""

import re
from typing import NamedTuple

import msgspec

from nextspeaker.conversation import openness, routing
from nextspeaker.conversation.events import NO_USAGE, Usage
from nextspeaker.conversation.reply import ReplyReader
from nextspeaker.errors import RefusedError
from nextspeaker.graph.names import Roster
from nextspeaker.memory.envelope import inert
from nextspeaker.memory.prompts import selection_prompt, selection_question
from nextspeaker.providers.calls import ModelCallError, Request
from nextspeaker.speakers.floor import Floor, Step
from nextspeaker.text import excerpt

_TRIES = 3
_MAX_ANSWER_BYTES = 65_536
_JSON_ANSWER = re.compile(r'"next"\s*:\s*("(?:[^"\\]|\\.){0,400}")')


class Selection(NamedTuple):
    choice: str | None
    usage: Usage
    detail: str = ""


class _Unwatched:
    def write(self, piece: str) -> None:
        pass

    def restart(self) -> None:
        pass


async def select(floor: Floor) -> Step:
    selection = await _ask(floor)
    return Step(lambda decision: routing.take_selection(decision, *selection))


async def _ask(floor: Floor) -> Selection:
    graph, model = floor.graph, floor.graph.selection_model
    assert model is not None
    names = openness.candidates(graph, floor.state)
    messages = selection_prompt(graph, floor.state, floor.history.task, floor.history.messages)
    schema = {
        "type": "object",
        "properties": {"next": {"type": "string", "enum": names}},
        "required": ["next"],
        "additionalProperties": False,
    }
    usage = NO_USAGE
    for _ in range(_TRIES):
        request = Request(model, messages, _MAX_ANSWER_BYTES, schema)
        try:
            completion = await floor.resources.providers.complete(request, _Unwatched())
        except ModelCallError as error:
            return Selection(None, usage + error.usage, str(error))
        except RefusedError as error:
            return Selection(None, usage, str(error))
        usage += completion.usage
        choice = None if completion.truncated else _named_in(completion.text, graph.roster)
        if choice in names:
            return Selection(choice, usage)
        messages = [
            *messages,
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
