"""What is known of an agent's answer, from its stream or from asking for its task."""

import hashlib

from a2a.types import Message, SendMessageResponse, StreamResponse, Task, TaskState, TaskStatus
from a2a.utils.constants import INTERRUPTED_TASK_STATES, TERMINAL_TASK_STATES

from nextspeaker.remotes.a2a.answers import words_of
from nextspeaker.remotes.a2a.artifacts import Artifacts
from nextspeaker.remotes.errand import TaskLostError

_AT_REST = TERMINAL_TASK_STATES | INTERRUPTED_TASK_STATES
_LONGEST_ID = 1024


class Progress:
    def __init__(self, artifacts: Artifacts, answered_question: str) -> None:
        self.artifacts = artifacts
        self.status = TaskStatus()
        self.context_id = self.task_id = ""
        self._answered_question = answered_question

    @property
    def is_at_rest(self) -> bool:
        """Whether the agent has done all that it will for this message."""
        return self.status.state in _AT_REST

    @property
    def question(self) -> str:
        """A digest that tells this question from the task's last."""
        message = self.status.message
        mark = message.message_id or self.status.timestamp.ToNanoseconds()
        return hashlib.sha256(f"{mark} {words_of(message.parts)}".encode()).hexdigest()[:8]

    def add(self, response: SendMessageResponse | StreamResponse) -> None:
        if response.HasField("task"):
            self.add_task(response.task)
        elif response.HasField("message"):
            self._add_message(response.message)
        elif isinstance(response, SendMessageResponse) or not response.ListFields():
            raise TaskLostError("its answer is neither a task nor a message")
        elif response.HasField("status_update"):
            change = response.status_update
            self._note_ids(change.context_id, change.task_id)
            self.status = change.status
        else:
            chunk = response.artifact_update
            self._note_ids(chunk.context_id, chunk.task_id)
            self.artifacts.update(chunk.artifact, append=chunk.append)
            self.status = TaskStatus(state=TaskState.TASK_STATE_WORKING)

    def add_task(self, task: Task) -> None:
        if not task.id:
            raise TaskLostError("its task has no id")
        self._note_ids(task.context_id, task.id)
        self.artifacts.replace_all(task.artifacts)
        self.status = task.status
        if task.status.state != TaskState.TASK_STATE_INPUT_REQUIRED:
            self._answered_question = ""
        elif self.question == self._answered_question:
            # An agent that has taken an answer may still show the question for a while.
            is_in_artifacts = self.artifacts.new and not task.status.HasField("message")
            self.status = task.status if is_in_artifacts else TaskStatus()

    def _add_message(self, message: Message) -> None:
        self._note_ids(message.context_id, "")
        self.status = TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=message)

    def _note_ids(self, context_id: str, task_id: str) -> None:
        if max(len(context_id), len(task_id)) > _LONGEST_ID:
            raise TaskLostError(f"it gave an id of more than {_LONGEST_ID:,} characters")
        self.context_id, self.task_id = context_id or self.context_id, task_id or self.task_id
