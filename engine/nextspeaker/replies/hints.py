"""Finding the hints in one line of a reply, and taking them out of it."""

import re
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from nextspeaker.plan.names import END, MAX_NAME_LENGTH, Roster, name_key
from nextspeaker.replies import markers
from nextspeaker.replies.literals import QUOTATION
from nextspeaker.replies.markers import continues_word, end_of, start_of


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


def read_line(
    line: str, roster: Roster, *, in_data: bool = False, ends_reply: bool = False
) -> Reading:
    """The line without its hints, and the last of them.

    `in_data` says that the line before it left a list or an object open.
    """
    return _Line(line, roster, in_data, ends_reply).read()


def is_only_a_name(line: str, roster: Roster) -> bool:
    reading = read_line("NEXT: " + line.lstrip("-+• "), roster)
    return bool(reading.hint and reading.hint.known and not reading.text)


class _Line:
    def __init__(self, text: str, roster: Roster, in_data: bool, ends_reply: bool) -> None:
        self._text = text
        self._plain = markers.plain_form(text)
        self._roster = roster
        self._in_data = in_data
        self._ends_reply = ends_reply
        self._first_word = end_of(markers.STARTS_A_LINE, self._plain, 0)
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
        if not (is_meant and (written or self._ends_reply)):
            return None
        hint = Hint(written[:MAX_NAME_LENGTH], known=False)
        is_a_sentence = " " in written and self._plain.startswith((".", "!", "?"), end)
        if self._ends_hint(end) and not is_a_sentence:
            return _Found(hint, end)
        return _Found(hint, end, stays=True) if start == self._first_word else None

    def _is_cited(self, start: int, end: int) -> bool:
        """Whether these words are in a code span or in quotation marks that are not mere dress."""
        index = bisect_right(self._quotations, start, key=re.Match.start) - 1
        if index < 0 or (quotation := self._quotations[index]).end() <= start:
            return False
        if self._in_data and not quotation["ticks"]:
            return True
        if not (self._starts_sentence(start) and self._ends_hint(max(end, quotation.end()))):
            return True
        # Small models put a whole reply in quotation marks, hint and all.
        is_whole_reply = quotation.start() == 0 and not quotation["ticks"]
        is_first = end_of(markers.STARTS_A_LINE, self._plain, quotation.start()) >= start
        return not (is_first or is_whole_reply)

    @cached_property
    def _quotations(self) -> list[re.Match[str]]:
        return list(QUOTATION.finditer(self._plain))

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
