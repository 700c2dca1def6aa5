"""What a seat has heard, as a task, and what it hears next, as updates to that task."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from dataclasses import replace

from a2a import types

from nextspeaker import Status
from nextspeaker.api.hosting.visits import Heard, Said, Standing, Withdrawn, Words
from nextspeaker_service.access.visits import Visit
from nextspeaker_service.doors.front.a2a.statuses import data_part, details, state_of, status_parts


class TaskView:
    def __init__(
        self, visit: Visit, context_id: str, said: Iterable[Said], standing: Standing
    ) -> None:
        self._visit = visit
        self._task_id = visit.conversation_id
        self._context_id = context_id
        self._said = list(said)
        self._writing = ""  # the id of the artifact that more words are appended to
        self.standing = standing

    def start_working(self) -> None:
        stopped = self.standing
        self.standing = replace(
            stopped, status=Status.RUNNING, waits=(), paused=None, end_reason=None
        )

    def take(self, item: Heard) -> None:
        if isinstance(item, Said):
            self._said.append(item)
        elif isinstance(item, Standing):
            self.standing = item

    async def task(self, history_length: int | None, *, with_artifacts: bool = True) -> types.Task:
        history, _ = self._exchanges()
        task = types.Task(
            id=self._task_id,
            context_id=self._context_id,
            status=self._status(),
            history=history[::-1][:history_length][::-1],
            metadata=details(self.standing),
        )
        artifacts = [said for said in self._said if with_artifacts and not said.is_own]
        file_bytes = sum(file.size for said in artifacts for file in said.message.attachments)
        self._visit.check_reply(file_bytes, "start another conversation")
        for said in artifacts:
            task.artifacts.append(await self._artifact(said, said.message.text))
        return task

    async def updates(
        self, heard: AsyncGenerator[Heard, None]
    ) -> AsyncGenerator[types.StreamResponse, None]:
        async with aclosing(heard):
            async for item in heard:
                if self.standing.status is not Status.RUNNING and not isinstance(item, Standing):
                    self.start_working()
                    yield self._status_update()
                self.take(item)
                match item:
                    case Words():
                        yield self._chunk(_draft(item, item.text))
                        self._writing = item.id
                    case Withdrawn():  # A2A cannot remove an artifact, so it is emptied
                        self._writing = ""
                        yield self._chunk(_draft(item, ""))
                    case Said(is_own=False):
                        yield self._chunk(await self._artifact(item, item.rest), is_last=True)
                    case Standing():
                        yield self._status_update()

    def _chunk(self, artifact: types.Artifact, *, is_last: bool = False) -> types.StreamResponse:
        update = types.TaskArtifactUpdateEvent(
            artifact=artifact,
            append=artifact.artifact_id == self._writing,
            last_chunk=is_last,
            task_id=self._task_id,
            context_id=self._context_id,
        )
        return types.StreamResponse(artifact_update=update)

    def _status_update(self) -> types.StreamResponse:
        update = types.TaskStatusUpdateEvent(
            status=self._status(),
            metadata=details(self.standing),
            task_id=self._task_id,
            context_id=self._context_id,
        )
        return types.StreamResponse(status_update=update)

    async def _artifact(self, said: Said, text: str) -> types.Artifact:
        files = [
            types.Part(raw=it.data, filename=it.name, media_type=it.media_type)
            for it in await self._visit.files_of(said)
        ]
        flags = {it: True for it in ("truncated", "interrupted") if getattr(said.message, it)}
        return types.Artifact(
            artifact_id=said.id,
            name=said.message.speaker,
            parts=_parts(said, text, files),
            metadata={"nextspeaker": flags} if flags else None,
        )

    def _status(self) -> types.TaskStatus:
        standing, (_, answer) = self.standing, self._exchanges()
        status = types.TaskStatus(state=state_of(standing.status, standing.end_reason))
        status.timestamp.FromDatetime(standing.time)
        if parts := status_parts(standing, self._visit.seat, _text_of(answer)):
            message_id = f"{self._task_id}:status-{standing.last_seq}"
            status.message.CopyFrom(self._message(message_id, types.Role.ROLE_AGENT, parts))
        return status

    def _exchanges(self) -> tuple[list[types.Message], list[Said]]:
        """The history, through the caller's last message, and the answer to that one so far."""
        history, answer = list[types.Message](), list[Said]()
        for said in self._said:
            if not said.is_own:
                answer.append(said)
                continue
            if text := _text_of(answer):
                parts = [types.Part(text=text)]
                history.append(self._message(answer[-1].id, types.Role.ROLE_AGENT, parts))
            # The caller has their own files, which would otherwise come back with every answer.
            names = [types.Part(text=f"[{it.name}]") for it in said.message.attachments]
            parts = _parts(said, said.message.text, names)
            history.append(self._message(said.id, types.Role.ROLE_USER, parts))
            answer = []
        return history, answer

    def _message(self, message_id: str, role: types.Role, parts: list[types.Part]) -> types.Message:
        return types.Message(
            message_id=message_id,
            role=role,
            parts=parts,
            task_id=self._task_id,
            context_id=self._context_id,
        )


def _draft(item: Words | Withdrawn, text: str) -> types.Artifact:
    return types.Artifact(artifact_id=item.id, name=item.speaker, parts=[types.Part(text=text)])


def _parts(said: Said, text: str, files: list[types.Part]) -> list[types.Part]:
    """Never none, which A2A does not allow."""
    others = [data_part(said.message.data), *files] if said.message.data else files
    return [types.Part(text=text), *others] if text or not others else others


def _text_of(answer: list[Said]) -> str:
    messages = (it.message for it in answer)
    return "\n\n".join(it.text for it in messages if it.text and not it.interrupted)
