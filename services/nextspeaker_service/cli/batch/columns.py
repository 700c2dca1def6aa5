"""What each column of a table sets."""

import re
from typing import Any, NamedTuple

from nextspeaker.api.hosting import name_key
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
