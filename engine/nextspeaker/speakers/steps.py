"""Which piece of work a conversation needs next, from its phase alone."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.conversation.phases import ChildOver, Choosing, RunningTools, Speaking
from nextspeaker.plan.plan import Kind
from nextspeaker.speakers import child, function, llm, remote, retrieval, script, selector
from nextspeaker.speakers.context import StepResult, TurnContext
from nextspeaker.speakers.services import SpeakerServices

TakeStep = Callable[[TurnContext], Awaitable[StepResult]]

_SPEAK: dict[Kind, TakeStep] = {
    "llm": llm.speak,
    "script": script.speak,
    "function": function.speak,
    "remote": remote.speak,
    "graph": child.start,
}


@dataclass(frozen=True, slots=True)
class DirectedServices(SpeakerServices):
    """Those of a test case, which says when each step starts and who takes it."""

    direct: TakeStep

    def load_code(self, graph: CompiledGraph) -> None:
        """A case may stand in for any of it, so each piece is loaded only once it is needed."""


def take_step(context: TurnContext) -> Awaitable[StepResult]:
    services = context.services
    return services.direct(context) if isinstance(services, DirectedServices) else own_step(context)


def search_or_speak(context: TurnContext, speak: TakeStep) -> Awaitable[StepResult]:
    """A speaker with knowledge or recall takes one step to search, and speaks in the next."""
    if context.speaker.searches:
        if not (retrieved := context.unfinished.retrieved):
            return retrieval.retrieve(context)
        context.draft.passages = retrieved.passages
    return speak(context)


def own_step(context: TurnContext) -> Awaitable[StepResult]:
    match phase := context.state.phase:
        case Speaking():
            return search_or_speak(context, _SPEAK[context.speaker.kind])
        case RunningTools():
            return llm.run_next_tools(context, phase)
        case ChildOver():
            return child.finish(context, phase.child_id)
        case Choosing():
            return selector.select(context)
    raise AssertionError(f"an engine has no work to do in {type(phase).__name__}")
