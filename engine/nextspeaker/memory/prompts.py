"""What models are told: to speak, to choose a speaker, and to summarize."""

from collections.abc import Iterable, Sequence

from nextspeaker.base.json_values import value_as_text
from nextspeaker.base.schemas import Schema
from nextspeaker.base.text import excerpt
from nextspeaker.conversation import open_edges
from nextspeaker.conversation.events import ReplyRejected, ToolReturned
from nextspeaker.conversation.state import State
from nextspeaker.conversation.values import Attachment
from nextspeaker.memory.chat import Chat
from nextspeaker.memory.envelope import enveloped, inert, inert_json
from nextspeaker.memory.files import images_in
from nextspeaker.memory.findings import NO_FINDINGS, Findings
from nextspeaker.memory.hand_off import hand_off_for
from nextspeaker.memory.parts import PromptMessage, paragraphs, says
from nextspeaker.memory.tool_uses import ToolUses, tool_use_messages
from nextspeaker.memory.window import MemoryWindow
from nextspeaker.plan.names import END
from nextspeaker.plan.output import NEXT, TEXT
from nextspeaker.plan.plan import Plan
from nextspeaker.plan.variables import HISTORY, fill, placeholders
from nextspeaker.plan.wording import Wording
from nextspeaker.replies.reader import without_reasoning

TASK = "The task"
SUMMARY = "A summary of what was said earlier"

_ONLY_JSON = "Reply with one JSON object, and nothing else."


def speaker_prompt(
    plan: Plan,
    state: State,
    window: MemoryWindow,
    *,
    task: str,
    summary: str,
    tool_uses: ToolUses,
    origin: str,
    room: int | None = None,
    task_attachments: Sequence[Attachment] = (),
    sees_images: bool = True,
    schema: Schema | None = None,
    rejected: ReplyRejected | None = None,
    findings: Findings = NO_FINDINGS,
) -> list[PromptMessage]:
    """`tool_uses` is this turn's so far. `origin` is the back end that will read this."""
    speaker = state.speaker
    instructions, format = plan.speakers[speaker].instructions, plan.memory_of(speaker).format
    used = {name.casefold() for name in placeholders(instructions)}
    values = {
        k: inert(value_as_text(v)) for k, v in state.variables.items() if k.casefold() in used
    }
    found = findings.text(state.id, window)
    wording, allowed = wording_of(plan, speaker), open_edges.allowed(plan, state)
    hand_off = hand_off_for(plan, speaker, allowed, wording, room)
    chat, cue = Chat(speaker, shows_hints=hand_off.is_rehearsed), hand_off.cue
    chat.quote(TASK, task)
    if task_attachments:
        chat.show(task_attachments)
    if HISTORY in used:
        values[HISTORY] = paragraphs([summary and enveloped(SUMMARY, summary), window.text(format)])
        chat.say("user", found)
    else:
        chat.quote(SUMMARY, summary)
        if format == "messages":
            # Before what it was asked, or a small model goes on writing passages. After the rest,
            # so that a server can reuse what it has cached of the last turn's prompt.
            earlier = len(window.entries) - len(window.just_heard_by(speaker))
            chat.recount(window.entries[:earlier], origin)
            chat.say("user", found)
            chat.recount(window.entries[earlier:], origin)
        else:
            chat.say("user", found)
            chat.say("user", window.text(format) if window.entries else "")
    chat.ask(cue)
    if HISTORY in used or format != "messages":
        chat.show(file for entry in window.entries for file in entry.message.attachments)
    chat.use_tools(tool_use_messages(tool_uses, origin, with_text=True))
    # Servers take no image in a tool's result, so they follow as the user's.
    files = [it for use in tool_uses if isinstance(use, ToolReturned) for it in use.attachments]
    if sees_images and images_in(files):
        chat.say("assistant", "(I have the results.)")
        chat.say("user", f"These are the images that your tools gave. {cue}")
        chat.show(files)
    if rejected:
        chat.say("assistant", inert(excerpt(without_reasoning(rejected.raw), 2000)) or "(nothing)")
        chat.say("user", f"That cannot be used: {inert(rejected.detail)}. {_ONLY_JSON}")
    own = fill(instructions, values).strip()
    quoting = wording("quoting") if format == "messages" else ""
    own_words = wording("own_words") if format == "messages" and not hand_off.examples else ""
    citing = wording("citing") if findings.passages else ""
    if schema:  # a small model follows what it read last, which should be the author's words
        rest = [quoting, citing, _how_to_reply(plan, wording, schema, allowed), own]
    elif used:  # a server's cache holds only up to the first word that has changed
        rest = [quoting, own_words, *hand_off.rules, citing, own]
    else:
        rest = [own, quoting, own_words, *hand_off.rules, citing]
    return _with_system([wording("name"), *rest], [*hand_off.examples, *chat.messages])


def wording_of(plan: Plan, speaker: str) -> Wording:
    keys = plan.speakers.get(speaker)
    return Wording(inert(speaker), plan.wording, keys.wording if keys else {})


def selection_prompt(
    plan: Plan, state: State, window: MemoryWindow, *, task: str
) -> list[PromptMessage]:
    names = open_edges.candidates(plan, state)
    system = wording_of(plan, state.speaker)("select", choices=_described(plan, names))
    question = [task and enveloped(TASK, task), window.text("messages")]
    rejection = state.choosing and state.choosing.rejection
    if rejection and rejection.speaker not in plan.audiences:
        speaker, wanted = inert(rejection.speaker), inert(excerpt(rejection.wanted))
        question.append(f"{speaker} asked for {wanted or 'nobody'}, which is not allowed.")
    return _one_question(system, [*question, selection_question(names)])


def summary_prompt(
    wording: Wording, earlier: str, window: MemoryWindow, max_tokens: int
) -> list[PromptMessage]:
    ask = f"Write the summary of all the above, in at most {max_tokens // 2} words."
    material = [earlier and enveloped(SUMMARY, earlier), window.text("messages")]
    return _one_question(wording("summary"), [*material, ask])


def _one_question(system: str, question: Iterable[str]) -> list[PromptMessage]:
    return _with_system([system], [says("user", *question)])


def _with_system(system: Sequence[str], messages: list[PromptMessage]) -> list[PromptMessage]:
    """A graph may have taken all of its text away, and servers refuse an empty message."""
    return [says("system", *system), *messages] if any(system) else messages


def selection_question(names: Sequence[str]) -> str:
    return f'Who speaks next? Answer {{"next": "name"}} with one of: {inert(", ".join(names))}.'


def _how_to_reply(plan: Plan, wording: Wording, schema: Schema, allowed: Sequence[str]) -> str:
    """A server that enforces a schema does not always show it to the model."""
    fields = schema.get("properties", {})
    lines = [wording("output", schema=inert_json(value_as_text(schema)))]
    if TEXT in fields:
        lines.append(f'"{TEXT}" is what you say.')
    if NEXT in fields:
        lines.append(f'"{NEXT}" is who speaks next:')
        lines.append(_described(plan, [name for name in allowed if name != END]))
        lines += [f"- {END}: nobody, as the whole conversation is finished"] * (END in allowed)
    return "\n".join(filter(None, lines))


def _described(plan: Plan, names: Iterable[str]) -> str:
    descriptions = ((name, plan.speakers[name].description.strip()) for name in names)
    return inert("\n".join(f"- {name}: {it}" if it else f"- {name}" for name, it in descriptions))
