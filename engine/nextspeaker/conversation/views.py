"""What the engine tells its callers about conversations and graphs."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Self, TypeVar

from msgspec import Struct

from nextspeaker.authoring.graph import Graph
from nextspeaker.conversation import open_edges
from nextspeaker.conversation.events import (
    NO_USAGE,
    EndReason,
    Message,
    Paused,
    Role,
    Usage,
    Waiting,
)
from nextspeaker.conversation.state import State, Status
from nextspeaker.errors import Problem

_Item = TypeVar("_Item")


class Page(list[_Item]):
    """A list that may be the start of a longer one. `next_page_token` is "" on the last page."""

    def __init__(self, items: Iterable[_Item], next_page_token: str = "") -> None:
        super().__init__(items)
        self.next_page_token = next_page_token


class Participant(Struct, frozen=True, kw_only=True):
    """Someone who has spoken. A human seat has one for each author."""

    speaker: str
    author: str = ""
    role: Role


class Conversation(Struct, frozen=True, kw_only=True):
    """Where a conversation stands as of event `last_seq`."""

    id: str
    graph: str
    graph_version: str
    status: Status
    speaker: str = ""
    allowed: tuple[str, ...] = ()
    turns: int = 0
    last_seq: int = 0
    participants: tuple[Participant, ...] = ()
    usage: Usage = NO_USAGE
    variables: dict[str, Any] = {}
    waiting: Waiting | None = None
    paused: Paused | None = None
    end_reason: EndReason | None = None
    parent_id: str = ""
    child_id: str = ""
    create_time: datetime
    update_time: datetime

    @classmethod
    def of(cls, graph: Graph, state: State, participants: Iterable[Participant]) -> Self:
        ended = state.status is Status.ENDED
        return cls(
            id=state.id,
            graph=state.graph,
            graph_version=state.graph_version,
            status=state.status,
            speaker="" if ended else state.speaker,
            allowed=() if ended else _allowed(graph, state),
            turns=state.turns,
            last_seq=state.last_seq,
            participants=tuple(participants),
            usage=state.usage,
            variables=state.variables,
            waiting=state.waiting,
            paused=state.paused,
            end_reason=state.end_reason,
            parent_id=state.parent_id,
            child_id=state.child_id if state.has_live_child else "",
            create_time=state.create_time,
            update_time=state.update_time,
        )


def _allowed(graph: Graph, state: State) -> tuple[str, ...]:
    return state.waiting.allowed if state.waiting else open_edges.allowed(graph, state)


class Window(Struct, frozen=True, kw_only=True):
    """What a viewer remembers. `tokens` is what `messages` take, with their labels."""

    messages: tuple[Message, ...] = ()
    summary: str = ""
    text: str = ""
    tokens: int = 0


class SpeakerInfo(Struct, frozen=True, kw_only=True):
    name: str
    kind: str
    description: str = ""
    targets: tuple[str, ...] = ()


class GraphInfo(Struct, frozen=True, kw_only=True):
    """A graph that conversations can be started on by name."""

    name: str
    version: str
    description: str = ""
    start: str
    speakers: tuple[SpeakerInfo, ...] = ()
    yaml: str = ""
    warnings: tuple[Problem, ...] = ()

    @classmethod
    def summary_of(cls, graph: Graph) -> Self:
        return cls(
            name=graph.name,
            version=graph.version,
            description=graph.spec.description,
            start=graph.start,
        )

    @classmethod
    def of(cls, graph: Graph) -> Self:
        return cls(
            name=graph.name,
            version=graph.version,
            description=graph.spec.description,
            start=graph.start,
            speakers=tuple(
                SpeakerInfo(
                    name=name,
                    kind=speaker.kind,
                    description=speaker.description,
                    targets=tuple(graph.edges[name]),
                )
                for name, speaker in graph.spec.speakers.items()
            ),
            yaml=graph.yaml,
            warnings=graph.warnings,
        )
