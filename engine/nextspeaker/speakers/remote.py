"""Speakers in another process."""

from nextspeaker.speakers import a2a_agent
from nextspeaker.speakers.code_reply import record_reply
from nextspeaker.speakers.context import StepResult, TurnContext


async def speak(context: TurnContext) -> StepResult:
    if context.services.remotes.remote_of(context.speaker).a2a:
        return await a2a_agent.speak(context)
    turn = await context.as_turn()
    context.running_code = True
    reply = await context.services.remotes.take_turn(context.speaker, turn, context.draft)
    return context.passed() if reply is None else await record_reply(context, reply)
