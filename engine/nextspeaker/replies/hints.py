"""Finding the hints in one line of a reply, and taking them out of it.

Every pattern here is bounded or anchored, so that any text is read in linear time.
"""

import re
import unicodedata
from typing import NamedTuple

from nextspeaker.plan.names import END, MAX_NAME_LENGTH, Roster, name_key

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
_LEAD = 24
_LEAD_IN = re.compile(rf"[ \t]*(?:[-–—|] +)?(?:{_TAG}|{_OPENING})*$")
_POSSIBLE_LEAD_IN = re.compile(rf"(?:{_TAG}|</?[a-z]*$|{_OPENING}|[-–—| \t])*$")
_ONLY_BULLETS = re.compile(rf"(?:{_TAG}|{_BULLET}|{_OPENING})*")

_MARKER = re.compile(
    rf"(next)(?:[ _-](speaker))?(?:{_TAG}|{_CLOSING}| ){{0,8}}:", re.IGNORECASE | re.ASCII
)
_UNFINISHED_MARKER = re.compile(
    r"(?i:n|ne|nex|next(?:[ _-](?:s|sp|spe|spea|speak|speake))?"
    rf"|next(?:[ _-]speaker)?(?:{_TAG}|{_CLOSING}| ){{0,8}}(?:</?[a-z]{{0,6}})?)$"
    r"|(?:T|TE|TER|TERM|TERMI|TERMIN|TERMINA|TERMINAT)$",
    re.ASCII,
)
_LONGEST_UNFINISHED = 100
_BEFORE_NAME = re.compile(rf"(?:{_TAG}|{_MARKUP}|\s|->|→){{0,64}}")
_AFTER_NAME = re.compile(
    rf"(?:{_TAG}|{_CLOSING}| +(?=[)\]}}])){{0,16}}"
    rf"(?:[.,;:!?。、]{{1,3}}(?:{_TAG}|{_CLOSING}){{0,16}})?\s*(?:[-–—]+(?:\s+|$)|[–—])?"
)
_ANOTHER_NAME = re.compile(rf"{_CLOSING}{{0,8}} ?(?:[,/&、]|or |and )(?: ?(?:or|and) )?")
_ENDS_A_NAME = re.compile(r"(?!['’]\w)[^\w\s]|_|\s*$|\s+[-–—(]")
_NO_MORE_WORDS = re.compile(rf"(?:{_TAG}|[\W_])*+$")
_STARTS_A_SENTENCE = re.compile(
    rf"(?:[.!?]{_CLOSING}*\s|[。!?])(?:{_TAG}|{_BULLET}|[–—]|{_MARKUP})*$"
)
_STARTS_A_LINE = re.compile(rf"(?:\s*\d+\))?(?:{_TAG}|[\W_])*+")
_TERMINATE = re.compile(rf"TERMINATE(?:{_TAG}|{_CLOSING}|[.!。\s])*+$")
_WORD = r"[^\s,;:!?。、*`~()\[\]{}<>" + _QUOTES + "]{1,64}"
# A few words up to the end of a clause are taken for a name; of a longer phrase, the first word.
_UNKNOWN_NAME = re.compile(rf"{_WORD}(?:(?: \w{{1,32}}){{1,2}}(?=[^\w\s]|\s*$))?")


class Hint(NamedTuple):
    """`name` is a speaker or END if `known`, and otherwise as written."""

    name: str
    known: bool = True


class Reading(NamedTuple):
    text: str
    hint: Hint | None


def read_line(line: str, roster: Roster) -> Reading:
    """The line without its hints, and the last of them."""
    plain = _plain(line)
    kept: list[str] = []
    hint, done = None, 0
    first_word = _end_of(_STARTS_A_LINE, plain, 0)

    def take_out(start: int, end: int) -> None:
        nonlocal done
        if done or not (start <= _LEAD and _ONLY_BULLETS.fullmatch(plain, 0, start)):
            kept.append(line[done : _start_of(_LEAD_IN, plain, max(done, start - _LEAD), start)])
        done = end

    for marker in _MARKER.finditer(plain):
        if marker.start() >= done and (found := _hint_at(marker, line, roster, first_word)):
            hint, end = found
            take_out(marker.start(), _end_of(_AFTER_NAME, plain, end))
    stop = plain.rfind("TERMINATE", done)
    if stop >= 0 and _TERMINATE.match(plain, stop) and _starts_sentence(plain, stop, first_word):
        hint = Hint(END)
        take_out(stop, len(line))
    if hint is None:
        return Reading(line, None)
    return Reading(" ".join(filter(None, [*kept, line[done:]])), hint)


def lacks_only_a_name(line: str) -> bool:
    """Whether the line ends with a marker, so that the name may be on the next one."""
    tail = _plain(line[-_LONGEST_UNFINISHED:])
    markers = list(_MARKER.finditer(tail))
    return bool(markers) and _end_of(_BEFORE_NAME, tail, markers[-1].end()) == len(tail)


def is_only_a_name(line: str, roster: Roster) -> bool:
    reading = read_line("NEXT: " + line.lstrip("-+• "), roster)
    return bool(reading.hint and reading.hint.known and not reading.text)


def is_half_a_marker(text: str) -> bool:
    return bool(re.fullmatch(r"[\W_]*(?:NE|TE)[A-Z ]*\W*", _plain(text[-_LONGEST_UNFINISHED:])))


class Settled(NamedTuple):
    length: int
    blocked: bool  # nothing more of this line can settle before it ends


def settled(start_of_line: bool, text: str) -> Settled:
    """How much of an unfinished line `read_line` will keep, whatever follows.

    `text` is the part of the line that had not settled before.
    """
    plain = _plain(text)
    marker, stop = _MARKER.search(plain), plain.find("TERMINATE")
    starts = [at for at in (marker.start() if marker else -1, stop) if at >= 0]
    tail = max(0, len(plain) - _LONGEST_UNFINISHED)
    hold = min(starts) if starts else _start_of(_UNFINISHED_MARKER, plain, tail, len(plain))
    hold = _start_of(_POSSIBLE_LEAD_IN, plain, max(0, hold - _LEAD), hold)
    if start_of_line and hold <= _LEAD and _ONLY_BULLETS.fullmatch(plain, 0, hold):
        hold = 0
    return Settled(hold, blocked=bool(starts))


def _hint_at(
    marker: re.Match[str], line: str, roster: Roster, first_word: int
) -> tuple[Hint, int] | None:
    """The hint that a marker starts, and where its names end. None if the marker is prose."""
    plain, start = marker.string, marker.start()
    if _continues_word(plain, start - 1, step=-1):
        return None
    in_capitals = marker[1] == "NEXT" and marker[2] in (None, "SPEAKER")
    if not in_capitals and not _starts_sentence(plain, start, first_word):
        return None
    name_start = _end_of(_BEFORE_NAME, plain, marker.end())
    name, end = _longest_name(line, plain, roster, marker.end(), name_start)
    if name is not None:
        addressed = "@" in plain[marker.end() : name_start]
        if in_capitals or addressed or _ENDS_A_NAME.match(plain, end):
            return Hint(name), _end_of_names(line, plain, roster, end)
        return None
    word = _UNKNOWN_NAME.match(plain, name_start)
    written = line[name_start : word.end()].rstrip("._") if word else ""
    end = name_start + len(written)
    ending = _plain(written) if not in_capitals else _plain(written).upper()
    if ending in (END, "TERMINATE") and _NO_MORE_WORDS.match(plain, end):
        return Hint(END), len(line)
    return (Hint(written[:MAX_NAME_LENGTH], known=False), end) if in_capitals else None


def _longest_name(
    line: str, plain: str, roster: Roster, first: int, last: int
) -> tuple[str | None, int]:
    """Names may start with markup, so each place from `first` to `last` is tried."""
    best, best_end = None, last
    for start in range(first, last + 1):
        for end in range(start + 1, min(len(line), start + 4 * MAX_NAME_LENGTH) + 1):
            if plain.startswith("\\_", end - 1):
                continue
            key = name_key(line[start:end])
            if not roster.has_prefix(key):
                break
            longer = best is None or end > best_end
            if longer and key in roster.by_key and not _continues_word(plain, end, step=1):
                best, best_end = roster.by_key[key], end
    return best, best_end


def _end_of_names(line: str, plain: str, roster: Roster, end: int) -> int:
    while joiner := _ANOTHER_NAME.match(plain, end):
        name_start = _end_of(_BEFORE_NAME, plain, joiner.end())
        name, name_end = _longest_name(line, plain, roster, joiner.end(), name_start)
        # In "NEXT: a, b should check this", b is part of a note for a.
        if name is None or not (
            _ENDS_A_NAME.match(plain, name_end) or _ANOTHER_NAME.match(plain, name_end)
        ):
            break
        end = name_end
    return end


def _continues_word(plain: str, at: int, step: int) -> bool:
    if step > 0 and plain.startswith("\\_", at):
        at += 1
    if 0 <= at < len(plain) and plain[at] in "_-":
        at += step
    if not 0 <= at < len(plain):
        return False
    return unicodedata.category(plain[at])[0] in "LNM" and not _CJK.match(plain, at)


def _starts_sentence(plain: str, at: int, first_word: int) -> bool:
    return at == first_word or bool(_STARTS_A_SENTENCE.search(plain, max(0, at - _LEAD), at))


def _plain(text: str) -> str:
    """NFKC, a character for a character, so that positions stay those of `text`."""
    if text.isascii():
        return text
    folded = {char: unicodedata.normalize("NFKC", char) for char in set(text)}
    return text.translate({ord(char): to for char, to in folded.items() if len(to) == 1})


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    return found.end() if (found := pattern.match(text, at)) else at


def _start_of(pattern: re.Pattern[str], text: str, first: int, last: int) -> int:
    return found.start() if (found := pattern.search(text, first, last)) else last
