"""Reading a log as one viewer."""

from nextspeaker.api import arguments
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.lineage import GraphChange
from nextspeaker.conversation.state import State
from nextspeaker.conversation.viewpoint import Viewpoint
from nextspeaker.runtime.catalog import Catalog


async def viewpoint_of(catalog: Catalog, state: State, spelling: str) -> Viewpoint:
    plan = await catalog.plan_of(state)
    viewer = arguments.viewer(plan, spelling)
    earlier = await catalog.earlier_plans(state) if viewer and state.graph_changes else {}
    return Viewpoint(viewer, plan, state.graph_changes, earlier)


async def catch_up(viewpoint: Viewpoint, catalog: Catalog, tenant: str, event: Event) -> None:
    """For an event that the viewpoint `is_behind`."""
    assert event.graph_changed is not None
    plan = await catalog.plan_at(tenant, event.graph_changed.graph_version)
    viewpoint.follow(GraphChange.of(event.seq, event.graph_changed), plan)
