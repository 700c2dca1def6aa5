"""Engine's methods for graphs."""

from nextspeaker.api import listings
from nextspeaker.api.engine_base import EngineBase
from nextspeaker.api.views import GraphInfo, Page, graph_info
from nextspeaker.errors import GraphError, Problem


class GraphMethods(EngineBase):
    async def put_graph(self, yaml: str) -> GraphInfo:
        """Store a graph under its `name`. It is not trusted: it names only what `config` offers."""
        return graph_info(await self._runtime.catalog.put(self._tenant, yaml))

    async def check_graph(self, yaml: str) -> list[Problem]:
        """Every problem that `put_graph` would find in the text."""
        try:
            graph = await self._runtime.catalog.compile_untrusted(self._tenant, yaml)
        except GraphError as error:
            return list(error.problems)
        return list(graph.warnings or ())

    async def get_graph(self, name: str) -> GraphInfo:
        graph = await self._graph(name)
        return graph_info(await self._runtime.catalog.stored.with_warnings(self._tenant, graph))

    async def list_graphs(self, *, page_size: int = 0, page_token: str = "") -> Page[GraphInfo]:
        """By name, and without `speakers`, `yaml` or `warnings`."""
        return await listings.graphs(self._runtime, self._tenant, page_size, page_token)
