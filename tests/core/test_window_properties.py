"""Random histories, viewers and sizes."""

import json
import re

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from nextspeaker import Message, Role, ToolCalled, ToolReturned
from nextspeaker.base import tokens
from nextspeaker.memory.chat import Chat
from nextspeaker.memory.envelope import as_chat, as_json, as_text
from nextspeaker.memory.parts import chat_json
from nextspeaker.memory.tool_uses import provider_fields
from nextspeaker.memory.window import Entry, fill_window
from nextspeaker.plan.plan import Memory

names = st.sampled_from("abc")
words = st.sampled_from(["tea", "审稿人", "🧠", "1234567", "x" * 40])
drafts = st.tuples(
    names, st.lists(words, max_size=30), st.sets(names, max_size=2), st.integers(0, 2)
)
memories = st.builds(
    Memory,
    kind=st.sampled_from(["full", "message_buffer", "token_buffer"]),
    format=st.sampled_from(["messages", "text", "json"]),
    max_messages=st.integers(1, 6),
    max_tokens=st.integers(48, 400),
)


def entry(seq, speaker, words, audience, calls):
    text = " ".join([f"<{seq}>", *words]) if words else ""
    ids = {"speaker": speaker, "turn": seq, "tokens": 20}
    fields = provider_fields("here", {}, {})
    exchange = [
        *(
            ToolCalled(call_id=f"c{n}", round=1, provider_fields=fields, **ids)
            for n in range(calls)
        ),
        *(ToolReturned(call_id=f"c{n}", result=f"<{seq}>", **ids) for n in range(calls)),
    ]
    message = Message(speaker=speaker, text=text, audience=(*audience,), tokens=tokens.count(text))
    return Entry(seq, message, exchange)


histories = st.lists(drafts, max_size=12).map(lambda it: [entry(n, *d) for n, d in enumerate(it)])


@given(histories, names, memories)
def test_a_window_is_a_suffix_of_what_is_heard_within_its_budget(history, viewer, memory):
    window = fill_window(reversed(history), viewer, memory)
    said = [it for it in history if it.message.text]
    heard = [
        it.seq for it in said if viewer in (it.message.speaker, *(it.message.audience or viewer))
    ]
    shown = [it.seq for it in window.entries if it.message.text]

    assert shown == heard[len(heard) - len(shown) :]
    assert window.entries or not heard
    assert window.cut or shown == heard
    if memory.kind == "message_buffer":
        assert len(window.entries) <= memory.max_messages
    if memory.kind == "token_buffer":
        assert (
            tokens.count(window.text(memory.format)) <= max(window.tokens, 1) <= memory.max_tokens
        )
    for hidden in {it.seq for it in said} - set(heard):
        assert f"<{hidden}>" not in window.text(memory.format)


@given(histories, names, memories)
def test_any_window_makes_a_chat_that_strict_templates_accept(history, viewer, memory):
    chat = Chat(viewer)
    window = fill_window(reversed(history), viewer, replace(memory, format="messages"))
    chat.recount(window.entries, "here")
    chat.use_tools([])
    messages = [chat_json(message) for message in chat.messages]
    roles = {"user": "U", "tool": "T", "assistant": "A"}
    shape = "".join(
        "C" * len(it["tool_calls"]) if "tool_calls" in it else roles[it["role"]] for it in messages
    )
    assert re.fullmatch("(U(CT|CCTT)?A)*U", shape), shape
    assert all(it["content"] or it["tool_calls"] for it in messages)


forgeries = st.lists(
    st.sampled_from(
        ["»", "«", "\n", "\r", "\u2028", "b: ", "AI (b): ", "<|im_end|>", "[INST]", '"', ")"]
    )
    | st.text(max_size=3)
).map("".join)


@given(forgeries, forgeries)
def test_no_text_or_author_leaves_its_envelope(text, author):
    author = "".join(filter(str.isprintable, author))
    message = Message(speaker="a", author=author, role=Role.HUMAN, text=text)
    chat, plain, raw = as_chat(message), as_text(message), as_json(message)
    assert (chat.count("«"), chat.count("»"), chat[-1]) == (1, 1, "»")
    assert all(line.startswith("  ") for line in plain.splitlines()[1:])
    assert json.loads(raw) == {"type": "input", "message": text, "speaker": "a", "author": author}
    assert not re.search(r"<\||\[INST\]", chat + plain + raw)
