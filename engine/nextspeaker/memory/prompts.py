"""The chat messages that a model is sent.

Every prompt has the one shape that all chat templates accept: a system message, then user and
assistant in turn, starting and ending with the user, and nothing empty.
"""

from collections.abc import Iterable, Mapping, Sequence

from nextspeaker.conversation import openness
from nextspeaker.conversation.events import Message
from nextspeaker.conversation.state import State
from nextspeaker.graph.graph import Graph
from nextspeaker.graph.names import END
from nextspeaker.graph.variables import as_text, fill
from nextspeaker.memory.envelope import enveloped, inert, task_envelope
from nextspeaker.memory.exchange import ChatMessage, Exchange, exchange_messages
from nextspeaker.text import excerpt

_ABOUT_ENVELOPES = (
    "What others say reaches you in message tags that name the speaker. "
    "Write only your own reply, with no tags and no name in front."
)


def speaker_prompt(
    graph: Graph,
    state: State,
    task: str,
    history: Iterable[Message],
    exchanges: Mapping[int, Exchange],
    origin: str,
) -> list[ChatMessage]:
    """`exchanges` are by turn. `origin` is the back end that will read this."""
    speaker = state.speaker
    values = {name: inert(as_text(value)) for name, value in state.variables.items()}
    system = (
        f"Your name is {inert(speaker)}.",
        fill(graph.spec.speakers[speaker].instructions, values).strip(),
        _ABOUT_ENVELOPES,
        _how_to_hand_off(graph, speaker, openness.allowed(graph, state)),
    )
    chat = _Chat(cue=f"It is your turn, {inert(speaker)}.")
    chat.say("user", task and task_envelope(task))
    for message in history:
        if message.speaker != speaker:
            chat.say("user", message.text and enveloped(message))
        elif exchange := exchanges.get(message.turn):
            chat.use_tools(exchange_messages(exchange, origin, with_text=False))
            chat.say("assistant", inert(message.text) or "(done)")
        else:
            chat.say("assistant", inert(message.text))
    chat.use_tools(exchange_messages(exchanges.get(state.turns + 1, ()), origin, with_text=True))
    return [{"role": "system", "content": _paragraphs(system)}, *chat.messages]


class _Chat:
    def __init__(self, cue: str) -> None:
        self._cue = cue
        self._turns: list[tuple[str, list[str]] | ChatMessage] = []

    @property
    def messages(self) -> list[ChatMessage]:
        return [
            {"role": turn[0], "content": _paragraphs(turn[1])} if isinstance(turn, tuple) else turn
            for turn in self._turns
        ]

    def say(self, role: str, text: str) -> None:
        if not text:
            return
        if role == "assistant" and not self._turns:
            self.say("user", self._cue)
        if isinstance(last := self._last, tuple) and last[0] == role:
            last[1].append(text)
        else:
            self._turns.append((role, [text]))

    def use_tools(self, messages: Iterable[ChatMessage]) -> None:
        """The assistant is about to act, so the user must have spoken last."""
        if not (isinstance(last := self._last, tuple) and last[0] == "user"):
            self.say("user", self._cue)
        self._turns += messages

    @property
    def _last(self) -> tuple[str, list[str]] | ChatMessage | None:
        return self._turns[-1] if self._turns else None


def selection_prompt(
    graph: Graph, state: State, task: str, history: Iterable[Message]
) -> list[ChatMessage]:
    names = openness.candidates(graph, state)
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
