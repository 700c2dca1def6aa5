"""Taking a model's reasoning out of its streamed reply.

A tag counts unless the reply only shows it: in code, in quotation marks, or as a word of a
sentence. Where that depends on what follows, the rest of the line is waited for, so the result is
the same wherever the stream was cut.
"""

import re
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from nextspeaker.replies.literals import A_STRIDE, MAY_OPEN_QUOTATION, QUOTATION, Blocks

STEPS_A_CHARACTER = 5  # for all the filters of a reply together


class _Tags(NamedTuple):
    opening: str
    closing: str
    template_may_open: bool = False  # then the reply has only the closing tag
    only_first: bool = False  # further on, this is more likely a document's own element


_REASONING = (
    _Tags("<think>", "</think>", template_may_open=True),  # DeepSeek, Qwen, GLM and most others
    _Tags("<thought>", "</thought>", template_may_open=True),  # EXAONE Deep; Gemma at Google
    _Tags("<seed:think>", "</seed:think>", template_may_open=True),  # Seed-OSS
    _Tags("<mm:think>", "</mm:think>", template_may_open=True),  # MiniMax
    _Tags("[THINK]", "[/THINK]", template_may_open=True),  # Magistral
    _Tags("◁think▷", "◁/think▷", template_may_open=True),  # Kimi
    _Tags("<|START_THINKING|>", "<|END_THINKING|>", template_may_open=True),  # Command
    _Tags("<|channel>thought", "<channel|>", template_may_open=True),  # Gemma
    _Tags("<|begin_of_thought|>", "<|end_of_thought|>"),  # OpenThinker
    _Tags("<|channel|>analysis<|message|>", "<|end|>"),  # gpt-oss
    _Tags("<thinking>", "</thinking>"),
    _Tags("<reasoning>", "</reasoning>", only_first=True),  # gpt-oss at Bedrock
)
# Some of those models put these round the answer that follows.
_WRAPPERS = (
    *("<|start|>assistant", "<|channel|>final<|message|>", "<|return|>"),
    *("<|START_RESPONSE|>", "<|END_RESPONSE|>", "<|begin_of_solution|>", "<|end_of_solution|>"),
)


class _Search:
    """Finds some tags: wherever they are, or only outside quotations."""

    def __init__(self, tags: Iterable[str]) -> None:
        either = "|".join(map(re.escape, tags))
        self.anywhere = re.compile(either)
        self.beside_quotations = re.compile(f"(?P<tag>{either})|{QUOTATION.pattern}|{A_STRIDE}")


_BY_OPENING = {tags.opening: tags for tags in _REASONING}
_LONE_CLOSINGS = [tags.closing for tags in _REASONING if tags.template_may_open]
_IN_ANSWER = _Search([*_BY_OPENING, *_LONE_CLOSINGS, *_WRAPPERS])
_IN_ANY_REASONING = _Search(tags.closing for tags in _REASONING)
_IN_REASONING = {tags.opening: _Search([tags.closing]) for tags in _REASONING}

_ALL = [*_BY_OPENING, *(tags.closing for tags in _REASONING), *_WRAPPERS]
_UNFINISHED = frozenset(tag[:length] for tag in _ALL for length in range(1, len(tag)))
_FIRST_CHARACTER = re.compile(r"[<\[◁]")
_LONGEST = max(map(len, _ALL))

_LOOK_AROUND = 2  # the most characters that the next patterns read
_BEFORE_A_MENTION = re.compile(r"(?:[^\s.!?。] |[(«*])\Z")
_AFTER_A_MENTION = re.compile(r"[.,;:!?)»…*]| [^\sA-Z]|\Z")
# Showing a thought is worse than losing a sentence, so a closing tag gets less benefit.
_AFTER_A_CLOSING_MENTION = re.compile(r"[.,;:!?)»]")
_NEVER_PROSE = "<think>"


class ReasoningFilter:
    def __init__(self, starts_in_reasoning: bool) -> None:
        self.is_cut_short = False
        self._answer: list[str] = []
        self._voided = False
        self._has_words = False
        self._opening = ""  # of the reasoning that we are in
        self._prose_tags: set[str] = set()
        self._held: list[str] = []
        self._waits_for_line_end = False
        self._enter(_IN_ANY_REASONING if starts_in_reasoning else _IN_ANSWER)

    def feed(self, piece: str, last: bool) -> tuple[str, bool]:
        """The text outside reasoning, and whether all earlier text turned out to be reasoning."""
        self._answer, self._voided = [], False
        self._take_lines(piece, last)
        return "".join(self._answer), self._voided

    def backlog(self, last: bool) -> int:
        """How many of the characters so far the next `feed` may go over again."""
        return sum(map(len, chain(self._held, self._line, self._thought if last else ())))

    def _enter(self, search: _Search) -> None:
        """Reasoning and answer are each read as a text of their own."""
        self._search = search
        self._blocks = Blocks()
        self._thought: list[str] = []
        self._line: list[str] = []  # what has been passed on of this line
        self._last_tag = ""  # if it is on this line

    def _take_lines(self, piece: str, last: bool) -> None:
        *ends_of_lines, rest = piece.split("\n")
        for end in ends_of_lines:
            self._take(end + "\n", ends_line=True)
        if rest or last:
            self._take(rest, ends_line=last)
        if last and self._thought and not self.is_cut_short:
            self._reconsider_unclosed()

    def _take(self, piece: str, ends_line: bool) -> None:
        self._held.append(piece)
        if self._waits_for_line_end and not ends_line:
            return
        text, self._waits_for_line_end = "".join(self._held), False
        if self._search.anywhere.search(text):
            text = self._follow_tags(text, ends_line)
        if ends_line:
            length = len(text)
        elif doubtful := self._search.anywhere.search(text):
            length = doubtful.start()
            self._waits_for_line_end = len(text) >= doubtful.end() + _LOOK_AROUND
        else:
            length = _start_of_unfinished_tag(text)
        self._pass_on(text[:length])
        self._held = [text[length:]]
        if ends_line:
            self._blocks.pass_line("".join(self._line))
            self._line, self._last_tag = [], ""

    def _follow_tags(self, text: str, ends_line: bool) -> str:
        """Acts on each tag that surely counts, and returns the text after the last of them."""
        line = "".join([self._last_tag, *self._line, text])
        start, passed = len(self._last_tag), len(line) - len(text)
        find = self._tag_in_whole_line if ends_line else self._tag_beyond_doubt
        while tag := find(line, start):
            self._pass_on(line[passed : tag.start()])
            self._follow(tag[0])
            start = passed = tag.end()
        return line[passed:]

    def _tag_beyond_doubt(self, line: str, start: int) -> re.Match[str] | None:
        tag = self._search.anywhere.search(line, start)
        if tag is None or self._is_shown(tag, start):
            return None
        if _follows_a_word(tag) and (len(line) < tag.end() + _LOOK_AROUND or _is_mention(tag)):
            return None
        return None if MAY_OPEN_QUOTATION.search(line, start, tag.start()) else tag

    def _tag_in_whole_line(self, line: str, start: int) -> re.Match[str] | None:
        mentioned: dict[str, re.Match[str]] = {}  # opening tags, by their closing tags
        for tag in self._search.beside_quotations.finditer(line, start):
            if not tag["tag"] or self._is_shown(tag, start):
                continue
            if opening := mentioned.pop(tag[0], None):
                # After "it is in <think>...</think>" the sentence goes on, unlike after a thought.
                if not _AFTER_A_MENTION.match(line, tag.end()):
                    return opening
            elif not _is_mention(tag):
                return tag
            elif tag[0] in _BY_OPENING:
                mentioned[_BY_OPENING[tag[0]].closing] = tag
        return None

    def _is_shown(self, tag: re.Match[str], start: int) -> bool:
        head = tag.string[start : min(tag.start(), start + _LONGEST)]
        opens = _BY_OPENING.get(tag[0])
        is_late = bool(opens and opens.only_first and (self._has_words or head.strip()))
        return is_late or tag[0] in self._prose_tags or self._blocks.is_literal(head)

    def _follow(self, tag: str) -> None:
        if self._search is _IN_ANSWER and tag in _LONE_CLOSINGS:
            self._answer, self._voided, self._has_words = [], True, False
        self._enter(_IN_REASONING.get(tag, _IN_ANSWER))
        self._last_tag = self._opening = tag

    def _pass_on(self, text: str) -> None:
        self._line.append(text)
        if self._search is _IN_ANSWER:
            self._answer.append(text)
            self._has_words = self._has_words or bool(text.strip())
        else:
            self._thought.append(text)

    def _reconsider_unclosed(self) -> None:
        thought = "".join(self._thought)
        *before, answer = self._search.anywhere.split(thought)
        # Reasoning that leaves a fence open makes its own closing tag look like code. And in
        # "[THINK] before you print", with no closing tag at all, the opening one was only a word.
        if not before:
            if self._opening in ("", _NEVER_PROSE) or not thought.startswith(" "):
                return
            self._prose_tags.add(self._opening)
            answer = self._opening + thought
        self._enter(_IN_ANSWER)
        self._take_lines(answer, last=True)


def has_closing_tag(reply: str) -> bool:
    return bool(_IN_ANY_REASONING.anywhere.search(reply))


def _is_mention(tag: re.Match[str]) -> bool:
    after = _AFTER_A_MENTION if tag[0] in _BY_OPENING else _AFTER_A_CLOSING_MENTION
    return _follows_a_word(tag) and bool(after.match(tag.string, tag.end()))


def _follows_a_word(tag: re.Match[str]) -> bool:
    first = max(0, tag.start() - _LOOK_AROUND)
    return bool(_BEFORE_A_MENTION.search(tag.string, first, tag.start()))


def _start_of_unfinished_tag(text: str) -> int:
    for first in _FIRST_CHARACTER.finditer(text, max(0, len(text) - _LONGEST)):
        if text[first.start() :] in _UNFINISHED:
            return first.start()
    return len(text)
