"""The `when` of an edge or of an approval: CEL, compiled once."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Any

import msgspec

from nextspeaker.base.effort import is_in_haste, spend
from nextspeaker.base.text import excerpt
from nextspeaker.plan.edges import Edge
from nextspeaker.plan.guard_syntax import read_syntax

# The library wraps each error's message in its status code and position.
_NOISE = re.compile(r"^[A-Z_]+: (?:ERROR: <input>:[\d:-]+ )?| \(in container ''\)| \[[A-Z_]+\]$")
# Each of these may multiply a guard's work by the size of what it reads.
_MULTIPLIER = re.compile(r"\b(?:all|exists|exists_one|filter|map|replace|join|format)\b")
_STEPS_TO_COMPILE, _STEPS_TO_RUN, _CHARACTERS_A_STEP = 2000, 100, 300
_PASSES_TO_READ = 30  # handing the values to the library costs as much as so many searches of them


class GuardError(Exception):
    """A guard does not compile, or cannot be worked out."""


@dataclass
class Facts:
    """What decides which edges are open. Guards that fail are noted in `failures`."""

    variables: Mapping[str, Any]
    turns: int
    visits: Mapping[str, int]
    taken: Mapping[str, Mapping[str, int]]
    text: str
    roster: Mapping[str, object]
    # What the coming turn may still change, such as "text". A guard that reads one counts as true.
    undecided: frozenset[str] = frozenset()
    data: Mapping[str, Any] = field(default_factory=dict)
    replies: Sequence[Mapping[str, Any]] = ()  # of a group's members: `speaker`, `text` and `data`
    failures: dict[tuple[str, str], str] = field(default_factory=dict)

    @cached_property
    def cel_variables(self) -> dict[str, Any]:
        return {
            "vars": _without_nul(self.variables),
            "turns": self.turns,
            "visits": {**dict.fromkeys(self.roster, 0), **self.visits},
            "text": _without_nul(self.text),
            "data": _without_nul(self.data),
            "replies": [_without_nul(dict(reply)) for reply in self.replies],
        }


class Guard:
    def __init__(self, source: str, on_call: bool = False) -> None:
        """An approval's guard is `on_call`, and reads a tool call instead of a turn."""
        spend(_STEPS_TO_COMPILE + len(source))
        try:
            self._program = _environment(on_call).compile(source)
        except RuntimeError as error:
            raise GuardError(_cause(error)) from None
        if (kind := self._program.return_type().name()) not in ("BOOL", "DYN"):
            raise GuardError(f"it gives {kind.lower()}, not true or false")
        self.syntax = read_syntax(self._program.serialize())
        self._length, self._calls = len(source), source.count("(")
        self._multipliers = len(_MULTIPLIER.findall(source))
        self.reads_data = any(it.partition(".")[0] == "data" for it in self.syntax.reads)
        self.reads_replies = "replies" in self.syntax.reads

    def holds(self, facts: Facts) -> bool:
        if self.syntax.reads & facts.undecided or (self.reads_data and "data" in facts.undecided):
            return True
        return self._evaluate(facts.cel_variables)

    def holds_for_call(self, arguments: Mapping[str, Any], variables: Mapping[str, Any]) -> bool:
        return self._evaluate(_without_nul({"args": arguments, "vars": variables}))

    def _evaluate(self, values: dict[str, Any]) -> bool:
        if is_in_haste():
            size = self._length + len(msgspec.json.encode(values))
            passes = self._calls * size**self._multipliers
            spend(_STEPS_TO_RUN + (_PASSES_TO_READ + passes) * size // _CHARACTERS_A_STEP)
        try:
            result = self._program.eval(data=values)
        except (RuntimeError, OverflowError) as error:
            raise GuardError(_cause(error)) from None
        if isinstance(value := result.value(), bool):
            return value
        failed = result.type().name() == "ERROR"
        raise GuardError(_cause(value) if failed else "it gave neither true nor false")


compile_guard = lru_cache(maxsize=1024)(Guard)


def reads_data(edges: Iterable[Edge]) -> bool:
    """Whether a guard reads a typed speaker's `data`, or a group's `replies`."""
    with suppress(GuardError):  # which is reported where the guard is checked or used
        guards = (compile_guard(edge.when) for edge in edges if edge.when)
        return any(guard.reads_data or guard.reads_replies for guard in guards)
    return False


@cache
def _environment(on_call: bool) -> Any:
    from cel_expr_python import cel  # large, and most graphs have no guard
    from cel_expr_python.ext import ext_strings

    kinds = cel.Type
    mapping = kinds.Map(kinds.STRING, kinds.DYN)
    of_turn = {
        "turns": kinds.INT,
        "visits": kinds.Map(kinds.STRING, kinds.INT),
        "text": kinds.STRING,
        "data": mapping,
        "replies": kinds.List(mapping),
    }
    variables = {"vars": mapping, **({"args": mapping} if on_call else of_turn)}
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings()])


def _cause(error: object) -> str:
    return excerpt(_NOISE.sub("", str(error).partition("\n")[0]), 200)


def _without_nul(value: Any) -> Any:
    """The library ends a string at a NUL, which would hide the rest from a guard."""
    match value:
        case str():
            return value.replace("\0", "\ufffd")
        case dict():
            return {_without_nul(key): _without_nul(item) for key, item in value.items()}
        case list():
            return [_without_nul(item) for item in value]
    return value
