"""Warnings that `check --strict` lets pass, since graphs that have them already pass it."""

import re
from collections.abc import Mapping

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.spec import GraphSpec, ToolSpec
from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted
from nextspeaker.plan.guards import reads_data
from nextspeaker.plan.names import END
from nextspeaker.plan.plan import CODE_KINDS, Fallback, Plan, RepairStepName, Speaker
from nextspeaker.plan.variables import HISTORY

CAUTIONS = frozenset(
    {"single_braces", "nothing_sets", "repair_may_act", "ignored_key", "group_cannot_choose"}
)

_IN_SINGLE_BRACES = re.compile(r"(?<!\{)\{(\w{1,100})\}(?!\})")
# A model that is picked in error still decides whether to call a tool, while a function just runs.
_BLIND_STEPS = ("round_robin", "random")
_GUESSING_STEPS = ("select", *_BLIND_STEPS)
_LAST_STEPS = ("round_robin", "random", "manual", "stop")  # these never pass


def caution(plan: Plan, report: Report) -> None:
    variables = {name.casefold() for name in plan.variables}
    _single_braces(plan.task, variables, ("task",), report)
    for name, speaker in plan.speakers.items():
        where = ("speakers", name)
        _single_braces(
            speaker.instructions, {*variables, HISTORY}, (*where, "instructions"), report
        )
        fields = {it.casefold() for it in speaker.output.fields} if speaker.output else set()
        unset = [it for it in speaker.sets if it.casefold() not in fields]
        if speaker.kind == "llm" and unset and not speaker.tools:
            message = f"{quoted(name)} is a model with no tool or field that sets {listed(unset)}"
            advice = "add it to `output`, or to a tool's Reply(variables=...), or remove `sets`"
            report.warn((*where, "sets"), "nothing_sets", message, advice)
    _repairs_that_act(plan, report)


def caution_on_offered_tools(tools: Mapping[str, ToolSpec], report: Report) -> None:
    for name, tool in tools.items():
        is_offered = tool.call and ":" not in tool.call
        for key in ("description", "timeout"):
            if is_offered and key in tool.model_fields_set:
                message = f"{quoted(tool.call)} is the config's tool, and has the config's {key}"
                report.warn(("tools", name, key), "ignored_key", message, "move it there")


def caution_on_groups(spec: GraphSpec, plan: Plan, report: Report) -> None:
    for name, keys in spec.speakers.items():
        where = ("speakers", name, "routing")
        if keys.routing and name in plan.members:
            message = f"{quoted(name)} is a member of a group, so it never hands off"
            report.warn(where, "ignored_key", message, "remove `routing`, or move it to the group")
        elif keys.routing and keys.kind == "parallel":
            for key in (it for it in ("hints", "on_illegal") if getattr(keys.routing, it)):
                message = f"{quoted(name)} is a group, so it gives no hints"
                report.warn((*where, key), "ignored_key", message, f"remove `{key}`")
    for written in spec.transitions or {}:
        if (group := plan.roster.find(written)) and plan.speakers[group].kind == "parallel":
            _edge_that_is_always_open(spec, plan, written, group, report)


def _edge_that_is_always_open(
    spec: GraphSpec, plan: Plan, written: str, group: str, report: Report
) -> None:
    """An edge with no guard reads like an "else", but it stays open beside those that have one."""
    edges = plan.edges[group]
    speakers = [name for name in edges if name != END]
    always = [name for name in speakers if any(not (it.when or it.max) for it in edges[name])]
    own_targets = {plan.roster.find_target(it.to) for it in (spec.transitions or {})[written]}
    has_own_steps = any(it and it.on_missing for it in (spec.routing, spec.speakers[group].routing))
    advice = "give each edge a guard, so that only one is open at a time"
    if always and len(speakers) > 1 and not has_own_steps:
        outcome = f"routing.on_missing chooses among {listed(speakers)}"
        advice += ", or set on_missing if that is meant"
    elif always and len(speakers) == 1 and END in own_targets:
        outcome = "its edge to END is never taken"
    else:
        return
    message = (
        f"the group {quoted(group)} gives no hint, and its edge to {quoted(always[0])} "
        f"is always open, so {outcome}"
    )
    report.warn(("transitions", written), "group_cannot_choose", message, advice)


def _single_braces(text: str, known: set[str], where: Where, report: Report) -> None:
    for name in dict.fromkeys(_IN_SINGLE_BRACES.findall(text)):
        if name.casefold() in known:
            message = f"{{{name}}} is not filled in"
            report.warn(where, "single_braces", message, "write {{" + name + "}}")


def _repairs_that_act(plan: Plan, report: Report) -> None:
    """One warning for each speaker who runs code, and who may be picked though nobody named it."""
    picks: dict[str, list[tuple[str, str]]] = {}  # by target: who it may follow, and by which step
    risky_steps = {name: _risky_steps(plan, it) for name, it in plan.speakers.items()}
    for source, speaker in plan.speakers.items():
        targets = [name for name in plan.edges[source] if name != END]
        steps = _steps_tried(speaker) if len(targets) > 1 else []
        for target in targets:
            by_data = all(reads_data([edge]) for edge in plan.edges[source][target])
            if not (by_data or target in plan.gates.get(source, ())):
                risky = risky_steps[target]
                picks.setdefault(target, []).extend((source, it) for it in risky if it in steps)
    for target, found in picks.items():
        if found:
            sources, names = (dict.fromkeys(column) for column in zip(*found, strict=True))
            acts = "has a member that runs" if plan.speakers[target].members else "runs"
            message = (
                f"{quoted(target)} {acts} code, and {' or '.join(names)} can pick it after "
                f"{listed(sources)}, though nobody named it"
            )
            advice = "add a rule, or leave that out of routing.on_missing and on_illegal"
            if all(plan.speakers[it].kind == "parallel" for it in sources):
                advice = "a group names nobody, so give that edge a guard that reads `replies`"
            report.warn(("speakers", target), "repair_may_act", message, advice)


def _risky_steps(plan: Plan, target: Speaker) -> tuple[str, ...]:
    speakers = [target, *(plan.speakers[name] for name in target.members)]
    if any(it.kind in CODE_KINDS for it in speakers):
        return _GUESSING_STEPS
    return _BLIND_STEPS if any(it.tools for it in speakers) else ()


def _steps_tried(speaker: Speaker) -> list[RepairStepName | Fallback]:
    """No seat or group makes an illegal handoff. A seat with `require_next` always names one."""
    tried = []
    for steps in (
        () if speaker.require_next else speaker.routing.on_missing,
        () if speaker.kind in ("human", "parallel") else speaker.routing.on_illegal,
    ):
        for step in steps:
            tried.append(step)
            if step in _LAST_STEPS:
                break
    return tried
