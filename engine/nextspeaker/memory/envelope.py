"""Who said what, inside a message's content.

Servers drop or refuse the `name` field, so authorship travels in an envelope that the text inside
can neither close nor imitate. It is a name and quotation marks, since small models answer tags with
tags.
"""

import json
import re
from collections.abc import Callable

from nextspeaker.base.effort import spend
from nextspeaker.conversation.events import Message
from nextspeaker.conversation.values import Role
from nextspeaker.replies.labels import CLOSE_QUOTE, OPEN_QUOTE

# The first character of a chat template's control token, which servers also honour inside text.
# Other brackets are left alone, so that code stays readable.
_CONTROL_TOKEN = re.compile(
    r"<(?=[|｜]|\w{1,32}\|>|(?:/?(?:s|think|tool_call|tool_response|<?/?SYS>)|[be]os|pad|unk"
    r"|(?:start|end)_of_\w{1,16}|extra_id_\d{1,3}|SPECIAL_\d{1,3}|/?seed:\w{1,16})>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|THINK|TOOL_[A-Z]{1,16}|AVAILABLE_TOOLS|ARGS|gMASK)\])",
    re.IGNORECASE,
)
_CHARACTERS_A_STEP = 4
_SEARCHED_AT_ONCE, _LONGEST_CONTROL_TOKEN = 32_768, 64
_PLAIN_NAME = re.compile(r"[\w@.+'-]+(?: [\w@.+'-]+)*")


def inert(text: str) -> str:
    """Text that cannot end its envelope, or a chat template's turn."""
    text = text.replace(OPEN_QUOTE, "‹").replace(CLOSE_QUOTE, "›").replace("\0", "\ufffd")
    return _defused(lambda found: "&#91;" if found[0] == "[" else "&lt;", text)


def inert_json(document: str) -> str:
    """Like `inert`, for JSON. These characters occur only in strings, so escapes lose nothing."""
    document = document.replace(OPEN_QUOTE, "\\u00ab").replace(CLOSE_QUOTE, "\\u00bb")
    return _defused(lambda found: f"\\u{ord(found[0]):04x}", document)


def _defused(spell: Callable[[re.Match[str]], str], text: str) -> str:
    """A long text is searched a stretch at a time, since one search keeps the GIL throughout."""
    spend(len(text) // _CHARACTERS_A_STEP)
    if len(text) <= _SEARCHED_AT_ONCE:
        return _CONTROL_TOKEN.sub(spell, text)
    pieces, done = [], 0
    for start in range(0, len(text), _SEARCHED_AT_ONCE):
        end = start + _SEARCHED_AT_ONCE
        for found in _CONTROL_TOKEN.finditer(text, start, end + _LONGEST_CONTROL_TOKEN):
            if found.start() < end:
                pieces += [text[done : found.start()], spell(found)]
                done = found.end()
    return "".join([*pieces, text[done:]])


def enveloped(label: str, text: str) -> str:
    return f"{label}: {OPEN_QUOTE}{inert(text)}{CLOSE_QUOTE}"


def as_chat(message: Message) -> str:
    author = f" ({_name(message.author)})" if message.author else ""
    return enveloped(_name(message.speaker) + author, message.text)


def as_text(message: Message) -> str:
    """Later lines are indented, so only a real message can start at the margin."""
    role = "Human" if message.role is Role.HUMAN else "AI"
    author = f"{_name(message.author)}, as " if message.author else ""
    text = "\n  ".join(inert(message.text).splitlines())
    return f"{role} ({author}{_name(message.speaker)}): {text}"


def as_json(message: Message) -> str:
    fields = {
        "type": "input" if message.role is Role.HUMAN else "output",
        "message": message.text,
        "speaker": message.speaker,
        "author": message.author,
    }
    return inert_json(json.dumps(fields, ensure_ascii=False))


FORMATS = {"messages": as_chat, "text": as_text, "json": as_json}


def _name(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else inert(json.dumps(name, ensure_ascii=False))
