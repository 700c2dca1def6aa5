"""How a hint may be dressed, and how much of an unfinished line cannot be part of one.

A marker is the `NEXT:` that starts a hint. Every pattern here is bounded or anchored, so that any
text is read in linear time.
"""

import re
import unicodedata
from typing import NamedTuple

_QUOTES = "\"'‘’“”„«»‹›「」『』"
_OPENING = rf"[*_`~@(\[{{<【《〈{_QUOTES}]"
_CLOSING = rf"[*_`~)\]}}>】》〉{_QUOTES}]"
_MARKUP = f"(?:{_OPENING}|{_CLOSING})"
_TAG = r"</?(?:b|i|u|em|strong|code)>"
_BULLET = r"[-+•#→=>\s]"
_CJK = re.compile(
    "[\u2e80-\u2fdf\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]"
)

# The longest run of spaces and markup that is taken out in front of a hint.
LEAD = 24
LEAD_IN = re.compile(rf"[ \t]*(?:[-–—|] +)?(?:{_TAG}|{_OPENING})*$")
_POSSIBLE_LEAD_IN = re.compile(rf"(?:{_TAG}|</?[a-z]*$|{_OPENING}|[-–—| \t])*$")
ONLY_BULLETS = re.compile(rf"(?:{_TAG}|{_BULLET}|{_OPENING})*")

MARKER = re.compile(
    rf"(next)(?:[ _-](speaker))?(?:{_TAG}|{_CLOSING}| ){{0,8}}:", re.IGNORECASE | re.ASCII
)
_UNFINISHED_MARKER = re.compile(
    r"(?i:n|ne|nex|next(?:[ _-](?:s|sp|spe|spea|speak|speake))?"
    rf"|next(?:[ _-]speaker)?(?:{_TAG}|{_CLOSING}| ){{0,8}}(?:</?[a-z]{{0,6}})?)$"
    r"|(?:T|TE|TER|TERM|TERMI|TERMIN|TERMINA|TERMINAT)$",
    re.ASCII,
)
_LONGEST_UNFINISHED = 100
_FOLDED_AT_ONCE = 65_536
BEFORE_NAME = re.compile(rf"(?:{_TAG}|{_MARKUP}|\s|->|→){{0,64}}")
AFTER_NAME = re.compile(
    rf"(?:{_TAG}|{_CLOSING}| +(?=[)\]}}])){{0,16}}"
    rf"(?:[.,;:!?。、]{{1,3}}(?:{_TAG}|{_CLOSING}){{0,16}})?\s*(?:[-–—]+(?:\s+|$)|[–—])?"
)
ANOTHER_NAME = re.compile(rf"{_CLOSING}{{0,8}} ?(?:[,/&、]|or |and )(?: ?(?:or|and) )?")
ENDS_A_NAME = re.compile(r"(?!['’]\w)[^\w\s]|_|\s*$|\s+[-–—(]")
NO_MORE_WORDS = re.compile(rf"(?:{_TAG}|[\W_])*+$")
_STARTS_A_SENTENCE = re.compile(
    rf"(?:[.!?]{_CLOSING}*\s|[。!?])(?:{_TAG}|{_BULLET}|[–—]|{_MARKUP})*$"
)
STARTS_A_LINE = re.compile(rf"(?:\s*\d+\))?(?:{_TAG}|[\W_])*+")
TERMINATE = re.compile(rf"TERMINATE(?:{_TAG}|{_CLOSING}|[.!。\s])*+$")
_WORD = r"[^\s,;:!?。、*`~()\[\]{}<>" + _QUOTES + "]{1,64}"
# A few words up to the end of a clause are taken for a name; of a longer phrase, the first word.
UNKNOWN_NAME = re.compile(rf"{_WORD}(?:(?: \w{{1,32}}){{1,2}}(?=[^\w\s]|\s*$))?")
NOTE_FOLLOWS = re.compile(rf"(?:{_TAG}|{_CLOSING}){{0,16}}\s+[-–—(]")
CAPITALS_BEFORE = re.compile(r"[A-Z]['’]?[A-Z][*_ ]+$")
# Lines after which one that looks like a hint is more of the same: data, or a list of labels.
_DATA_GOES_ON = re.compile(r"""(?:[\[{(]|["']:|(?:[\W\d]|true|false|null),)\s*$""")
_LABEL = re.compile(r"\W{0,8}(?!NEXT)[A-Z][A-Z ]{1,24}[*_]{0,2}:")
_HALF_A_MARKER = re.compile(r"(?:NE|TE)[A-Z ]*\W*$")


class Context(NamedTuple):
    """What the lines around say about one line."""

    in_data: bool = False
    in_code: bool = False
    after_label: bool = False
    ends_reply: bool = False


def context_after(line: str) -> Context:
    in_data = _DATA_GOES_ON.search(line, max(0, len(line) - LEAD))
    return Context(in_data=bool(in_data), after_label=bool(_LABEL.match(line)))


def ends_with_marker(line: str) -> bool:
    """Whether the name may be on the next line."""
    tail = plain_form(line[-_LONGEST_UNFINISHED:])
    markers = list(MARKER.finditer(tail))
    if not markers or end_of(BEFORE_NAME, tail, markers[-1].end()) < len(tail):
        return False
    return starts_sentence(tail, markers[-1].start(), end_of(STARTS_A_LINE, tail, 0))


def ends_in_half_a_marker(line: str) -> bool:
    tail = plain_form(line[-_LONGEST_UNFINISHED:])
    half = _HALF_A_MARKER.search(tail)
    return bool(half and starts_sentence(tail, half.start(), end_of(STARTS_A_LINE, tail, 0)))


class Settled(NamedTuple):
    length: int
    blocked: bool  # nothing more of this line can settle before it ends


def settled(start_of_line: bool, text: str) -> Settled:
    """How much of an unfinished line `read_line` will keep, whatever follows.

    `text` is the part of the line that had not settled before.
    """
    plain = plain_form(text)
    marker, stop = MARKER.search(plain), plain.find("TERMINATE")
    starts = [at for at in (marker.start() if marker else -1, stop) if at >= 0]
    tail = max(0, len(plain) - _LONGEST_UNFINISHED)
    hold = min(starts) if starts else start_of(_UNFINISHED_MARKER, plain, tail, len(plain))
    hold = start_of(_POSSIBLE_LEAD_IN, plain, max(0, hold - LEAD), hold)
    if start_of_line and hold <= LEAD and ONLY_BULLETS.fullmatch(plain, 0, hold):
        hold = 0
    return Settled(hold, blocked=bool(starts))


def continues_word(plain: str, at: int, step: int) -> bool:
    if step > 0 and plain.startswith("\\_", at):
        at += 1
    if 0 <= at < len(plain) and plain[at] in "_-":
        at += step
    if not 0 <= at < len(plain):
        return False
    return unicodedata.category(plain[at])[0] in "LNM" and not _CJK.match(plain, at)


def starts_sentence(plain: str, at: int, first_word: int) -> bool:
    return at == first_word or bool(_STARTS_A_SENTENCE.search(plain, max(0, at - LEAD), at))


def plain_form(text: str) -> str:
    """NFKC, a character for a character, so that positions stay those of `text`."""
    if text.isascii():
        return text
    if len(text) > _FOLDED_AT_ONCE:  # or one call would keep the GIL for the whole of a long line
        starts = range(0, len(text), _FOLDED_AT_ONCE)
        return "".join([plain_form(text[at : at + _FOLDED_AT_ONCE]) for at in starts])
    folded = {char: unicodedata.normalize("NFKC", char) for char in set(text)}
    return text.translate({ord(char): to for char, to in folded.items() if len(to) == 1})


def end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    return found.end() if (found := pattern.match(text, at)) else at


def start_of(pattern: re.Pattern[str], text: str, first: int, last: int) -> int:
    return found.start() if (found := pattern.search(text, first, last)) else last
