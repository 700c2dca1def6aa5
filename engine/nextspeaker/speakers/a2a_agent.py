"""Remote speakers that are A2A agents."""

import hashlib
from functools import partial

from msgspec.structs import replace

from nextspeaker.base.off_loop import without_stalling
from nextspeaker.base.text import quoted
from nextspeaker.conversation import remote_tasks
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Paused, RemoteTaskChanged
from nextspeaker.conversation.limits import record_within_turn
from nextspeaker.conversation.remote_tasks import INPUT_REQUIRED, LOST
from nextspeaker.conversation.turn import Reply
from nextspeaker.conversation.values import PauseReason
from nextspeaker.errors import InvalidInputError
from nextspeaker.memory.briefing import briefing_for
from nextspeaker.plan.plan import Speaker
from nextspeaker.remotes.errand import Errand, StillUnauthorizedError, TaskLostError
from nextspeaker.speakers.code_reply import record_reply
from nextspeaker.speakers.context import StepResult, TurnContext


async def speak(context: TurnContext) -> StepResult:
    task = remote_tasks.due(context.state, _agent_of(context.speaker))
    is_begun = task == context.state.remote_tasks.get(task.speaker)
    # Whatever was posted since the message was first made waits for the next turn.
    context.state = replace(context.state, last_seq=task.sent_through)
    turn, window = await context.as_turn(), await context.window()
    findings, format = await context.findings(), context.memory.format
    briefing = await without_stalling(briefing_for, task, turn, window, findings, format)
    if not is_begun:
        if not briefing.text:
            return context.passed()
        await context.record_aside(task)
    errand = Errand(
        task=task,
        briefing=briefing,
        wants_data=context.speaker.output is not None,
        may_be_sent=is_begun,
        read_file=context.history.attachments.read,
        record=context.record_aside,
    )
    context.running_code = True
    try:
        remotes = context.services.remotes
        reply = await remotes.take_turn(context.speaker, turn, context.draft, errand)
        return await record_answer(context, errand.task, reply)
    except StillUnauthorizedError:  # the next step starts a new task, perhaps with a new key
        return StepResult(lambda decision: decision.add(replace(errand.task, stage=LOST)))
    except TaskLostError as error:
        return _given_up(errand.task, str(error))
    except InvalidInputError as error:
        context.draft.restart()
        return _given_up(errand.task, f"remote speaker {quoted(task.speaker)} failed: {error}")


async def record_answer(
    context: TurnContext, task: RemoteTaskChanged, reply: Reply | None
) -> StepResult:
    is_question = task.stage == INPUT_REQUIRED
    turn = (
        await record_reply(context, reply, reads_hints=False, is_question=is_question)
        if reply
        else context.passed()
    )

    def decide(decision: Decision) -> None:
        decision.add(task)
        turn.decide(decision)

    return StepResult(decide)


def _given_up(task: RemoteTaskChanged, cause: str) -> StepResult:
    detail = f"{cause} (a resume starts a new task)"
    paused = Paused(reason=PauseReason.SPEAKER_FAILED, detail=detail)
    return StepResult(partial(record_within_turn, bodies=[replace(task, stage=LOST), paused]))


def _agent_of(speaker: Speaker) -> str:
    """One that the config offers is known by its name, so that it can move."""
    address = speaker.remote.a2a if speaker.remote else speaker.call
    return hashlib.sha256(address.encode()).hexdigest()[:8]
