"""Warnings that `check --strict` lets pass, since graphs that have them already pass it."""

import re
from collections.abc import Iterator

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted
from nextspeaker.plan.names import END
from nextspeaker.plan.plan import Plan, Speaker
from nextspeaker.plan.variables import HISTORY

CAUTIONS = frozenset({"single_braces", "nothing_sets", "repair_may_act"})

_IN_SINGLE_BRACES = re.compile(r"(?<!\{)\{(\w{1,100})\}(?!\})")
_GUESSING_STEPS = ("toward", "select", "round_robin", "random")
_LAST_STEPS = ("round_robin", "random", "manual", "stop")  # these never pass


def caution(plan: Plan, report: Report) -> None:
    variables = {name.casefold() for name in plan.variables}
    _single_braces(plan.task, variables, ("task",), report)
    for name, speaker in plan.speakers.items():
        where = ("speakers", name)
        _single_braces(
            speaker.instructions, {*variables, HISTORY}, (*where, "instructions"), report
        )
        if speaker.kind == "llm" and speaker.sets and not speaker.tools:
            message = f"{quoted(name)} is a model with no tools, so it cannot set anything"
            advice = "give it a tool that returns Reply(variables=...), or remove `sets`"
            report.warn((*where, "sets"), "nothing_sets", message, advice)
    _repairs_that_act(plan, report)


def _single_braces(text: str, known: set[str], where: Where, report: Report) -> None:
    for name in dict.fromkeys(_IN_SINGLE_BRACES.findall(text)):
        if name.casefold() in known:
            message = f"{{{name}}} is not filled in"
            report.warn(where, "single_braces", message, "write {{" + name + "}}")


def _repairs_that_act(plan: Plan, report: Report) -> None:
    """One warning for each speaker who runs code, and who may be picked though nobody named it."""
    sources: dict[str, dict[str, str]] = {}
    for source, speaker in plan.speakers.items():
        targets = [name for name in plan.edges[source] if name != END]
        if len(targets) > 1 and (step := next(_guesses(speaker), None)):
            for target in targets:
                if target not in plan.gates.get(source, ()):
                    sources.setdefault(target, {})[source] = step
    for target, steps in sources.items():
        speaker = plan.speakers[target]
        if speaker.kind == "function" or speaker.tools:
            does = "has tools" if speaker.tools else "is a function"
            message = (
                f"{quoted(target)} {does}, and a repair step such as {next(iter(steps.values()))} "
                f"can pick it after {listed(steps)}, though nobody named it"
            )
            advice = (
                "if it acts on the world, add a rule, or set `routing.on_missing` and "
                "`on_illegal` to back, manual, stop or a fallback"
            )
            report.warn(("speakers", target), "repair_may_act", message, advice)


def _guesses(speaker: Speaker) -> Iterator[str]:
    """A seat cannot make an illegal handoff, and one with `require_next` always names someone."""
    is_seat, routing = speaker.kind == "human", speaker.routing
    for steps in (
        () if speaker.require_next else routing.on_missing,
        () if is_seat else routing.on_illegal,
    ):
        for step in steps:
            if step in _GUESSING_STEPS:
                yield str(step)
            if step in _LAST_STEPS:
                break
