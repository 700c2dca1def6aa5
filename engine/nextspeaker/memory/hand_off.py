"""How a model is told to hand off with a hint.

A small model hardly follows a description of the form, but copies turns that look like its own. So
a speaker is shown examples, and its own past turns with their hints.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from nextspeaker.base import tokens
from nextspeaker.memory.envelope import enveloped, inert
from nextspeaker.memory.parts import PromptMessage, chat_json, says
from nextspeaker.plan.names import END
from nextspeaker.plan.plan import Plan
from nextspeaker.plan.wording import Wording

_ABOUT_EXAMPLES = "The first exchanges are only examples of that line."
# With fewer described speakers than this, choosing is seldom the job, and their examples would only
# make replies duller. With more, they would crowd a small context.
_SPEAKERS_WITH_EXAMPLES = range(3, 9)
_ROOM_FOR_EXAMPLES = 4  # they may take one token in so many


class HandOff:
    """What holds in every turn goes before the history, and what holds only now goes after it."""

    def __init__(
        self, plan: Plan, speaker: str, allowed: Sequence[str], wording: Wording, room: int | None
    ) -> None:
        """`room` is how many tokens the whole prompt may take, if that is known."""
        self.made_for = allowed, room
        self._plan, self._wording, keys = plan, wording, plan.speakers[speaker]
        edges = plan.edges[speaker] if keys.routing.hints and not keys.output else {}
        self._allowed = [name for name in allowed if name in edges]
        self._always = [
            name
            for name in self._allowed
            if any(not edge.when and edge.max is None for edge in edges[name])
        ]
        self._is_gate = speaker in plan.gates
        self._may_name = any(name != END for name in edges)
        # A chat between two needs no hint to go on, so its history is left as it was said.
        self.is_rehearsed = self._may_name and bool(keys.examples or len(plan.speakers) > 2)
        # Examples with no call and no citation would teach it to do without them.
        wanted = not (keys.tools or keys.knowledge) if keys.examples is None else keys.examples
        self.examples = list(self._examples()) if self.is_rehearsed and wanted else []
        if room and _tokens_in(self.examples) > room // _ROOM_FOR_EXAMPLES:
            self.examples = []

    @cached_property
    def rules(self) -> list[str]:
        if not self._may_name:
            return []
        how = self._wording("hand_off", choices=self._choices(self._always))
        return [how, self._how_to_end(self._always), _ABOUT_EXAMPLES if self.examples else ""]

    @cached_property
    def cue(self) -> str:
        """What ends the prompt. Without it, a small model carries on quoting."""
        names = _speakers_in(self._allowed)
        if not names:
            must_say_so = self._is_gate and END in self._allowed
            lines = [self._wording("cue"), self._wording("approve") * must_say_so]
        else:
            for_now = [name for name in self._allowed if name not in self._always]
            choices = self._choices(for_now)
            ask = self._question(names) if self.is_rehearsed or choices else self._wording("cue")
            lines = [choices, self._how_to_end(for_now), ask]
        return "\n".join(filter(None, lines))

    def _how_to_end(self, names: Sequence[str]) -> str:
        """A small model that finds END among the names ends half of its conversations at once."""
        return self._wording("finish") if END in names else ""

    def _examples(self) -> Iterator[PromptMessage]:
        """The first answers what was said. The others only sort it."""
        reply = with_hint("Then it is time for a meal.", "cook")
        yield from self._example("I am getting hungry.", ["driver", "cook"], reply)
        names = _speakers_in(self._always)
        described = {name: text for name in names if (text := self._description(name))}
        if len(described) in _SPEAKERS_WITH_EXAMPLES:
            for name, text in described.items():
                reply = f"I see that this is about {text[0].lower()}{text[1:].rstrip('.')}."
                yield from self._example(text, names, with_hint(inert(reply), name))

    def _example(self, message: str, names: Sequence[str], reply: str) -> list[PromptMessage]:
        asked = says("user", enveloped("Example", message), self._question(names))
        return [asked, says("assistant", reply)]

    def _question(self, names: Sequence[str]) -> str:
        *others, last = names
        listed = f"{', '.join(others)} or {last}" if others else last
        return self._wording("choose", names=inert(listed))

    def _choices(self, names: Sequence[str]) -> str:
        lines = ((self._description(name), f"NEXT: {name}") for name in _speakers_in(names))
        return inert("\n".join(f"- {' -> '.join(filter(None, parts))}" for parts in lines))

    def _description(self, name: str) -> str:
        return " ".join(self._plan.speakers[name].description.split())


def hand_off_for(
    plan: Plan, speaker: str, allowed: Sequence[str], wording: Wording, room: int | None
) -> HandOff:
    """It seldom changes between a speaker's turns, so the plan keeps the last one."""
    last: HandOff | None = plan.last_hand_offs.get(speaker)
    if last is None or last.made_for != (allowed, room):
        last = plan.last_hand_offs[speaker] = HandOff(plan, speaker, allowed, wording, room)
    return last


def with_hint(reply: str, name: str) -> str:
    return f"{reply}\nNEXT: {inert(name)}"


def _speakers_in(names: Sequence[str]) -> list[str]:
    return [name for name in names if name != END]


def _tokens_in(messages: Sequence[PromptMessage]) -> int:
    return sum(tokens.count(chat_json(message)["content"]) for message in messages)
