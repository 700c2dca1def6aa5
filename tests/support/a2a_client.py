"""A2A's own client, with shorthand for what tests say and read."""

import itertools
import uuid

from a2a import types
from a2a.client import ClientConfig, ClientFactory
from a2a.server.tasks.task_manager import append_artifact_to_task
from a2a.utils.proto_utils import validate_proto_required_fields
from google.protobuf.json_format import MessageToDict, ParseDict


class Caller:
    """Its messages go to `task_id`, which is that of the first task that it is given."""

    def __init__(self, http, card):
        self.card = card
        self.task_id = ""
        self.sdk = ClientFactory(ClientConfig(httpx_client=http)).create(card)
        self._blocking = ClientFactory(ClientConfig(httpx_client=http, streaming=False)).create(
            card
        )

    def request(self, *parts, configuration=None, **fields):
        parts = [{"text": it} if isinstance(it, str) else it for it in parts]
        usual = {"messageId": uuid.uuid4().hex, "taskId": self.task_id, "role": "ROLE_USER"}
        request = {"message": usual | fields | {"parts": parts}, "configuration": configuration}
        return ParseDict(request, types.SendMessageRequest())

    async def events(self, *parts, stream=True, **fields):
        client = self.sdk if stream else self._blocking
        async for event in client.send_message(self.request(*parts, **fields)):
            validate_proto_required_fields(event)
            self.task_id = self.task_id or event.task.id
            yield event

    async def __call__(self, *parts, stream=False, **fields):
        return merged([it async for it in self.events(*parts, stream=stream, **fields)])

    def subscribe(self):
        return self.sdk.subscribe(types.SubscribeToTaskRequest(id=self.task_id))

    async def get(self, **fields):
        return await self.sdk.get_task(types.GetTaskRequest(**{"id": self.task_id, **fields}))

    async def cancel(self):
        return await self.sdk.cancel_task(types.CancelTaskRequest(id=self.task_id))

    async def list(self, **fields):
        return await self.sdk.list_tasks(types.ListTasksRequest(**fields))


def merged(events):
    """The task that a stream adds up to, with each run of text parts as one."""
    first, *updates = events
    assert first.HasField("task")
    (task := types.Task()).CopyFrom(first.task)
    for event in updates:
        if event.HasField("artifact_update"):
            append_artifact_to_task(task, event.artifact_update)
        else:
            task.status.CopyFrom(event.status_update.status)
            task.metadata.CopyFrom(event.status_update.metadata)
    for artifact in task.artifacts:
        parts = []
        for is_text, run in itertools.groupby(artifact.parts, lambda it: it.HasField("text")):
            pieces = list(run)
            parts += [types.Part(text="".join(it.text for it in pieces))] if is_text else pieces
        artifact.ClearField("parts")
        artifact.parts.extend(parts)
        if not artifact.metadata:
            artifact.ClearField("metadata")
    return task


def text_of(holder):
    return "".join(it.text for it in holder.parts)


def data_of(holder):
    return [MessageToDict(it.data) for it in holder.parts if it.HasField("data")]


def status_of(task):
    state = types.TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()
    return state, text_of(task.status.message)


def artifacts_of(task):
    return [(it.name, text_of(it)) for it in task.artifacts]
