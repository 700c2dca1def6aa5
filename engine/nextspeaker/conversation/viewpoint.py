"""One viewer's sight of a whole log, in which the graph may have changed.

An event is judged by the plan that it happened on, and for the name that the viewer had then. So a
later audience opens nothing that is past, and a speaker who was not there hears only what was
public. What is shown is then put into present names, since a person's token knows only those.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from nextspeaker.conversation.events import Delta, Event, GraphChanged, Message
from nextspeaker.conversation.lineage import GraphChange, in_present_names, since
from nextspeaker.conversation.visibility import OPERATOR, PUBLIC, event_for, message_for
from nextspeaker.plan.plan import Plan


class Viewpoint:
    def __init__(
        self, viewer: str, plan: Plan, changes: Sequence[GraphChange], earlier: Mapping[str, Plan]
    ) -> None:
        """`viewer` is named as in `plan`. `earlier` has the plans before `changes`, by version."""
        self._viewer = viewer
        self._plan = plan
        self._changes = [] if viewer == OPERATOR else list(changes)
        self._earlier = dict(earlier)

    def is_behind(self, event: Event) -> bool:
        """Whether the event is a change of graph that it must `follow` first."""
        if not isinstance(event.body, GraphChanged) or self._viewer == OPERATOR:
            return False
        return not self._changes or event.seq > self._changes[-1].seq

    def follow(self, change: GraphChange, plan: Plan) -> None:
        """The viewer stays the same speaker, whoever has its name from now on."""
        self._changes.append(change)
        self._earlier[change.previous_version], self._plan = self._plan, plan
        self._viewer = change.name_after(self._viewer) or PUBLIC

    def event(self, event: Event) -> Event | None:
        if not self._changes:
            return event_for(self._plan, self._viewer, event)
        if isinstance(event.body, Delta):
            return self._delta(event, event.body)
        later = since(event.seq, self._changes)
        plan = self._earlier[later[0].previous_version] if later else self._plan
        heard = event_for(plan, self._viewer_before(later), event)
        return heard and in_present_names(heard, later)

    def message(self, seq: int, message: Message) -> Message | None:
        later = since(seq, self._changes)
        heard = message_for(self._viewer_before(later), message)
        return heard and in_present_names(heard, later)

    def _viewer_before(self, changes: Sequence[GraphChange]) -> str:
        viewer = self._viewer
        for change in reversed(changes):
            viewer = change.name_before(viewer) or PUBLIC
        return viewer

    def _delta(self, event: Event, delta: Delta) -> Event | None:
        """In the turn of a change it may be from either side of that, so both must let it pass."""
        if delta.speaker not in self._plan.speakers:
            return None
        viewer, speaker = self._viewer, delta.speaker
        for change in reversed(self._changes):
            if change.turn < delta.turn:
                break
            viewer = change.name_before(viewer) or PUBLIC
            if (name := change.name_before(speaker)) is None:
                return None
            as_then = replace(event, body=replace(delta, speaker=(speaker := name)))
            if not event_for(self._earlier[change.previous_version], viewer, as_then):
                return None
        return event_for(self._plan, self._viewer, event)
