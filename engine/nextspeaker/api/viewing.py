"""Reading a log as one viewer."""

from nextspeaker.api import arguments
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.lineage import GraphChange
from nextspeaker.conversation.state import State
from nextspeaker.conversation.viewpoint import Viewpoint
from nextspeaker.runtime.catalog import Catalog


async def viewpoint_of(catalog: Catalog, state: State, spelling: str) -> Viewpoint:
    viewer = arguments.viewer(await catalog.plan_of(state), spelling)
    return await viewpoint_as(catalog, state, viewer)


async def viewpoint_as(catalog: Catalog, state: State, viewer: str) -> Viewpoint:
    earlier = await catalog.earlier_plans(state) if viewer and state.graph_changes else {}
    return Viewpoint(viewer, await catalog.plan_of(state), state.graph_changes, earlier)


async def catch_up(viewpoint: Viewpoint, catalog: Catalog, tenant: str, event: Event) -> None:
    """For an event that the viewpoint `is_behind`."""
    assert event.graph_changed is not None
    plan = await catalog.plan_at(tenant, event.graph_changed.graph_version)
    viewpoint.follow(GraphChange.of(event.seq, event.graph_changed), plan)
