"""Who said what, inside a message's content.

Servers drop or refuse the `name` field, so authorship travels in an envelope that the text inside
can neither close nor imitate. It is a name and quotation marks, since small models answer tags with
tags.
"""

import json
import re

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
_PLAIN_NAME = re.compile(r"[\w@.+'-]+(?: [\w@.+'-]+)*")


def inert(text: str) -> str:
    """Text that cannot end its envelope, or a chat template's turn."""
    spend(len(text) // _CHARACTERS_A_STEP)
    text = text.replace(OPEN_QUOTE, "‹").replace(CLOSE_QUOTE, "›").replace("\0", "\ufffd")
    return _CONTROL_TOKEN.sub(lambda found: "&#91;" if found[0] == "[" else "&lt;", text)


def inert_json(document: str) -> str:
    """Like `inert`, for JSON. These characters occur only in strings, so escapes lose nothing."""
    spend(len(document) // _CHARACTERS_A_STEP)
    document = document.replace(OPEN_QUOTE, "\\u00ab").replace(CLOSE_QUOTE, "\\u00bb")
    return _CONTROL_TOKEN.sub(lambda found: f"\\u{ord(found[0]):04x}", document)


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
