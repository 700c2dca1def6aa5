"""What callers are told about graphs, and how lists are paged."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.errors import Problem
from nextspeaker.plan.plan import Plan

_Item = TypeVar("_Item")


class Page(list[_Item]):
    """A list that may be the start of a longer one. `next_page_token` is "" on the last page.

    `total_size` is how many there are on all pages, where a call was asked to count them.
    """

    def __init__(
        self, items: Iterable[_Item], next_page_token: str = "", total_size: int = 0
    ) -> None:
        super().__init__(items)
        self.next_page_token = next_page_token
        self.total_size = total_size


class SpeakerInfo(Struct, frozen=True, kw_only=True):
    name: str
    kind: str
    description: str = ""
    targets: tuple[str, ...] = ()
    members: tuple[str, ...] = ()


class GraphInfo(Struct, frozen=True, kw_only=True):
    """A graph that conversations can be started on by name."""

    name: str
    version: str
    description: str = ""
    start: str
    speakers: tuple[SpeakerInfo, ...] = ()
    yaml: str = ""
    warnings: tuple[Problem, ...] = ()
    seats: tuple[str, ...] = ()


def graph_summary(plan: Plan) -> GraphInfo:
    return GraphInfo(
        name=plan.name, version=plan.version, description=plan.description, start=plan.start
    )


def graph_info(graph: CompiledGraph) -> GraphInfo:
    plan = graph.plan
    speakers = tuple(
        SpeakerInfo(
            name=name,
            kind=speaker.kind,
            description=speaker.description,
            targets=tuple(plan.edges[name]),
            members=speaker.members,
        )
        for name, speaker in plan.speakers.items()
    )
    return replace(
        graph_summary(plan),
        speakers=speakers,
        yaml=graph.yaml,
        warnings=graph.warnings or (),
        seats=plan.family_seats,
    )
