"""What a drawing of a graph holds, whatever its format. Names are labels, and never ids."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from nextspeaker.analysis.stats import Stats
from nextspeaker.base.text import excerpt
from nextspeaker.plan.edges import Edge
from nextspeaker.plan.names import END
from nextspeaker.plan.plan import Plan, Speaker

Style = Literal["plain", "faint", "taken", "refused", "approval", "search", "member"]

_UNITS = (("d", 86_400), ("h", 3600), ("m", 60))
_MAX_REFUSALS = 30
_START = "start"


class Node(NamedTuple):
    id: str
    label: str
    kind: str  # a speaker's kind, or "start", "end", "stranger" or "searched"
    team: str = ""
    current: bool = False
    group: str = ""  # of a member: the id of the group in whose box it is drawn
    join: str = ""  # of a group, such as "waits for 2 of 3"


class Arrow(NamedTuple):
    source: str
    target: str
    label: str = ""
    style: Style = "plain"
    both_ways: bool = False


class Diagram(NamedTuple):
    nodes: list[Node]
    arrows: list[Arrow]

    @property
    def teams(self) -> dict[str, list[Node]]:
        """Those in no team are under "". Members are not here, as they go with their group."""
        teams: dict[str, list[Node]] = {"": []}
        for node in self.nodes:
            if not node.group:
                teams.setdefault(node.team, []).append(node)
        return teams

    @property
    def members(self) -> dict[str, list[Node]]:
        """By the id of their group."""
        members: dict[str, list[Node]] = {}
        for node in self.nodes:
            if node.group:
                members.setdefault(node.group, []).append(node)
        return members


def diagram_of(plan: Plan, path: Stats | None = None) -> Diagram:
    """With the `path` of one conversation, it shows what was taken and what was refused."""
    path = path or Stats()
    ids = {name: f"n{index}" for index, name in enumerate([*plan.speakers, END])}
    nodes = [
        Node(_START, "", "start"),
        *_speaker_nodes(plan, ids, path),
        Node(ids[END], END, "end"),
    ]
    arrows = [Arrow(_START, ids[plan.start]), *_paired(_edge_arrows(plan, ids, path))]
    arrows += [Arrow(node.group, node.id, style="member") for node in nodes if node.group]
    arrows += _approval_arrows(plan, ids)
    searched, searches = _searches(plan, ids, path)
    nodes += searched
    arrows += searches
    for (speaker, wanted, _), count in path.refusals.most_common(_MAX_REFUSALS):
        for name in (speaker, wanted):
            if name not in ids:
                ids[name] = f"n{len(ids)}"
                nodes.append(Node(ids[name], excerpt(name) or "?", "stranger"))
        arrows.append(Arrow(ids[speaker], ids[wanted], f"refused ×{count}", "refused"))
    return Diagram(nodes, arrows)


def _speaker_nodes(plan: Plan, ids: dict[str, str], path: Stats) -> Iterator[Node]:
    """A member is drawn in each of its groups. Its own arrows touch only the first of those."""
    team_of: dict[str, str] = {}  # a drawing can put a speaker in only one
    for team, members in plan.teams.items():
        team_of = dict.fromkeys(members, team) | team_of
    on_floor = path.floor if not path.endings else ""
    drawn = set()
    for name, speaker in plan.speakers.items():
        if name in plan.members:
            continue
        team = team_of.get(name, "")
        yield Node(ids[name], name, speaker.kind, team, name == on_floor, join=_join(speaker))
        for member in speaker.members:
            node_id = f"{ids[member]}_{ids[name]}" if member in drawn else ids[member]
            yield Node(node_id, member, plan.speakers[member].kind, group=ids[name])
            drawn.add(member)


def _join(speaker: Speaker) -> str:
    if not (count := len(speaker.members)):
        return ""
    if speaker.join == count:
        return "waits for all"
    return "waits for any" if speaker.join == 1 else f"waits for {speaker.join} of {count}"


def _edge_arrows(plan: Plan, ids: dict[str, str], path: Stats) -> list[Arrow]:
    arrows = []
    off_the_floor = _only_approve(plan)
    for source, targets in plan.edges.items():
        speaker = plan.speakers[source]
        for target, edges in targets.items():
            if source in off_the_floor and edges[0].implied:
                continue
            notes = [" or ".join(map(_condition, edges)) if all(map(_condition, edges)) else ""]
            if speaker.timeout and speaker.on_timeout == target:
                notes.append(f"or after {_duration(speaker.timeout)}")
            unwritten = target == END and len(targets) > 1 and edges[0].implied
            style: Style = "faint" if unwritten or path.conversations else "plain"
            if count := path.edges[source, target]:
                style = "taken"
                notes.append(f"×{count}")
            arrows.append(Arrow(ids[source], ids[target], ", ".join(filter(None, notes)), style))
    return arrows


def _only_approve(plan: Plan) -> set[str]:
    """Seats that decide on calls and never get the floor, so never take the END that is implied."""
    approvers = {tool.approve.by for tool in plan.tools.values() if tool.approve}
    return approvers.difference([plan.start], *plan.edges.values())


def _approval_arrows(plan: Plan, ids: dict[str, str]) -> Iterator[Arrow]:
    for name, speaker in plan.speakers.items():
        for tool in speaker.tools:
            if approve := plan.tools[tool].approve:
                condition = f" if {excerpt(approve.when, 120)}" if approve.when else ""
                label = f"approval of {tool}{condition}"
                yield Arrow(ids[name], ids[approve.by], label, "approval")


def _searches(plan: Plan, ids: dict[str, str], path: Stats) -> tuple[list[Node], list[Arrow]]:
    """Their ids are apart from the speakers', since a collection may have a speaker's name."""
    nodes: dict[tuple[str, str], Node] = {}
    arrows = []
    for name, speaker in plan.speakers.items():
        count = path.speakers[name].searches if name in path.speakers else 0
        for verb, label in _searched_by(speaker):
            node = nodes.setdefault((verb, label), Node(f"s{len(nodes)}", label, "searched"))
            arrows.append(
                Arrow(ids[name], node.id, f"{verb} ×{count}" if count else verb, "search")
            )
    return list(nodes.values()), arrows


def _searched_by(speaker: Speaker) -> Iterator[tuple[str, str]]:
    for collection in speaker.knowledge.collections if speaker.knowledge else ():
        yield "searches", collection
    if speaker.searches and (recall := speaker.memory.recall):
        yield "recalls", f"messages by {excerpt(recall.by)}" if recall.by else "older messages"


def _paired(arrows: list[Arrow]) -> list[Arrow]:
    """Two like arrows between a pair become one with two heads."""
    kept: dict[Arrow, bool] = {}
    for arrow in arrows:
        opposite = arrow._replace(source=arrow.target, target=arrow.source)
        if opposite in kept and not arrow.label:
            kept[opposite] = True
        else:
            kept[arrow] = False
    return [arrow._replace(both_ways=both_ways) for arrow, both_ways in kept.items()]


def _condition(edge: Edge) -> str:
    return ", ".join(filter(None, [excerpt(edge.when, 120), f"max {edge.max}" if edge.max else ""]))


def _duration(seconds: float) -> str:
    whole = (f"{seconds / size:g}{unit}" for unit, size in _UNITS if seconds % size == 0)
    return next(whole, f"{seconds:g}s")
