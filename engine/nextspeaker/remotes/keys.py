"""A remote's key: reading it, and keeping it out of whatever the remote sends back."""

import os
import re
from functools import lru_cache
from typing import Any

from nextspeaker.errors import RefusedError

_HIDDEN = "[key]"
_SHORTEST_SECRET = 4
_UNFINISHED_ESCAPE = r"[%&\\][#\w]{0,7}"
_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}


def key_in(variable: str) -> "Key":
    """With no variable, there is no key. Raises RefusedError if it holds none that can be sent."""
    value = os.environ.get(variable, "").strip() if variable else ""
    if variable and not value:
        raise RefusedError(f"there is no API key: set {variable}", "MISSING_API_KEY")
    if not (value.isascii() and value.isprintable()):
        raise RefusedError(f"{variable} holds a character that no key has", "BAD_API_KEY")
    return _key(value)


class Key:
    def __init__(self, value: str) -> None:
        self.headers = {"Authorization": f"Bearer {value}"} if value else {}
        self._secret = value if len(value) >= _SHORTEST_SECRET else ""
        chars = [_however_escaped(it) for it in self._secret]
        self._echo = re.compile("".join(chars))
        self._start_of_echo = re.compile(
            "".join(rf"(?:{it}|(?:{_UNFINISHED_ESCAPE})?\Z)" for it in chars) + r"\Z"
        )

    def hidden_in(self, text: str) -> str:
        return self._echo.sub(_HIDDEN, text) if self._secret else text

    def hidden_within(self, value: Any) -> Any:
        """In every text and file of a JSON value."""
        match value if self._secret else None:
            case str():
                return self.hidden_in(value)
            case bytes():
                return value.replace(self._secret.encode(), _HIDDEN.encode())
            case dict():
                return {self.hidden_in(name): self.hidden_within(it) for name, it in value.items()}
            case list():
                return [self.hidden_within(it) for it in value]
        return value

    def split_unfinished(self, text: str) -> tuple[str, str]:
        """For a stream: what can be shown, and an end that may turn out to be the key's start."""
        text = self.hidden_in(text)
        unfinished = self._start_of_echo.search(text) if self._secret else None
        cut = unfinished.start() if unfinished else len(text)
        return text[:cut], text[cut:]


_key = lru_cache(256)(Key)


def _however_escaped(char: str) -> str:
    """A pattern for a character as it is, and as JSON, a URL or HTML spells it."""
    if char.isalnum():
        return char
    code = ord(char)
    spellings = [rf"\\u{code:04x}", f"%{code:02x}", f"&#0*{code};", f"&#x0*{code:x};"]
    spellings += [f"&{_ENTITIES[char]};"] if char in _ENTITIES else []
    return rf"(?i:{'|'.join(spellings)}|\\?{re.escape(char)})"
