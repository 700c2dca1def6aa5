"""What is left of a case's replies, results and picks during one run, and what went wrong."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from nextspeaker.base.text import counted, quoted
from nextspeaker.testing.cast import Cast, Part
from nextspeaker.testing.spec import ANYONE, ReplySpec, ResultSpec
from nextspeaker.testing.suite import Case


class Failure(Struct, frozen=True, kw_only=True):
    """`key` is the expectation that was not met. It is empty if the case could not be played."""

    line: int
    message: str
    key: str = ""
    expected: Any = None
    got: Any = None


class Cue(NamedTuple):
    reply: ReplySpec
    line: int


class Script:
    def __init__(self, case: Case, cast: Cast, *, live: bool) -> None:
        self.case = case
        self.cast = cast
        self.live = live
        self.failures: list[Failure] = []
        self.picks = deque(enumerate(case.spec.picks))
        self.results = {tool: deque(it) for tool, it in case.spec.results.items()}
        self._cues: dict[str, deque[Cue]] = {}
        self._spellings: dict[Part, str] = {}
        # A name that stands for several speakers gives way to one that stands for fewer.
        for spelling in sorted(case.spec.says, key=lambda it: -len(cast.find(it))):
            replies = enumerate(case.spec.says[spelling])
            self._cues[spelling] = deque(
                Cue(it, case.line("says", spelling, n)) for n, it in replies
            )
            self._spellings |= dict.fromkeys(cast.find(spelling), spelling)
        for written, persona in case.spec.persona.items():
            spelling = cast.plans[()].family_seats[0] if written == ANYONE else written
            cue = Cue(ReplySpec(persona=persona), case.line("persona", written))
            for part in cast.find(spelling):
                key = self._spellings.setdefault(part, spelling)
                self._cues.setdefault(key, deque()).append(cue)

    @property
    def has_persona(self) -> bool:
        return any(it.reply.persona for cues in self._cues.values() for it in cues)

    def speaks_for(self, part: Part) -> bool:
        return part in self._spellings

    def tools_called_by(self, part: Part) -> set[str]:
        replies = self.case.spec.says.get(self._spellings.get(part, ""), ())
        return {call.tool for it in replies for call in it.tool_calls if not call.made_up}

    def peek(self, part: Part) -> Cue | None:
        cues = self._cues[self._spellings[part]] if self.speaks_for(part) else None
        return cues[0] if cues else None

    def will_be_late(self, part: Part) -> bool:
        """Whether only tool calls come before its next `late`."""
        cues = self._cues[self._spellings[part]] if self.speaks_for(part) else ()
        return next((it.reply.late for it in cues if not it.reply.tool_calls), False)

    def take(self, part: Part) -> Cue | None:
        """If there is none, the case fails. A persona stays, and plays every later turn."""
        if (cue := self.peek(part)) is None:
            self._ran_out(part)
        elif not cue.reply.persona:
            self._cues[self._spellings[part]].popleft()
        return cue

    def take_result(self, tool: str) -> ResultSpec | None:
        """A live model may call a tool any number of times, so there the last result repeats."""
        if results := self.results[tool]:
            return results[0] if self.live and len(results) == 1 else results.popleft()
        given = counted(len(self.case.spec.results[tool]), "result")
        self.fail(self.case.line("results", tool), f"{quoted(tool)} ran out after {given}")
        return None

    def fail(self, line: int, message: str) -> None:
        self.failures.append(Failure(line=line, message=message))

    def left_over(self) -> Iterator[Failure]:
        for spelling, cues in self._cues.items():
            if unused := [it for it in cues if not it.reply.persona]:
                message = f"{quoted(spelling)} has {_replies(len(unused))} left"
                yield Failure(line=unused[0].line, message=message)
        if self.picks:
            line = self.case.line("picks", self.picks[0][0])
            yield Failure(line=line, message=f"`picks` has {len(self.picks)} left")

    def _ran_out(self, part: Part) -> None:
        if (spelling := self._spellings.get(part)) is None:
            advice = "add them to `says`, or run with --live"
            self.fail(self.case.line("says"), f"{quoted(part)} has no replies; {advice}")
        else:
            given = _replies(len(self.case.spec.says[spelling]))
            self.fail(self.case.line("says", spelling), f"{quoted(part)} ran out after {given}")


def _replies(count: int) -> str:
    return f"{count:,} {'reply' if count == 1 else 'replies'}"
