"""Bytes to text, however the editor saved them."""

import codecs

from nextspeaker.authoring.documents.report import Report

# UTF-32's marks begin with UTF-16's, so they are tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes, report: Report) -> str:
    encoding = _encoding_of(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    if encoding == "utf-8":
        report.warn(
            line, "encoding", "this is not UTF-8, so it is read as Windows-1252", "save it as UTF-8"
        )
        return data.decode("cp1252", errors="replace")
    report.error(line, "encoding", f"this is not valid {encoding.upper()}", "save it as UTF-8")
    return data.decode(encoding, errors="replace")


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # A document starts with an ASCII character, so its zero byte gives unmarked UTF-16 away.
    if data[:1] == b"\0":
        return "utf-16-be"
    return "utf-16-le" if data[1:2] == b"\0" else "utf-8"
