"""Columns of text."""

from collections.abc import Sequence
from datetime import datetime

from rich.cells import cell_len, set_cell_size

from nextspeaker.api.hosting import printable


def table(rows: Sequence[Sequence[object]]) -> str:
    """Never cut or folded, so that an id can be copied whatever the terminal's width."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells)


def local_time(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}"
