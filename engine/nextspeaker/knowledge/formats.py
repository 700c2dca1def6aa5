"""Reading a document of any known format into passages. This blocks, so it is for a thread.

Each format's libraries are imported when a document first needs them.
"""

import re
from pathlib import PurePath

from nextspeaker.authoring.documents.encoding import decode
from nextspeaker.authoring.documents.report import Report
from nextspeaker.base.extras import needing
from nextspeaker.base.text import counted, quoted, well_formed
from nextspeaker.errors import InvalidInputError
from nextspeaker.knowledge.contents import Contents, Piece, as_name, unreadable
from nextspeaker.memory.files import PDF

__all__ = ["Contents", "Piece", "known_media_type", "media_type_of", "read"]

MARKDOWN, PLAIN, HTML = "text/markdown", "text/plain", "text/html"
_BY_ENDING = {
    **dict.fromkeys([".md", ".markdown", ".mdx"], MARKDOWN),
    **dict.fromkeys([".txt", ".text"], PLAIN),
    **dict.fromkeys([".html", ".htm", ".xhtml"], HTML),
    ".pdf": PDF,
}
_KNOWN = (MARKDOWN, PLAIN, HTML, PDF)
_ALIASES = {"text/x-markdown": MARKDOWN, "application/xhtml+xml": HTML, "application/x-pdf": PDF}
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f]")
_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}m")
_MOST_PDF_CHARACTERS = 10 * 2**20


def media_type_of(name: str) -> str:
    """By the file's ending, or "" if that is not of a known format."""
    return _BY_ENDING.get(PurePath(name).suffix.lower(), "")


def likeliest_type(name: str, data: bytes) -> str:
    """Text, which has no `data`, is often what was taken out of the file that `name` names."""
    if data.startswith(b"%PDF-"):
        return PDF
    return (media_type_of(name) if data else "") or MARKDOWN


def known_media_type(given: str) -> str:
    bare = given.partition(";")[0].strip().lower()
    if (media_type := _ALIASES.get(bare, bare)) not in _KNOWN:
        message = f"cannot read media type {quoted(given)}; use one of {', '.join(_KNOWN)}"
        raise InvalidInputError(message, "BAD_MEDIA_TYPE")
    return media_type


def read(data: bytes | str, media_type: str) -> Contents:
    """Gives at least one piece. An error names the cause, and leaves the file to the caller."""
    media_type = known_media_type(media_type)
    if not data:
        raise unreadable("it has no text")
    if media_type == PDF:
        return _read_pdf(data)
    text, guess = _decoded(data) if isinstance(data, bytes) else (data, "")
    reader = {MARKDOWN: _read_markdown, PLAIN: _read_plain, HTML: _read_html}[media_type]
    title, pieces, warning = reader(_cleaned(text))
    if not pieces:
        raise unreadable("it has no text")
    return Contents(as_name(_cleaned(title)), pieces, "; ".join(filter(None, [guess, warning])))


def _decoded(data: bytes) -> tuple[str, str]:
    """The text, and a warning if its encoding is a guess."""
    text = decode(data, report := Report(""))
    sample = _TERMINAL_COLOUR.sub("", text[:8192])
    # A stray control character is common in text. A binary file has one in every ten or so.
    if len(_CONTROL.findall(sample)) > 2 + len(sample) // 20 or text.startswith("%PDF-"):
        raise unreadable("it is a binary file, not text")
    warning = "".join(f"{it.message} (line {it.line}); {it.suggestion}" for it in report.problems)
    if report.failed:
        raise unreadable(warning)
    return text, warning


def _cleaned(text: str) -> str:
    """PostgreSQL stores no NUL or lone surrogate, and a no-break space hides a heading's #."""
    text = well_formed(text).replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROL.sub(" ", _TERMINAL_COLOUR.sub("", text)).replace("\xa0", " ")


def _read_plain(text: str) -> Contents:
    from nextspeaker.knowledge.splitting import passages_of

    return Contents("", [Piece(f"line {line}", (), it) for line, it in passages_of(text)], "")


def _read_markdown(text: str) -> Contents:
    from nextspeaker.knowledge.markdown import read_markdown

    return read_markdown(text)


def _read_html(text: str) -> Contents:
    from nextspeaker.knowledge.markdown import read_markdown

    with needing("knowledge", "reading HTML"):
        from nextspeaker.knowledge.html import title_and_markdown_of

    title, markdown = map(_cleaned, title_and_markdown_of(text))  # as in "&#13;"
    if not markdown.strip():
        raise unreadable("it has no text outside its scripts and navigation")
    return read_markdown(markdown, title, has_own_lines=False)


def _read_pdf(data: bytes | str) -> Contents:
    from nextspeaker.knowledge.splitting import passages_of

    with needing("knowledge", "reading a PDF"):
        from nextspeaker.knowledge.pdf import Pdf

    if isinstance(data, str):
        raise unreadable("a PDF must be given as bytes, not as text")
    pdf, length = Pdf(data), 0
    pieces: list[Piece] = []
    blank_pages = []
    for number, page in enumerate(map(_cleaned, pdf.pages()), 1):
        if (length := length + len(page)) > _MOST_PDF_CHARACTERS:
            raise unreadable(f"this PDF has over {_MOST_PDF_CHARACTERS:,} characters; divide it")
        if not page.strip():
            blank_pages.append(number)
        pieces += (Piece(f"page {number}", (), text) for _, text in passages_of(page))
    if not pieces:
        raise unreadable("this PDF has no text; if it is a scan, run OCR on it first")
    warning = ""
    if blank_pages:
        warning = f"{counted(len(blank_pages), 'page')} without text, such as page {blank_pages[0]}"
        warning += "; a scanned page needs OCR"
    return Contents(as_name(_cleaned(pdf.title())), pieces, warning)
