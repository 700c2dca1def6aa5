"""Bytes to text, however the editor saved them."""

import math

from charset_normalizer import CharsetMatch, from_bytes

from nextspeaker.authoring.documents.report import Report

_UTF_8, _WINDOWS = "utf_8", "cp1252"
_ENCODINGS = [_UTF_8, "utf_16", "utf_16_le", "utf_16_be", "utf_32", _WINDOWS]
_ADVICE = "save it as UTF-8"


def decode(data: bytes, report: Report) -> str:
    readings = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    best = max(readings, key=_likeness_to_text, default=None)
    if best is None or not any(_likeness_to_text(best)):
        message = "this is not valid UTF-8, UTF-16, UTF-32 or Windows-1252"
        report.error(_first_line_not_utf_8(data), "encoding", message, _ADVICE)
        return data.decode(errors="replace")
    if best.encoding == _WINDOWS:
        message = "this is not UTF-8, so it is read as Windows-1252"
        report.warn(_first_line_not_utf_8(data), "encoding", message, _ADVICE)
    return str(best)


def _likeness_to_text(reading: CharsetMatch) -> tuple[bool, int, bool, bool]:
    """The library ranks readings as prose, and so takes UTF-8 with a few arrows for 1252."""
    text = str(reading)
    has_words = text.count(" ") + text.count("\n") > 2 * text.count("\0")  # a stray NUL aside
    return reading.bom, text.count(":") - text.count(":\0"), has_words, reading.encoding == _UTF_8


def _first_line_not_utf_8(data: bytes) -> int:
    return data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
