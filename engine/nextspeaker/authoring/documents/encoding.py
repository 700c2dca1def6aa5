"""Bytes to text, however the editor saved them."""

import chardet

from nextspeaker.authoring.documents.report import Report

_WINDOWS = "cp1252"
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", _WINDOWS)


def decode(data: bytes, report: Report) -> str:
    # It names no encoding for what looks binary. The YAML reader then says which line is at fault.
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False
    )
    encoding = found["encoding"] or "utf-8"
    if encoding == _WINDOWS:
        message = "this is not UTF-8, so it is read as Windows-1252"
        report.warn(_first_bad_line(data, "utf-8"), "encoding", message, "save it as UTF-8")
    elif line := _first_bad_line(data, encoding):
        report.error(line, "encoding", f"this is not valid {encoding.upper()}", "save it as UTF-8")
    return data.decode(encoding, errors="replace")


def _first_bad_line(data: bytes, encoding: str) -> int:
    try:
        data.decode(encoding)
    except UnicodeDecodeError as error:
        return data.count(b"\n", 0, error.start) + 1
    return 0
