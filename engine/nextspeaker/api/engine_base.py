"""What all of Engine's methods build on: the open runtime, and one tenant's view of it."""

from contextlib import nullcontext

from nextspeaker.api import arguments
from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.config.schema import Config
from nextspeaker.authoring.graph import Graph, compiled_of
from nextspeaker.conversation.state import DEFAULT_TENANT, Address, State
from nextspeaker.conversation.views import Conversation, conversation_view
from nextspeaker.errors import UnavailableError
from nextspeaker.runtime.journal import Admit, Request
from nextspeaker.runtime.runtime import Runtime


class EngineBase:
    _config: Config
    _tenant: str = DEFAULT_TENANT
    _admit: Admit = staticmethod(nullcontext)  # a host's cap on running conversations
    _root: "EngineBase"  # a tenant's view is a copy, and shares the original's runtime
    _open: Runtime | None = None

    @property
    def _runtime(self) -> Runtime:
        if self._root._open is None:
            message = "the engine is not open: it has stopped, or `async with` is missing"
            raise UnavailableError(message, "ENGINE_STOPPED")
        return self._root._open

    def _address(self, conversation_id: str) -> Address:
        return Address(self._tenant, arguments.conversation_id(conversation_id))

    async def _load(self, conversation_id: str) -> State:
        return await self._runtime.journal.load(self._address(conversation_id))

    async def _graph(self, graph: Graph | str) -> CompiledGraph:
        if isinstance(graph, Graph):
            return compiled_of(graph)
        return await self._runtime.catalog.named(self._tenant, arguments.identifier("graph", graph))

    def _request(self, request_id: str, *call: str) -> Request:
        """`call` names what is asked, so one id may serve several calls without mixing them up.

        An id holds no line break, so no two calls have the same key. A create's key is its bare id.
        """
        request_id = arguments.identifier("request_id", request_id, optional=True)
        return Request(request_id and "\n".join([*call, request_id]), self._admit)

    async def _view(self, state: State) -> Conversation:
        plan = await self._runtime.catalog.plan_of(state)
        return conversation_view(plan, state, await self._runtime.store.participants(state.address))
