"""Which piece of work a conversation needs next, from its phase alone."""

from collections.abc import Awaitable, Callable

from nextspeaker.conversation.phases import ChildOver, Choosing, RunningTools, Speaking
from nextspeaker.plan.plan import Kind
from nextspeaker.speakers import child, function, llm, remote, retrieval, script, selector
from nextspeaker.speakers.context import StepResult, TurnContext

_SPEAK: dict[Kind, Callable[[TurnContext], Awaitable[StepResult]]] = {
    "llm": llm.speak,
    "script": script.speak,
    "function": function.speak,
    "remote": remote.speak,
    "graph": child.start,
}


def take_step(context: TurnContext) -> Awaitable[StepResult]:
    match phase := context.state.phase:
        case Speaking():
            if context.speaker.searches:
                if not (retrieved := context.unfinished.retrieved):
                    return retrieval.retrieve(context)
                context.draft.passages = retrieved.passages
            return _SPEAK[context.speaker.kind](context)
        case RunningTools():
            return llm.run_next_tools(context, phase)
        case ChildOver():
            return child.finish(context, phase.child_id)
        case Choosing():
            return selector.select(context)
    raise AssertionError(f"an engine has no work to do in {type(phase).__name__}")
