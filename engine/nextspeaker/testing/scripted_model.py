"""A model server that reads from a case. Its prompt is built, and its reply read, as any other."""

from collections.abc import Callable

from nextspeaker.base.json_values import value_as_text
from nextspeaker.conversation.values import NO_USAGE
from nextspeaker.plan.output import NEXT, TEXT
from nextspeaker.plan.plan import Model, Speaker
from nextspeaker.providers.calls import Completion, Listener, ModelRequest, ToolCall, Unwatched
from nextspeaker.providers.directory import Providers
from nextspeaker.providers.meter import Meter
from nextspeaker.speakers.context import CannotSpeakError
from nextspeaker.testing.spec import ReplySpec


class ScriptedModel(Providers):
    """For one step. A summary is written by the `real` models, and with none, is left empty."""

    def __init__(
        self, answer: Callable[[], Completion], real: Providers | None, *, selects: bool
    ) -> None:
        super().__init__({})
        self._answer = answer
        self._real = real
        self._selects = selects

    def model_name(self, model: Model) -> str:
        return model.name or "scripted"

    async def complete(self, request: ModelRequest, listener: Listener, meter: Meter) -> Completion:
        is_summary = isinstance(listener, Unwatched) and not self._selects
        if is_summary and self._real:
            return await self._real.complete(request, listener, meter)
        if is_summary:
            return plain_completion("")
        completion = self._answer()
        if not (completion.text.strip() or completion.tool_calls or request.may_be_empty):
            raise CannotSpeakError("the model's reply was empty")
        listener.write(completion.text)
        return completion


def plain_completion(text: str) -> Completion:
    return Completion(text=text, truncated=False, usage=NO_USAGE)


def completion_of(reply: ReplySpec, speaker: Speaker) -> Completion:
    """What a model would write to say this."""
    if reply.error:
        raise CannotSpeakError(reply.error)
    text = reply.text
    if speaker.output and (reply.data is not None or reply.next):
        beside = {key: it for key, it in ((TEXT, reply.text), (NEXT, reply.next)) if it}
        text = value_as_text(beside | (reply.data or {}))
    elif reply.next:
        text = f"{text}\nNEXT: {reply.next}".lstrip()
    calls = [
        ToolCall(name=it.tool, arguments=value_as_text(it.arguments)) for it in reply.tool_calls
    ]
    return Completion(text=text, truncated=reply.truncated, usage=NO_USAGE, tool_calls=calls)
