"""The chat messages that a model is sent.

Every prompt has the one shape that all chat templates accept: a system message, then user and
assistant in turn, starting and ending with the user, and nothing empty.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from nextspeaker.conversation import routing
from nextspeaker.conversation.events import Message
from nextspeaker.conversation.state import State
from nextspeaker.graph.graph import Graph
from nextspeaker.graph.names import END
from nextspeaker.graph.variables import as_text, fill
from nextspeaker.memory.envelope import enveloped, inert, task_envelope
from nextspeaker.text import excerpt

ChatMessage = dict[str, Any]

_ABOUT_ENVELOPES = (
    "What others say reaches you in message tags that name the speaker. "
    "Write only your own reply, with no tags and no name in front."
)


def speaker_prompt(
    graph: Graph, state: State, task: str, history: Iterable[Message]
) -> list[ChatMessage]:
    speaker = state.speaker
    values = {name: inert(as_text(value)) for name, value in state.variables.items()}
    system = (
        f"Your name is {inert(speaker)}.",
        fill(graph.spec.speakers[speaker].instructions, values).strip(),
        _ABOUT_ENVELOPES,
        _how_to_hand_off(graph, speaker, routing.allowed(graph, state)),
    )
    turns = [
        ("assistant", inert(message.text))
        if message.speaker == speaker
        else ("user", enveloped(message))
        for message in history
        if message.text
    ]
    if task:
        turns.insert(0, ("user", task_envelope(task)))
    cue = ("user", f"It is your turn, {inert(speaker)}.")
    if not turns or turns[0][0] != "user":
        turns.insert(0, cue)
    if turns[-1][0] != "user":
        turns.append(cue)
    return [
        {"role": "system", "content": _paragraphs(system)},
        *(
            {"role": role, "content": _paragraphs(content for _, content in run)}
            for role, run in groupby(turns, key=lambda turn: turn[0])
        ),
    ]


def selection_prompt(
    graph: Graph, state: State, task: str, history: Iterable[Message]
) -> list[ChatMessage]:
    names = routing.candidates(graph, state)
    system = (
        "You choose who speaks next in a conversation. The candidates are:",
        _described(graph, names),
    )
    question = [task_envelope(task)] if task else []
    question += [enveloped(message) for message in history if message.text]
    if rejection := state.open_turn and state.open_turn.rejection:
        speaker, wanted = inert(rejection.speaker), inert(excerpt(rejection.wanted))
        question.append(f"{speaker} asked for {wanted or 'nobody'}, which is not allowed.")
    question.append(selection_question(names))
    return [
        {"role": "system", "content": _paragraphs(system)},
        {"role": "user", "content": _paragraphs(question)},
    ]


def selection_question(names: Sequence[str]) -> str:
    return f'Who speaks next? Answer {{"next": "name"}} with one of: {inert(", ".join(names))}.'


def _how_to_hand_off(graph: Graph, speaker: str, allowed: Sequence[str]) -> str:
    names = [name for name in allowed if name != END]
    if not names or not graph.routing[speaker].hints:
        return ""
    lines = [
        'End your reply with the line "NEXT: <name>" to choose who speaks next. You may name only:',
        _described(graph, names),
    ]
    if END in allowed:
        lines.append('When the whole conversation is finished, end with "TERMINATE" instead.')
    return "\n".join(lines)


def _described(graph: Graph, names: Iterable[str]) -> str:
    descriptions = ((name, graph.spec.speakers[name].description.strip()) for name in names)
    return inert("\n".join(f"- {name}: {it}" if it else f"- {name}" for name, it in descriptions))


def _paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))
