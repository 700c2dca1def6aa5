"""Where an A2A speaker stands with its agent, which keeps a task and a context between turns.

A turn stores a `RemoteTaskChanged` before it sends its message, so that a repeat is the same
message; another once the agent has taken it, so that it is not sent again; and one with its result.
"""

from msgspec.structs import replace

from nextspeaker.conversation.events import RemoteTaskChanged
from nextspeaker.conversation.state import State

SENDING = "sending"  # the agent may or may not have the message
WORKING = "working"  # it has
INPUT_REQUIRED = "input_required"
AUTH_REQUIRED = "auth_required"
COMPLETED = "completed"
LOST = "lost"  # nothing more can come of it, so a new task must be told all that this one was


def due(state: State, agent: str) -> RemoteTaskChanged:
    """The task for the turn that is being taken, which may have begun before a pause or a crash."""
    turn, last = state.turns + 1, state.remote_tasks.get(state.speaker)
    new = RemoteTaskChanged(
        speaker=state.speaker,
        turn=turn,
        stage=SENDING,
        agent=agent,
        sent_through=state.heard_through,
    )
    if last is None or last.agent != agent:
        return new
    if last.turn == turn and last.stage != LOST:
        return last
    new = replace(new, context_id=last.context_id, sent_after=last.sent_through)
    if last.stage == COMPLETED:
        return replace(new, began_after=last.sent_through, began_in_turn=turn)
    new = replace(new, began_after=last.began_after, began_in_turn=last.began_in_turn)
    if last.stage == INPUT_REQUIRED:
        return replace(new, task_id=last.task_id, question=last.question, artifacts=last.artifacts)
    # It was lost, or left unfinished when its group went on without it.
    tasks_lost = last.tasks_lost + 1 if last.turn == turn else 0
    return replace(new, sent_after=last.began_after, tasks_lost=tasks_lost)


def without_context(task: RemoteTaskChanged) -> RemoteTaskChanged:
    """For an agent that has forgotten the context too. It is told everything again."""
    return replace(task, context_id="", began_after=0, began_in_turn=0)


def for_fork(task: RemoteTaskChanged) -> RemoteTaskChanged:
    """The task and the context stay the source's, so the fork meets the agent afresh."""
    return replace(task, agent="", context_id="", task_id="")


def in_turn(state: State, turn: int) -> RemoteTaskChanged | None:
    """That of the speaker who has the floor, if it called an agent in that turn."""
    task = state.remote_tasks.get(state.speaker)
    return task if task and task.turn == turn else None


def has_just_asked(state: State) -> bool:
    task = in_turn(state, state.turns)
    return task is not None and task.stage == INPUT_REQUIRED
