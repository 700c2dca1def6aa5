"""Finding the hints in one line of a reply, and taking them out of it."""

import re
from bisect import bisect_right
from typing import NamedTuple

from nextspeaker.plan.names import END, MAX_NAME_LENGTH, Roster, name_key
from nextspeaker.replies import markers
from nextspeaker.replies.literals import quotations_in
from nextspeaker.replies.markers import Context, continues_word, end_of, start_of

_LONGEST_PLAIN_NAME = 2  # in words; a longer unknown name must be in title case


class Hint(NamedTuple):
    """`name` is a speaker or END if `known`, and otherwise as written."""

    name: str
    known: bool = True


class Reading(NamedTuple):
    text: str
    hint: Hint | None
    is_doubtful: bool = False  # the hint may be prose, so any other outranks it


class _Found(NamedTuple):
    hint: Hint
    end: int
    stays: bool = False  # its words belong to a sentence or to data as well


_ALONE = Context()


def read_line(line: str, roster: Roster, context: Context = _ALONE) -> Reading:
    """The line without its hints, and the last of them."""
    if line.isascii() and "next" not in line.lower() and "TERMINATE" not in line:
        return Reading(line, None)
    reading = _Line(line, roster, context).read()
    return Reading(line, None) if context.in_code and reading.text else reading


def is_only_a_name(line: str, roster: Roster) -> bool:
    reading = read_line("NEXT: " + line.lstrip("-+• "), roster)
    return bool(reading.hint and reading.hint.known and not reading.text)


class _Line:
    def __init__(self, text: str, roster: Roster, context: Context) -> None:
        self._text = text
        self._plain = markers.plain_form(text)
        self._roster = roster
        self._context = context
        self._first_word = end_of(markers.STARTS_A_LINE, self._plain, 0)
        self._quotations: list[re.Match[str]] | None = None
        self._kept: list[str] = []
        self._done = 0  # where the last hint that was taken out ended

    def read(self) -> Reading:
        last = None
        for marker in markers.MARKER.finditer(self._plain):
            if marker.start() >= self._done and (found := self._hint_at(marker)):
                last = found
                if not found.stays:
                    end = end_of(markers.AFTER_NAME, self._plain, found.end)
                    self._take_out(marker.start(), end)
        if (stop := self._start_of_terminate()) is not None:
            last = _Found(Hint(END), len(self._text))
            self._take_out(stop, last.end)
        if last is None:
            return Reading(self._text, None)
        text = " ".join(filter(None, [*self._kept, self._text[self._done :]]))
        return Reading(text, last.hint, is_doubtful=last.stays and not last.hint.known)

    def _take_out(self, start: int, end: int) -> None:
        plain, done = self._plain, self._done
        if done or not (start <= markers.LEAD and markers.ONLY_BULLETS.fullmatch(plain, 0, start)):
            lead_in = start_of(markers.LEAD_IN, plain, max(done, start - markers.LEAD), start)
            self._kept.append(self._text[done:lead_in])
        self._done = end

    def _start_of_terminate(self) -> int | None:
        stop = self._plain.rfind("TERMINATE", self._done)
        if stop < 0 or not markers.TERMINATE.match(self._plain, stop):
            return None
        return stop if self._starts_sentence(stop) and not self._is_cited(stop, stop) else None

    def _hint_at(self, marker: re.Match[str]) -> _Found | None:
        """None if the marker is prose, code or data."""
        start = marker.start()
        if continues_word(self._plain, start - 1, step=-1):
            return None
        in_capitals = marker[1] == "NEXT" and marker[2] in (None, "SPEAKER")
        if not (in_capitals or self._starts_sentence(start)):
            return None
        name_start = end_of(markers.BEFORE_NAME, self._plain, marker.end())
        name, end = self._longest_name(marker.end(), name_start)
        if name is None:
            found = self._unknown_name(start, name_start, in_capitals)
        else:
            addressed = "@" in self._plain[marker.end() : name_start]
            found = self._known_name(name, start, end, is_sure=in_capitals or addressed)
        if found and self._is_cited(start, found.end):
            is_key = marker[0].endswith(('":', "':")) and start == self._first_word
            return found._replace(stays=True) if is_key and found.hint.known else None
        return found

    def _known_name(self, name: str, start: int, end: int, is_sure: bool) -> _Found | None:
        plain = self._plain
        # Capitals prove nothing in a heading, such as "WHAT HAPPENS NEXT: billing pays you".
        if markers.CAPITALS_BEFORE.search(plain, max(0, start - markers.LEAD), start):
            is_sure = False
        if not (is_sure or markers.ENDS_A_NAME.match(plain, end)):
            return None
        end = self._end_of_names(end)
        sentence_goes_on = plain.startswith((",", ";"), end) and not self._is_last(end)
        return _Found(Hint(name), end, stays=sentence_goes_on and not is_sure)

    def _unknown_name(self, start: int, name_start: int, in_capitals: bool) -> _Found | None:
        word = markers.UNKNOWN_NAME.match(self._plain, name_start)
        written = self._text[name_start : word.end()].rstrip("._") if word else ""
        end = name_start + len(written)
        is_meant = in_capitals and self._starts_sentence(start)
        ending = self._plain[name_start:end]
        if (ending.upper() if is_meant else ending) in (END, "TERMINATE") and self._is_last(end):
            return _Found(Hint(END), len(self._text))
        context = self._context
        if not (is_meant and (written or context.ends_reply)):
            return None
        if context.after_label or self._quotation_at(start):
            return None
        hint = Hint(written[:MAX_NAME_LENGTH], known=False)
        words = written.split()
        is_a_phrase = len(words) > 1 and self._plain.startswith((".", "!", "?"), end)
        is_a_phrase |= len(words) > _LONGEST_PLAIN_NAME and not written.istitle()
        if self._is_last(end) and not is_a_phrase:
            return _Found(hint, end)
        return _Found(hint, end, stays=True) if start == self._first_word else None

    def _is_cited(self, start: int, end: int) -> bool:
        """Whether these words are in a code span or in quotation marks that are not mere dress."""
        if (quotation := self._quotation_at(start)) is None:
            return False
        is_code = quotation["ticks"] or quotation[0].startswith("<code>")
        if self._context.in_data and not is_code:
            return True
        # "Handing off: `NEXT: a`" hands off, while "write `NEXT: a`" tells how to.
        before = self._plain[max(0, quotation.start() - markers.LEAD) : quotation.start()].rstrip()
        is_set_apart = self._starts_sentence(start) or (is_code and not before[-1:].isalnum())
        if not (is_set_apart and self._ends_hint(max(end, quotation.end()))):
            return True
        # Small models put a whole reply in quotation marks, hint and all.
        is_whole_reply = quotation.start() == 0 and not is_code
        is_first = end_of(markers.STARTS_A_LINE, self._plain, quotation.start()) >= start
        return not (is_first or is_whole_reply)

    def _quotation_at(self, at: int) -> re.Match[str] | None:
        # No cached_property: on Python 3.11, all threads would wait on its one lock.
        if self._quotations is None:
            self._quotations = quotations_in(self._plain)
        index = bisect_right(self._quotations, at, key=re.Match.start) - 1
        return (
            self._quotations[index] if index >= 0 and self._quotations[index].end() > at else None
        )

    def _starts_sentence(self, at: int) -> bool:
        return markers.starts_sentence(self._plain, at, self._first_word)

    def _is_last(self, at: int) -> bool:
        return bool(markers.NO_MORE_WORDS.match(self._plain, at))

    def _ends_hint(self, at: int) -> bool:
        return self._is_last(at) or bool(markers.NOTE_FOLLOWS.match(self._plain, at))

    def _longest_name(self, first: int, last: int) -> tuple[str | None, int]:
        """Names may start with markup, so each place from `first` to `last` is tried."""
        text, plain, roster = self._text, self._plain, self._roster
        best, best_end = None, last
        for start in range(first, last + 1):
            for end in range(start + 1, min(len(text), start + 4 * MAX_NAME_LENGTH) + 1):
                if plain.startswith("\\_", end - 1):
                    continue
                key = name_key(text[start:end])
                if not roster.has_prefix(key):
                    break
                longer = best is None or end > best_end
                if longer and key in roster.by_key and not continues_word(plain, end, step=1):
                    best, best_end = roster.by_key[key], end
        return best, best_end

    def _end_of_names(self, end: int) -> int:
        plain = self._plain
        while joiner := markers.ANOTHER_NAME.match(plain, end):
            name_start = end_of(markers.BEFORE_NAME, plain, joiner.end())
            name, name_end = self._longest_name(joiner.end(), name_start)
            # In "NEXT: a, b should check this", b is part of a note for a.
            ends = (markers.ENDS_A_NAME, markers.ANOTHER_NAME)
            if name is None or not any(it.match(plain, name_end) for it in ends):
                break
            end = name_end
        return end
