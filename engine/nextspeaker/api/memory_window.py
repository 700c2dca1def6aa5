"""A viewer's memory, for a client. No model is called."""

import json
from typing import Any

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.validation import validate
from nextspeaker.authoring.memory import with_memory_keys
from nextspeaker.authoring.spec import MemorySpec
from nextspeaker.conversation.state import State
from nextspeaker.conversation.views import Window
from nextspeaker.conversation.visibility import PUBLIC, message_for
from nextspeaker.errors import InvalidInputError
from nextspeaker.memory.chat import Chat
from nextspeaker.memory.parts import chat_json
from nextspeaker.memory.window import Entry
from nextspeaker.plan.plan import Plan
from nextspeaker.speakers.history import History
from nextspeaker.stores import Store


async def window(
    store: Store, plan: Plan, state: State, viewer: str, keys: dict[str, Any]
) -> Window:
    memory = with_memory_keys(plan.memory_of(viewer), _checked(keys))
    history = await History.of(store, state)
    kept = await history.window(viewer, memory)
    if viewer == PUBLIC or viewer in plan.seats:
        entries = [it if it.stored.speaker == viewer else it.without_form() for it in kept.entries]
        kept = kept._replace(entries=entries)
    summary = (await history.summary(state, viewer)).text if memory.kind == "summary" else ""
    if memory.format == "messages":
        chat = Chat(viewer)
        spoken = (Entry(it.seq, it.message) for it in kept.entries)  # without its tool calls
        chat.recount(spoken, origin="")
        text = json.dumps([chat_json(message) for message in chat.messages], ensure_ascii=False)
    else:
        text = kept.text(memory.format)
    heard = (message_for(viewer, it.stored) for it in kept.entries if it.message.text)
    return Window(
        messages=tuple(filter(None, heard)), summary=summary, text=text, tokens=kept.tokens
    )


def _checked(keys: dict[str, Any]) -> MemorySpec | None:
    report = Report("memory")
    report.document = {key: value for key, value in keys.items() if value}
    spec = validate(MemorySpec, report.document, report)
    if report.failed:
        raise InvalidInputError("\n".join(map(str, report.problems)), "BAD_MEMORY")
    return spec
