"""A turn's requests to models, laid out for reading."""

import json
from collections.abc import Iterator
from typing import Any

from nextspeaker import Prompt
from nextspeaker.api.hosting import counted, printable

_PURPOSES = {"reply": "to reply", "summary": "to summarize", "select": "to choose who is next"}


def prompt_lines(prompt: Prompt) -> Iterator[str]:
    """Whatever was in a request is indented, so no text in it can pass for a heading."""
    for number, (text, about) in enumerate(zip(prompt.requests, prompt.details, strict=True), 1):
        body = json.loads(text)
        purpose = _PURPOSES.get(about.purpose, about.purpose)
        title = f"Request {number} of {len(prompt.requests)}: {about.speaker}, {purpose}"
        left_out = f"the {about.left_out:,} before" if about.left_out else "none"
        lines = [
            *[""] * (number > 1),
            f"{title} ({'exact' if about.exact else 'not exact'})",
            f"Its window held {counted(about.shown, 'message')}, and left out {left_out}.",
            *(f"Note: {note}." for note in about.notes),
        ]
        for message in body.pop("messages"):
            lines += ["", f"{message.pop('role')}:", *_indented(_content(message.pop("content")))]
            lines += _indented(_json(message)) if message else []
        yield from map(printable, [*lines, "", "other keys:", *_indented(_json(body))])


def _content(content: str | list[dict[str, Any]] | None) -> str:
    if isinstance(content, list):
        return "\n".join(part.get("text", "(an image)") for part in content)
    return content or ""


def _json(value: dict[str, Any]) -> str:
    return json.dumps(value, ensure_ascii=False)


def _indented(text: str) -> list[str]:
    return [f"  {line}" if line else "" for line in text.splitlines()]
