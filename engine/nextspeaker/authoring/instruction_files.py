"""Putting a file's text in place of `{file: PATH}` in `instructions`.

This happens before anything else reads the keys, so the text is part of the graph's version.
"""

from typing import Any

from nextspeaker.authoring import files
from nextspeaker.authoring.documents.fields import one_or_many
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.base.text import byte_size, quoted


def include_files(
    document: dict[str, Any], folder: str, report: Report, max_bytes: int
) -> list[str]:
    """Changes `document`, and gives the paths of its files, which together may have `max_bytes`."""
    speakers, reader = document.get("speakers"), _Reader(folder, report, max_bytes)
    for name, speaker in speakers.items() if isinstance(speakers, dict) else ():
        parts = one_or_many(speaker.get("instructions")) if isinstance(speaker, dict) else ()
        if any(map(_names_file, parts)):
            where = ("speakers", name, "instructions")
            speaker["instructions"] = [
                reader.text_of(part, (*where, index)) if _names_file(part) else part
                for index, part in enumerate(parts)
            ]
    return reader.paths


def _names_file(part: Any) -> bool:
    return isinstance(part, dict) and "file" in part


class _Reader:
    def __init__(self, folder: str, report: Report, max_bytes: int) -> None:
        self._folder = folder
        self._report = report
        self._max_bytes = self._room = max_bytes
        self._texts: dict[str, str] = {}
        self.paths: list[str] = []

    def text_of(self, part: dict[str, Any], where: Where) -> str:
        if len(part) > 1 or not isinstance(name := part["file"], str):
            self._report.error(
                where, "bad_value", "a file is named by its path alone", "write {file: PATH}"
            )
            return ""
        if name not in self._texts:
            self._texts[name] = self._read(name, where)
        return self._texts[name]

    def _read(self, name: str, where: Where) -> str:
        own = Report(path := files.beside(self._folder, name))
        self.paths.append(path)
        file = files.read_file(path, max(self._room, 0), own)
        text = file.text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n") if file else ""
        self._room -= byte_size(text)
        if self._room < 0:
            message = f"instruction files pass input_limits.graph_bytes ({self._max_bytes:,} bytes)"
            self._report.error(where, "too_large", message, "shorten them, or raise the limit")
            return ""
        for problem in own.problems:
            tell = self._report.error if problem.severity == "error" else self._report.warn
            tell(where, problem.code, f"{quoted(name)}: {problem.message}", problem.suggestion)
        return text
