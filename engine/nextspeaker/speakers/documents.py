"""The text of an attached document. This blocks, so it is for a thread."""

from collections.abc import Iterator

from nextspeaker.authoring.documents.encoding import decode
from nextspeaker.authoring.documents.report import Report
from nextspeaker.base.log import logger
from nextspeaker.base.text import well_formed
from nextspeaker.errors import InvalidInputError
from nextspeaker.memory.files import PDF

_MOST_CHARACTERS = 2**20


def text_of(data: bytes, media_type: str) -> str | None:
    """None if it is unreadable."""
    if media_type != PDF:
        text = decode(data, report := Report("")).lstrip("\ufeff").replace("\r\n", "\n")
        return None if report.failed else _fitted(text)
    try:
        return _fitted("\n\n".join(_pages_of(data)))
    except ImportError:
        logger().warning("cannot read a PDF; install the `pdf` extra")
    except InvalidInputError as error:
        logger().info("cannot read a PDF", cause=str(error))
    return None


def _pages_of(data: bytes) -> Iterator[str]:
    from nextspeaker.knowledge.pdf import Pdf

    length = 0
    for text in Pdf(data).pages():
        yield text
        if (length := length + len(text) + 1) > _MOST_CHARACTERS:
            return


def _fitted(text: str) -> str:
    rest = "\n[… the rest is left out …]" * (len(text) > _MOST_CHARACTERS)
    return well_formed(text[:_MOST_CHARACTERS]).strip() + rest
