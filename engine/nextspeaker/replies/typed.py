"""Reading a reply that should be a JSON object, and streaming its field `text` meanwhile."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pydantic_core

from nextspeaker.base.effort import spend
from nextspeaker.plan.output import TEXT, Output
from nextspeaker.replies.reasoning import STEPS_A_CHARACTER, ReasoningFilter

_MOST_STARTS = 20  # how many "{" are tried, so that a reply of nothing else is read quickly
_CHARACTERS_PARSED_A_STEP = 4
_DECODER = json.JSONDecoder(strict=False)  # models put real line breaks into strings


class TypedReader:
    """Has ReplyReader's methods, so that a draft can use either."""

    hint = None  # it is a field, which is read once the reply is whole

    def __init__(self, output: Output, *, starts_in_reasoning: bool = False) -> None:
        self._streams = TEXT in output.fields
        self._reasoning = ReasoningFilter(starts_in_reasoning)
        self._may_be_bare = not starts_in_reasoning
        self._is_bare = False
        self._answer = ""
        self._final_text: str | None = None
        self.text = ""
        self.restarts = 0

    def feed(self, piece: str, *, last: bool = False) -> str:
        """The text that is now safe to show."""
        unread = len(piece) + self._reasoning.backlog(last)
        spend(unread * STEPS_A_CHARACTER + len(self._answer) // _CHARACTERS_PARSED_A_STEP)
        if self._may_be_bare and piece.strip():
            # A reply that starts as JSON has no reasoning, whatever tags its strings may hold.
            self._may_be_bare, self._is_bare = False, piece.lstrip().startswith("{")
        piece, voids_earlier = (
            (piece, False) if self._is_bare else self._reasoning.feed(piece, last)
        )
        self._answer = piece if voids_earlier else self._answer + piece
        text = self._text_so_far() if self._final_text is None else self._final_text
        if text is None:
            return ""
        if not text.startswith(self.text):
            self.restarts, self.text = self.restarts + 1, ""
        new, self.text = text[len(self.text) :], text
        return new

    def cut_short(self) -> None:
        self._reasoning.is_cut_short = True

    def settle_on(self, text: str) -> None:
        """The message's text, with which the next `feed` completes or replaces what was shown."""
        self._final_text = text

    def objects(self) -> Iterator[dict[str, Any]]:
        """Each object in the reply, whatever fence or words are round it."""
        spend(len(self._answer) * STEPS_A_CHARACTER)  # which covers checking them too
        at = 0
        for _ in range(_MOST_STARTS):
            if (start := self._answer.find("{", at)) < 0:
                return
            try:
                value, at = _DECODER.raw_decode(self._answer, start)
            except json.JSONDecodeError as error:
                at = max(error.pos, start + 1)  # so that no part of a broken object is taken for it
            except (ValueError, RecursionError):
                return
            else:
                yield value

    def _text_so_far(self) -> str | None:
        if self._streams and (start := self._answer.find("{")) >= 0:
            with suppress(ValueError):
                value = pydantic_core.from_json(
                    self._answer[start:], allow_partial="trailing-strings"
                )
                return text if isinstance(text := value.get(TEXT), str) else None
        return None
