"""Speakers in another process."""

from nextspeaker.speakers.code_reply import record_reply
from nextspeaker.speakers.context import StepResult, TurnContext


async def speak(context: TurnContext) -> StepResult:
    turn = await context.as_turn()
    context.running_code = True
    reply = await context.services.remotes.take_turn(context.speaker, turn, context.draft)
    return context.passed() if reply is None else await record_reply(context, reply)
