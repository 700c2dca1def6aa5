"""Who said what, inside a message's content.

Servers drop or refuse the `name` field, so authorship travels in an envelope that the text inside
cannot close or imitate.
"""

import html
import re

from nextspeaker.conversation.events import Message

# Our own tags, and the control tokens of chat templates, which servers also honour inside text.
# Other angle brackets are left alone, so that code stays readable.
_MARKUP = re.compile(
    r"[<＜﹤](?=\s{0,8}/?\s{0,8}(?:message|task)\b|[|｜])"
    r"|<(?=/?(?:s|bos|eos|think|start_of_turn|end_of_turn|<?/?SYS>)>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS|TOOL_RESULTS|AVAILABLE_TOOLS)\])",
    re.IGNORECASE,
)


def inert(text: str) -> str:
    return _MARKUP.sub(lambda found: "&#91;" if found[0] == "[" else "&lt;", text)


def enveloped(message: Message) -> str:
    return f'<message from="{_attribute(message.speaker)}">\n{inert(message.text)}\n</message>'


def task_envelope(task: str) -> str:
    return f"<task>\n{inert(task)}\n</task>"


def _attribute(value: str) -> str:
    return inert(html.escape(value, quote=False).replace('"', "&quot;"))
