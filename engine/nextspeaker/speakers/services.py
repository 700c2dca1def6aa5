"""What all of an engine's speakers share."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from nextspeaker.authoring.compiled import Bindings, CompiledGraph
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.tracing import Tracing
from nextspeaker.knowledge.knowledge_base import KnowledgeBase
from nextspeaker.plan.plan import Plan
from nextspeaker.providers.directory import Providers
from nextspeaker.providers.model_caller import ModelCaller
from nextspeaker.remotes.directory import Remotes
from nextspeaker.tools.functions import Functions
from nextspeaker.tools.tool import Tool
from nextspeaker.tools.toolbox import Toolbox


@dataclass(frozen=True, slots=True)
class SpeakerServices:
    providers: Providers
    model_caller: ModelCaller
    functions: Functions
    remotes: Remotes
    toolbox: Toolbox
    # The toolbox's own, unless a test case stands in for some tools.
    tools_of: Callable[[Plan, Bindings, str], Awaitable[dict[str, Tool]]]
    knowledge: KnowledgeBase
    limits: InputLimits
    tracing: Tracing

    def load_code(self, graph: CompiledGraph) -> None:
        """Import a graph's functions and tools, and find its remotes' keys, or refuse it."""
        for one in graph.family:
            self.toolbox.check(one.plan, one.bindings)
            for speaker in one.plan.speakers.values():
                if speaker.kind == "remote":
                    self.remotes.check(speaker)
                elif speaker.call:
                    self.functions.find(one.bindings, speaker.call)

    async def close(self) -> None:
        await self.providers.close()
        await self.toolbox.close()
        await self.remotes.close()
