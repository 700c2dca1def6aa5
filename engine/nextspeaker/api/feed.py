"""Engine's method that reads the feed."""

from collections.abc import AsyncGenerator, Mapping

from nextspeaker.api import arguments
from nextspeaker.api.engine_base import EngineBase
from nextspeaker.conversation.feed import FeedItem


class FeedMethods(EngineBase):
    async def watch_feed(
        self,
        cursor: str = "",
        *,
        follow: bool = False,
        graph: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> AsyncGenerator[FeedItem, None]:
        """Each time that any conversation started, waited, paused, resumed, ended or was deleted.

        It starts after the item whose `cursor` is given, or at the oldest that is kept. It stops
        when it has caught up or, with `follow`, never.
        """
        after, follow = arguments.feed_position(cursor), arguments.flag("follow", follow)
        graph = arguments.identifier("graph", graph, optional=True)
        wanted = arguments.labels(labels).items()
        async for item in self._runtime.feed.stream(self._tenant, after, follow=follow):
            if graph in ("", item.graph) and wanted <= item.labels.items():
                yield item
