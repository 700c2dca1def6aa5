"""The errors in what guards read of a turn: a group gives `replies`, and no other speaker does."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.spec import GraphSpec
from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted
from nextspeaker.plan.guards import Guard, GuardError, compile_guard
from nextspeaker.plan.names import EVERYONE
from nextspeaker.plan.output import Output
from nextspeaker.plan.plan import Plan

_REPLY_KEYS = ("speaker", "text", "data")


class _Use(NamedTuple):
    """A guard on an edge from one speaker."""

    source: str
    guard: Guard
    where: Where
    by_wildcard: bool


def check_group_guards(spec: GraphSpec, plan: Plan, report: Report) -> None:
    for use in _uses(spec, plan):
        if report.has_error_at(use.where):
            continue
        speaker = plan.speakers[use.source]
        if speaker.kind != "parallel":
            if use.guard.reads_replies:
                _refuse(use, "replies", "is not a group", "read `text` or `data`", report)
        elif use.guard.reads_data or "text" in use.guard.syntax.reads:
            read, example = ("data", "r.data.ok") if use.guard.reads_data else ("text", "r.text")
            advice = f"read `replies`, where each has its own, as in {example}"
            _refuse(use, read, "is a group, which has none", advice, report)
        elif speaker.members:
            _check_reply_names(use, speaker.members, report)
            _check_fields(use, _outputs_of(speaker.members, spec, plan), report)


def _uses(spec: GraphSpec, plan: Plan) -> Iterator[_Use]:
    """From the plan's edges, since `forbidden` or a more exact entry may undo a wildcard's."""
    places: dict[tuple[str, str], list[Where]] = {}
    for written, entries in (spec.transitions or {}).items():
        for index, entry in enumerate(entries):
            key = (plan.roster.find(written) or written, entry.when)
            places.setdefault(key, []).append(("transitions", written, index, "when"))
    for source, targets in plan.edges.items():
        for when in dict.fromkeys(it.when for pair in targets.values() for it in pair if it.when):
            by_wildcard = (source, when) not in places
            with suppress(GuardError):  # which `checks` reports
                guard = compile_guard(when)
                for where in places[EVERYONE if by_wildcard else source, when]:
                    yield _Use(source, guard, where, by_wildcard)


def _refuse(use: _Use, read: str, cause: str, advice: str, report: Report) -> None:
    if use.by_wildcard:
        advice = f'write this edge for each speaker that it suits, and not under "{EVERYONE}"'
    message = f"the guard reads `{read}`, but {quoted(use.source)} {cause}"
    report.error(use.where, "bad_guard", message, advice)


def _check_reply_names(use: _Use, members: tuple[str, ...], report: Report) -> None:
    syntax = use.guard.syntax
    for key in sorted({read.partition(".")[0] for read in syntax.reply_reads} - {*_REPLY_KEYS}):
        message = f"a reply has no {quoted(key)}"
        advice = f"read its {listed(_REPLY_KEYS)}; a field of its output is data.{key}"
        report.error(use.where, "bad_guard", message, advice)
    if not use.by_wildcard:  # which may be meant for another group's member
        for name in sorted(syntax.reply_speakers.difference(members)):
            report.unknown(use.where, "member", name, members)


def _outputs_of(members: tuple[str, ...], spec: GraphSpec, plan: Plan) -> dict[str, Output | None]:
    """Empty if a member's schema has a fault, since its fields are then not known."""
    outputs = {name: plan.speakers[name].output for name in members}
    untyped = (spec.speakers[name] for name, output in outputs.items() if output is None)
    has_fault = any(it.output is not None or it.output_schema is not None for it in untyped)
    return {} if has_fault else outputs


def _check_fields(use: _Use, outputs: Mapping[str, Output | None], report: Report) -> None:
    syntax = use.guard.syntax
    # A guard that looks at who replied, or at which fields there are, may well pass over the rest.
    tells_members_apart = syntax.tests_reply_fields or {"speaker", "data"} & syntax.reply_reads
    for read in sorted(it for it in syntax.reply_reads if it.startswith("data.")):
        field = read.removeprefix("data.")
        without = [name for name, it in outputs.items() if not (it and it.may_have(field))]
        if not without:
            continue
        if not any(outputs.values()):
            message = f"the guard reads `{read}`, but no member of {quoted(use.source)} has output"
            report.error(use.where, "bad_guard", message, "give them one")
        elif len(without) == len(outputs):
            known = {name: None for it in outputs.values() if it for name in it.fields}
            report.unknown(use.where, "field", field, known)
        elif not tells_members_apart:
            message = f"the guard can fail on a reply from {listed(without)}, with no `{read}`"
            advice = f"add the field to each `output`, or write has(r.{read}) && r.{read}"
            report.warn(use.where, "guard_may_fail", message, advice)
