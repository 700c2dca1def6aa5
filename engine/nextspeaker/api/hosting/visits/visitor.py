"""Which conversation a visit is to, and through which seat."""

from dataclasses import dataclass

from nextspeaker.api import arguments, viewing
from nextspeaker.api.engine import Engine
from nextspeaker.api.shortcuts import check_graph
from nextspeaker.conversation.events import Message, Waiting
from nextspeaker.conversation.lineage import GraphChange
from nextspeaker.conversation.state import State
from nextspeaker.conversation.values import Role, WaitReason
from nextspeaker.conversation.viewpoint import Viewpoint
from nextspeaker.conversation.visibility import PUBLIC
from nextspeaker.plan.names import name_key


@dataclass(frozen=True, slots=True)
class Place:
    graph: str
    conversation_id: str
    seats: tuple[str, ...]
    exists: bool
    labels: dict[str, str]
    graph_changes: tuple[GraphChange, ...] = ()


async def existing_place(engine: Engine, graph: str, conversation_id: str) -> Place:
    state = await engine._load(conversation_id)
    check_graph(state.id, state.graph, graph)
    seats = (await engine._runtime.catalog.plan_of(state)).family_seats
    return Place(graph, conversation_id, seats, True, state.labels, state.graph_changes)


async def new_place(engine: Engine, graph: str, conversation_id: str) -> Place:
    seats = (await engine._graph(graph)).plan.family_seats
    conversation_id = arguments.new_conversation_id(conversation_id, "")
    return Place(graph, conversation_id, seats, exists=False, labels={})


@dataclass(frozen=True, slots=True)
class Visitor:
    engine: Engine
    place: Place
    seat: str  # "" if the graph has none, and then they hear what is public
    author: str

    async def load(self) -> State:
        state = await self.engine._load(self.place.conversation_id)
        check_graph(state.id, state.graph, self.place.graph)  # another may have just started it
        return state

    async def viewpoint_in(self, state: State) -> Viewpoint:
        catalog = self.engine._runtime.catalog
        if self.seat:
            return await viewing.viewpoint_of(catalog, state, self.seat)
        return await viewing.viewpoint_as(catalog, state, PUBLIC)

    def sits_in(self, seat: str) -> bool:
        """A child may spell the name in its own way."""
        return name_key(seat) == name_key(self.seat)

    def wrote(self, message: Message) -> bool:
        """A visitor who gives no name stands for everyone in the seat."""
        is_from_seat = message.role is Role.HUMAN and self.sits_in(message.speaker)
        return is_from_seat and self.author in ("", message.author)

    def is_asked_to_post(self, waiting: Waiting) -> bool:
        is_post = waiting.reason is WaitReason.POST and not waiting.approval
        return is_post and self.sits_in(waiting.speaker)
