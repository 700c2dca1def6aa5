"""What all of Engine's methods build on: the open runtime, and one tenant's view of it."""

from contextlib import AbstractAsyncContextManager, nullcontext

from nextspeaker.api import arguments
from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.config.schema import Config
from nextspeaker.authoring.graph import Graph, compiled_of
from nextspeaker.conversation.state import DEFAULT_TENANT, Address, State
from nextspeaker.conversation.views import Conversation, conversation_view
from nextspeaker.errors import UnavailableError
from nextspeaker.runtime.journal import Admit, ClientCall
from nextspeaker.runtime.large_calls import Load
from nextspeaker.runtime.runtime import Runtime


class EngineBase:
    _config: Config
    _tenant: str = DEFAULT_TENANT
    _admit: Admit = staticmethod(nullcontext)  # a host's cap on running conversations
    _reply_limit: int | None = None  # a host's, in bytes
    _root: "EngineBase"  # a tenant's view is a copy, and shares the original's runtime
    _open_runtime: Runtime | None = None

    @property
    def _runtime(self) -> Runtime:
        if self._root._open_runtime is None:
            message = "the engine is not open: it has stopped, or `async with` is missing"
            raise UnavailableError(message, "ENGINE_STOPPED")
        return self._root._open_runtime

    def _address(self, conversation_id: str) -> Address:
        return Address(self._tenant, arguments.conversation_id(conversation_id))

    async def _load(self, conversation_id: str) -> State:
        return await self._runtime.journal.load(self._address(conversation_id))

    async def _graph(self, graph: Graph | str) -> CompiledGraph:
        if isinstance(graph, Graph):
            return compiled_of(graph)
        return await self._runtime.catalog.named(self._tenant, arguments.identifier("graph", graph))

    def _request(self, request_id: str, *call: str) -> ClientCall:
        """A repeat is known by its key: `call`, which names what is asked, and the request's id.

        They are joined by line breaks, which no id can hold, so one id may serve several kinds of
        call. For `create` and `run` the key is the id alone, as format 1 stored it.
        """
        request_id = arguments.identifier("request_id", request_id, optional=True)
        return ClientCall(request_id and "\n".join([*call, request_id]), self._admit)

    def _large_call(self) -> AbstractAsyncContextManager[Load]:
        return self._runtime.large_calls.load(self._tenant, self._reply_limit)

    async def _view(self, state: State) -> Conversation:
        plan = await self._runtime.catalog.plan_of(state)
        return conversation_view(plan, state, await self._runtime.store.participants(state.address))
