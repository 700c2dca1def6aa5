"""Taking a step with a case's replies, results and picks in the place of the real ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from nextspeaker.base.json_values import value_as_text
from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted
from nextspeaker.conversation import open_edges, remote_tasks
from nextspeaker.conversation.events import RemoteTaskChanged
from nextspeaker.conversation.phases import Speaking
from nextspeaker.conversation.state import State
from nextspeaker.conversation.turn import Reply, Turn
from nextspeaker.errors import RefusedError
from nextspeaker.plan.plan import Plan
from nextspeaker.providers.calls import Completion
from nextspeaker.providers.model_caller import ModelCaller
from nextspeaker.speakers.a2a_agent import record_answer
from nextspeaker.speakers.context import CannotSpeakError, StepResult, TurnContext
from nextspeaker.speakers.function import speak_through
from nextspeaker.speakers.steps import own_step, search_or_speak
from nextspeaker.testing.cast import Part
from nextspeaker.testing.script import Script
from nextspeaker.testing.scripted_model import ScriptedModel, completion_of, plain_completion
from nextspeaker.testing.scripted_tools import ScriptedTools
from nextspeaker.testing.spec import NOBODY, ReplySpec


async def take_scripted_step(script: Script, part: Part, context: TurnContext) -> StepResult:
    speaker, state = context.speaker, context.state
    if state.choosing:
        if script.picks or not script.live:
            _answer_with(partial(_selection, script, part, context), script, context)
    elif speaker.kind == "llm":
        tools = ScriptedTools(context.services.toolbox, script, part)
        context.services = replace(context.services, tools_of=tools.tools_of)
        if script.speaks_for(part) or not script.live:
            _answer_with(lambda: completion_of(_reply(script, part), speaker), script, context)
    elif script.speaks_for(part) and isinstance(state.phase, Speaking):
        return await search_or_speak(context, lambda it: _speak_as_code(_reply(script, part), it))
    return await own_step(context)


def take_pick(script: Script, part: Part, step: str, plan: Plan, state: State) -> str | None:
    """Whom the repair step `step` picks. None if the case fails, or a model picks nobody."""
    may_end = step == "manual"
    names = open_edges.allowed(plan, state) if may_end else open_edges.candidates(plan, state)
    choice = f"after {quoted(part)}, the `{step}` step picks from {listed(names)}"
    if not script.picks:
        if state.choosing and (rejection := state.choosing.rejection):
            choice = f"the handoff to {quoted(rejection.wanted)} is refused, so {choice}"
        script.fail(script.case.line("picks"), f"{choice}; name one in its reply, or in `picks`")
        return None
    index, pick = script.picks.popleft()
    if (name := plan.roster.find_target(pick)) in names:
        return name
    if (step, pick) != ("select", NOBODY):
        script.fail(script.case.line("picks", index), f"{choice}, and not {quoted(pick)}")
    return None


def _answer_with(answer: Callable[[], Completion], script: Script, context: TurnContext) -> None:
    services = context.services
    real = services.providers if script.live else None
    model = ScriptedModel(answer, real, selects=context.state.choosing is not None)
    caller = ModelCaller(model, services.tracing, lambda _: None)
    context.services = replace(services, model_caller=caller)


def _selection(script: Script, part: Part, context: TurnContext) -> Completion:
    if (name := take_pick(script, part, "select", context.plan, context.state)) is None:
        raise RefusedError("the case picks nobody")
    return plain_completion(value_as_text({"next": name}))


def _reply(script: Script, part: Part) -> ReplySpec:
    if (cue := script.take(part)) is None:
        raise CannotSpeakError("the case has no reply for this turn")
    return cue.reply


async def _speak_as_code(reply: ReplySpec, context: TurnContext) -> StepResult:
    if reply.error:
        raise CannotSpeakError(reply.error)
    if reply.question:
        stage = remote_tasks.INPUT_REQUIRED
        task = RemoteTaskChanged(speaker=context.state.speaker, turn=context.turn, stage=stage)
        return await record_answer(context, task, Reply(reply.question))

    async def function(turn: Turn) -> Reply | str | None:
        if reply.passes:
            return None
        # Bare text is read as a function's str is. A remote speaker can only give a Reply.
        if reply.keys == ["text"] and context.speaker.kind != "remote":
            return reply.text
        return Reply(reply.text, next=reply.next, variables=reply.variables, data=reply.data or {})

    return await speak_through(function, context)
