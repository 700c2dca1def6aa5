"""What each column of a table sets."""

import re
from typing import Any, NamedTuple

from nextspeaker.api.hosting import Report, name_key, quoted, suggest
from nextspeaker.api.hosting.batches import closest
from nextspeaker_service.cli.batch.rows import FIELDS

_LABEL = re.compile(r"labels?\s*[.:]\s*(.+)", re.IGNORECASE)
_VARIABLE_PREFIX = re.compile(r"\A(?:variables?|vars?)\s*[.:]\s*", re.IGNORECASE)


class Column(NamedTuple):
    field: str  # of a Row
    name: str = ""  # of the one variable or label, unless its cells hold the whole field


IGNORED = Column("")


class Headings:
    """Those that a table may have. Case does not count, and a space, - and _ are alike."""

    def __init__(self, variables: dict[str, Any], ignored: frozenset[str]) -> None:
        self.variables = variables
        self._names = {name_key(name): name for name in variables}
        self._ignored = set(map(name_key, ignored))

    @property
    def choices(self) -> list[str]:
        return ["task", "opening", "id", *self.variables, "labels.NAME"]

    def column(self, heading: str) -> Column | None:
        if (key := name_key(heading)) in self._ignored:
            return IGNORED
        if name := self._names.get(name_key(_VARIABLE_PREFIX.sub("", heading))):
            return Column("variables", name)
        if label := _LABEL.fullmatch(heading):
            # A label's case counts, unless the prefix shows that the heading was capitalised.
            return Column("labels", label[1] if heading[0].islower() else label[1].lower())
        return Column(key) if key in FIELDS else None

    def columns(self, headings: list[str], line: int, report: Report) -> list[Column | None]:
        """None for one with no heading."""
        columns = [self.column(it) if it else None for it in headings]
        for place, (heading, column) in enumerate(zip(headings, columns, strict=True)):
            if heading and column is None:
                self._report_unknown(heading, columns, line, report)
                columns[place] = IGNORED
            elif column and column != IGNORED and column in columns[:place]:
                message = f"two columns set {quoted(column.name or column.field)}"
                report.error(line, "duplicate_column", message, "remove one")
        return [columns[0] or IGNORED, *columns[1:]]  # pandas and R number rows under no heading

    def _report_unknown(
        self, heading: str, columns: list[Column | None], line: int, report: Report
    ) -> None:
        """A column of notes does no harm. One that was meant to be read would spoil every row."""
        unset = [it for it in self.variables if Column("variables", it) not in columns]
        has_words = Column("task") in columns or Column("opening") in columns
        wanted = [
            *unset,
            *(it for it in ("task", "opening", "labels") if Column(it) not in columns),
        ]
        words = set(name_key(heading).split())
        is_near = closest(heading, wanted) or any(words >= {*name_key(it).split()} for it in wanted)
        if is_near or not (has_words or (self.variables and not unset)):
            message = f"unknown column {quoted(heading)} (--ignore leaves one out)"
            report.error(line, "unknown_column", message, suggest(heading, self.choices))
        else:
            message = f"column {quoted(heading)} names no variable, so it is left out"
            report.warn(line, "unknown_column", message)
