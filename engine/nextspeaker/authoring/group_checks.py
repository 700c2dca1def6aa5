"""The errors in groups, and in what the rest of a graph says of their members."""

from collections.abc import Iterator

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.groups import Groups
from nextspeaker.authoring.spec import FallbackSpec, GraphSpec, RoutingSpec
from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted
from nextspeaker.plan.names import Roster

_MOST_MEMBERS = 100  # each reply is stored with the state of them all


def check_groups(spec: GraphSpec, roster: Roster, groups: Groups, report: Report) -> None:
    for group, members in groups.members.items():
        _check_member_list(group, spec, roster, report)
        _check_join(group, spec, report)
        _check_sets(group, members, spec, report)
    for member, its_groups in groups.of_member.items():
        _check_member_seat(member, its_groups[0], spec, report)
    for where, spelling in _given_the_floor(spec):
        if (name := roster.find(spelling)) in groups.of_member:
            its_groups = groups.of_member[name]
            message = f"{quoted(name)} is a member of {listed(its_groups)}, so never has the floor"
            advice = "name the group instead, or use a second speaker outside it"
            report.error(where, "member_on_floor", message, advice)


def check_opening(spec: GraphSpec, groups: Groups, start: str, report: Report) -> None:
    if spec.opening and start in groups.members:
        message = f"the start, {quoted(start)}, is a group, which cannot say an opening"
        report.error(("opening",), "wrong_kind", message, "use `task`, or set another `start`")


def _check_member_list(group: str, spec: GraphSpec, roster: Roster, report: Report) -> None:
    if (count := len(spec.speakers[group].speakers)) > _MOST_MEMBERS:
        message = f"{quoted(group)} has {count} members, and a group may have {_MOST_MEMBERS}"
        report.error(("speakers", group, "speakers"), "bad_value", message, "split it in two")
    seen = set()
    for index, spelling in enumerate(spec.speakers[group].speakers):
        where = ("speakers", group, "speakers", index)
        if (name := roster.find(spelling)) is None:
            known = (it for it, keys in spec.speakers.items() if keys.kind != "parallel")
            report.unknown(where, "member", spelling, known)
        elif name == group:
            report.error(where, "nested_group", f"{quoted(group)} lists itself", "remove it")
        elif spec.speakers[name].kind == "parallel":
            message = f"{quoted(name)} is a group, so it cannot be a member of {quoted(group)}"
            advice = "list its members here, or move it into a speaker of `kind: graph`"
            report.error(where, "nested_group", message, advice)
        elif name in seen:
            message = f"{quoted(group)} lists {quoted(name)} twice"
            report.error(where, "duplicate_member", message, "remove one")
        seen.add(name)


def _check_join(group: str, spec: GraphSpec, report: Report) -> None:
    keys = spec.speakers[group]
    if isinstance(keys.join, int) and keys.join > (count := len(keys.speakers)) > 0:
        message = f"{quoted(group)} waits for {keys.join} replies, but can get only {count}"
        advice = f"write all, any, or a number up to {count}"
        report.error(("speakers", group, "join"), "bad_value", message, advice)


def _check_sets(group: str, members: tuple[str, ...], spec: GraphSpec, report: Report) -> None:
    """Fields, tools, posts and child graphs can all change only what the speaker `sets`."""
    setters: dict[str, str] = {}
    for member in members:
        for index, variable in enumerate(spec.speakers[member].sets):
            if (first := setters.setdefault(variable.casefold(), member)) != member:
                message = (
                    f"{quoted(first)} and {quoted(member)} speak at once in {quoted(group)}, "
                    f"and both set {quoted(variable)}"
                )
                advice = "give each its own variable, or read `replies` in the group's guards"
                where = ("speakers", member, "sets", index)
                report.error(where, "shared_variable", message, advice)


def _check_member_seat(member: str, group: str, spec: GraphSpec, report: Report) -> None:
    def refuse(key: str, cause: str, advice: str) -> None:
        message = f"{quoted(member)} is a member of {quoted(group)}, so {cause}"
        report.error(("speakers", member, key), "member_key", message, advice)

    if (seat := spec.speakers[member]).kind != "human":
        return  # these keys are reported as being of the wrong kind
    if seat.require_next is not None:
        advice = "remove require_next, and read its `output` in the group's guards"
        refuse("require_next", "it cannot name who is next", advice)
    if seat.on_timeout is not None:
        advice = "remove on_timeout; a member that times out is left out of `replies`"
        refuse("on_timeout", "its timeout cannot move the floor", advice)
    if seat.when_busy == "queue":
        advice = "use note, interrupt or reject"
        refuse("when_busy", "a post cannot be queued as its turn", advice)


def _given_the_floor(spec: GraphSpec) -> Iterator[tuple[Where, str]]:
    """Each name that is written where only a speaker who can have the floor may stand."""
    if spec.start is not None:
        yield ("start",), spec.start
    for source, edges in (spec.transitions or {}).items():
        yield ("transitions", source), source
        yield from ((("transitions", source, index), it.to) for index, it in enumerate(edges))
    for source, targets in spec.forbidden.items():
        yield ("forbidden", source), source
        yield from ((("forbidden", source, index), it) for index, it in enumerate(targets))
    yield from _fallbacks(spec.routing, ("routing",))
    for name, speaker in spec.speakers.items():
        if speaker.on_timeout is not None:
            yield ("speakers", name, "on_timeout"), speaker.on_timeout
        if speaker.routing:
            yield from _fallbacks(speaker.routing, ("speakers", name, "routing"))


def _fallbacks(routing: RoutingSpec, where: Where) -> Iterator[tuple[Where, str]]:
    for key in ("on_illegal", "on_missing"):
        for index, step in enumerate(getattr(routing, key) or ()):
            if isinstance(step, FallbackSpec):
                yield (*where, key, index), step.fallback
