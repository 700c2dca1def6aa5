"""The one place where graphs touch the disk."""

import os
from pathlib import Path
from typing import NamedTuple

from nextspeaker.authoring.documents.encoding import decode
from nextspeaker.authoring.documents.report import Report

AnyPath = str | os.PathLike[str]

# UTF-32 takes up to four bytes for each byte that the limit counts.
_WIDEST_ENCODING = 4


class SourceFile(NamedTuple):
    text: str
    stem: str
    folder: str


def beside(folder: str, name: str) -> str:
    """The path of a file that a graph names, as short as it can be shown."""
    path = Path(folder, name)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def exists(path: str) -> bool:
    return os.path.exists(path)


def identity(path: AnyPath) -> str:
    return os.path.realpath(os.fspath(path).replace("\0", ""))


def read_file(path: AnyPath, max_bytes: int, report: Report) -> SourceFile | None:
    """Read just enough to tell whether the file is within `max_bytes`."""
    try:
        with Path(path).open("rb") as file:
            data = file.read((max_bytes + 2) * _WIDEST_ENCODING)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        report.error(0, "unreadable", f"cannot read the file: {cause.lower()}")
        return None
    return SourceFile(decode(data, report), Path(path).stem, str(Path(path).absolute().parent))
