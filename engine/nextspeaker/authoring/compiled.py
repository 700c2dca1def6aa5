"""What compiling a graph gives: a plan, and apart from it, the code that the plan's names mean."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from nextspeaker.errors import Problem
from nextspeaker.plan.plan import Plan

Function = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Bindings:
    """Where a plan's `call`s lead. Graphs with the same plan may have different bindings."""

    graph: str = ""  # its name
    folder: str = ""  # where its modules are looked for first
    functions: Mapping[str, Function] = field(default_factory=dict)  # given as objects, by `call`
    children: Mapping[str, "Bindings"] = field(default_factory=dict)  # those that name any code
    # True for a graph that was read back from a store, whose folder may be out of date.
    from_store: bool = False
    lost: tuple[str, ...] = ()  # calls whose objects are gone, and which no import may replace


@dataclass(frozen=True, eq=False, kw_only=True)
class CompiledGraph:
    plan: Plan
    children: Mapping[str, "CompiledGraph"]  # by graph speaker
    definition: bytes  # the keys as they were written, as JSON
    yaml: str = ""
    folder: str = ""
    functions: Mapping[str, Function] = field(default_factory=dict)
    warnings: tuple[Problem, ...] | None = None  # None until a stored graph has been linted
    from_store: bool = False

    @cached_property
    def bindings(self) -> Bindings:
        children = {name: it.bindings for name, it in self.children.items() if it.plan.names_code}
        return Bindings(self.plan.name, self.folder, self.functions, children, self.from_store)

    @cached_property
    def family(self) -> tuple["CompiledGraph", ...]:
        """Every graph that this one includes, each after its own children, and then itself."""
        below = (one for child in self.children.values() for one in child.family)
        return (*dict.fromkeys(below), self)
