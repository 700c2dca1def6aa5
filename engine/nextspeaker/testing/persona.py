"""A model that plays the person in a seat."""

import re
from functools import partial
from typing import Any

from nextspeaker.base.json_values import value_as_text
from nextspeaker.base.mending import mended
from nextspeaker.base.text import excerpt, quoted
from nextspeaker.conversation.events import Waiting
from nextspeaker.conversation.state import State
from nextspeaker.errors import RefusedError
from nextspeaker.memory.envelope import as_text
from nextspeaker.memory.parts import PromptMessage, says
from nextspeaker.memory.window import MemoryWindow
from nextspeaker.plan.names import END
from nextspeaker.plan.output import Output
from nextspeaker.plan.plan import DEFAULT_PROVIDER, FULL_MEMORY, Model, Plan
from nextspeaker.providers.calls import ModelCallError, Unwatched
from nextspeaker.providers.meter import Meter
from nextspeaker.replies.reader import without_reasoning
from nextspeaker.replies.typed import TypedReader
from nextspeaker.speakers.history import History
from nextspeaker.speakers.prompting import fitted_request
from nextspeaker.speakers.services import SpeakerServices
from nextspeaker.stores.protocol import Store
from nextspeaker.testing.spec import ReplySpec

_DONE = "DONE"
_QUOTED = re.compile('["“«]([^"“”«»]+)["”»]')  # small models write a part as dialogue
_DEFAULT_MODEL = Model(provider=DEFAULT_PROVIDER, system_role=True)


def models_for_personas(plan: Plan) -> tuple[Model, ...]:
    return plan.selection_models or (_DEFAULT_MODEL,)


class Personas:
    def __init__(self, store: Store, services: SpeakerServices) -> None:
        self.meter = Meter()  # apart from the conversation's, since no real person costs tokens
        self._store = store
        self._services = services

    async def reply(self, persona: str, plan: Plan, state: State) -> ReplySpec | None:
        """To what `state` waits for. None if the person leaves. Raises RefusedError if it fails."""
        waiting = state.waiting
        assert waiting is not None
        history, form = History(self._store, state.address), _form(plan, waiting)
        await history.catch_up(state.last_seq)
        compose = partial(
            fitted_request,
            window_within=partial(history.window, waiting.speaker, FULL_MEMORY),
            prompt=partial(_prompt, persona, waiting, form),
            max_reply_bytes=self._services.limits.message_bytes,
            schema=form,
        )
        try:
            completion, _ = await self._services.model_caller.ask(
                models_for_personas(plan), compose, Unwatched(), self.meter
            )
        except ModelCallError as error:
            raise RefusedError(f"the persona's model failed: {error}") from None
        if form:
            return _filled_in(form, completion.text)
        text = without_reasoning(completion.text).strip()
        if text.strip(".!*\"' ").upper() != _DONE:
            text = text.removeprefix(f"{waiting.speaker}:").strip()
            return ReplySpec(text=quotation[1] if (quotation := _QUOTED.fullmatch(text)) else text)
        return ReplySpec(next=END) if END in waiting.allowed else None


def _form(plan: Plan, waiting: Waiting) -> dict[str, Any] | None:
    """The schema of a reply, if words are not enough. Its fields are the keys of a reply."""
    fields: dict[str, Any] = {"text": {"type": "string"}}
    if waiting.approval:
        fields["approve"] = {"type": "boolean"}
    elif output := plan.speakers[waiting.speaker].output:
        fields = {"data": output.schema}
    if waiting.require_next:
        fields["next"] = {"type": "string", "enum": list(waiting.allowed)}
    if list(fields) == ["text"]:
        return None
    keys = {"properties": fields, "required": list(fields), "additionalProperties": False}
    return {"type": "object", **keys}


def _prompt(
    persona: str, waiting: Waiting, form: dict[str, Any] | None, window: MemoryWindow
) -> list[PromptMessage]:
    seat, heard = waiting.speaker, "\n".join(as_text(it.message) for it in window.entries)
    ask = f"Write the next message of {seat}: one or two sentences, in the first person."
    if approval := waiting.approval:
        ask = f"Decide whether to approve {approval.tool} with {approval.arguments}."
    if form:
        ask += f" Answer with JSON that fits this schema: {value_as_text(form)}"
    elif any(it.message.speaker == seat for it in window.entries):
        ask += f" If you have nothing more to ask or to say, write only {_DONE}."
    return [
        says("system", f"You play a person, {seat}, in a conversation. Stay in the role.", persona),
        says("user", heard and f"The conversation so far:\n{heard}", ask),
    ]


def _filled_in(form: dict[str, Any], text: str) -> ReplySpec:
    output = Output(schema_json=value_as_text(form))
    (reader := TypedReader(output)).feed(text, last=True)
    for written in reversed(list(reader.objects())):
        if not output.faults_in(fields := mended(written, form)):
            return ReplySpec(**fields)
    raise RefusedError(f"the persona's reply does not fit its form: {quoted(excerpt(text))}")
