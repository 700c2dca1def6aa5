"""Deciding which lines of a streamed reply are read for hints."""

import re
from itertools import chain

from nextspeaker.plan.names import Roster
from nextspeaker.replies import hints, markers
from nextspeaker.replies.hints import Hint
from nextspeaker.replies.literals import BLOCK_QUOTE, FENCE, Blocks, closes

_BULLETS = ("- ", "+ ", "* ", "• ")
_FENCE_START = re.compile(r"[ \t]{0,16}(?:```|~~~|`{0,2}$|~{1,2}$)")


class HintFilter:
    """Takes hints out line by line, leaving quotes and fenced code alone."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self.hint: Hint | None = None
        self._fence = ""  # the delimiter of the fence that we are in
        self._held_fence: list[str] = []  # its lines, while it may hold nothing but a hint
        self._fenced_hint: Hint | None = None
        self._dangling: list[str] = []  # a line that ends with a marker, and blank ones after it
        self._dangling_shown = 0
        self._context = markers.Context()  # of the line that is being read
        self._blocks = Blocks()
        self._start_line()

    def _start_line(self) -> None:
        self._settled: list[str] = []
        self._unsettled: list[str] = []
        self._blocked = False
        self._verbatim = False

    def feed(self, piece: str, last: bool) -> str:
        *ends_of_lines, rest = piece.split("\n")
        shown = [self._end_line(end + "\n") for end in ends_of_lines]
        if last:
            shown += [
                self._end_line(rest),
                self._release_dangling(ends_reply=True),
                self._close_held_fence(),
            ]
        elif rest:
            shown.append(self._extend_line(rest))
        return "".join(shown)

    def backlog(self) -> int:
        """How many of the characters so far the next `feed` may go over again."""
        return sum(map(len, chain(self._settled, self._unsettled, self._dangling)))

    def drop_unfinished_marker(self) -> None:
        line = "".join([*self._settled, *self._unsettled])
        if not (self._blocked or self._fence) and markers.ends_in_half_a_marker(line):
            self._unsettled = []

    def _extend_line(self, piece: str) -> str:
        self._unsettled.append(piece)
        if self._blocked or self._held_fence or self._dangling:
            return ""
        text = "".join(self._unsettled)
        if not self._settled:
            if not self._fence and (fence := _FENCE_START.match(text)):
                self._blocked = fence[0].endswith(("```", "~~~"))
                return ""
            self._verbatim = bool(self._fence or BLOCK_QUOTE.match(text))
        length = len(text)
        if not self._verbatim:
            length, self._blocked = markers.settled(not self._settled, text)
        if length:
            self._settled.append(text[:length])
        self._unsettled = [text[length:]]
        return text[:length]

    def _end_line(self, end: str) -> str:
        already_shown = sum(map(len, self._settled))
        line = "".join([*self._settled, *self._unsettled, end])
        self._start_line()
        is_code = self._blocks.is_literal(line)
        self._blocks.pass_line(line)
        if self._fence:
            return self._fenced_line(line)[already_shown:]
        if self._dangling:
            if not line.strip():
                self._dangling.append(line)
                return ""
            joined = self._dangling[0].rstrip() + " " + line.lstrip("-+• ")
            heads_a_list = line.lstrip().startswith(_BULLETS) and "NEXT" not in self._dangling[0]
            is_name = not heads_a_list and hints.is_only_a_name(line, self._roster)
            if is_name and self._loses_its_end(joined):
                self._dangling = [joined]
                return self._release_dangling()
        earlier = self._release_dangling()
        self._context = self._context._replace(in_code=is_code)
        if fence := FENCE.match(line):
            self._fence = fence["marks"]
            if fence["bullet"]:  # which may have been shown, so this fence cannot be taken out
                return earlier + line[already_shown:]
            self._held_fence = [line]
        elif BLOCK_QUOTE.match(line):
            return earlier + line[already_shown:]
        elif markers.ends_with_marker(line):
            self._dangling, self._dangling_shown = [line], already_shown
        else:
            return earlier + self._without_hints(line)[already_shown:]
        return earlier

    def _loses_its_end(self, line: str) -> bool:
        body = line.rstrip()
        kept = hints.read_line(body, self._roster, self._context).text
        return not kept.endswith(body[len(self._dangling[0].rstrip()) :])

    def _without_hints(self, line: str, ends_reply: bool = False) -> str:
        body = line.rstrip("\r\n")
        context = self._context._replace(ends_reply=True) if ends_reply else self._context
        text, hint, is_doubtful = hints.read_line(body, self._roster, context)
        self.hint = (self.hint or hint) if is_doubtful else (hint or self.hint)
        self._context = markers.context_after(body)
        return "" if hint and not text else text + line[len(body) :]

    def _release_dangling(self, ends_reply: bool = False) -> str:
        if not self._dangling:
            return ""
        (line, *blanks), self._dangling = self._dangling, []
        return self._without_hints(line, ends_reply)[self._dangling_shown :] + "".join(blanks)

    def _fenced_line(self, line: str) -> str:
        if is_end := closes(self._fence, line):
            self._fence = ""
        if not self._held_fence:
            return line
        self._held_fence.append(line)
        if is_end:
            return self._close_held_fence()
        if not line.strip():
            return ""
        text, hint, _ = hints.read_line(line.strip(), self._roster)
        self._fenced_hint = None if text or self._fenced_hint else hint
        return "" if self._fenced_hint else self._close_held_fence()

    def _close_held_fence(self) -> str:
        lines, hint = self._held_fence, self._fenced_hint
        self._held_fence, self._fenced_hint = [], None
        self.hint = hint or self.hint
        return "" if hint else "".join(lines)
