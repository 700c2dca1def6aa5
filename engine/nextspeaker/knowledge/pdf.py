"""The text of a PDF's pages."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import thread_time

import pypdf

from nextspeaker.errors import InvalidInputError
from nextspeaker.knowledge.contents import unreadable

# A PDF is a compressed program, so its size says little of the work of reading it.
_MOST_CPU_SECONDS = 60
_MOST_PAGE_BYTES = 8 * 2**20


class Pdf:
    """Raises InvalidInputError, with the cause, for whatever cannot be read."""

    def __init__(self, data: bytes) -> None:
        logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # its warnings quote the file
        self._deadline = thread_time() + _MOST_CPU_SECONDS
        with _explaining_failure():
            self._reader = pypdf.PdfReader(io.BytesIO(data))

    def title(self) -> str:
        with suppress(Exception):  # broken metadata is no reason to go without the text
            if self._reader.metadata and isinstance(title := self._reader.metadata.title, str):
                return "" if title.lower() == "untitled" else str(title)
        return ""

    def pages(self) -> Iterator[str]:
        with _explaining_failure():
            for number, page in enumerate(self._reader.pages, 1):
                self._check_deadline()
                contents = page.get_contents()
                if contents is not None and len(contents.get_data()) > _MOST_PAGE_BYTES:
                    raise unreadable(f"page {number} of this PDF is too complex to read")
                yield page.extract_text(visitor_operand_before=self._check_deadline)

    def _check_deadline(self, *_: object) -> None:
        if thread_time() > self._deadline:
            raise unreadable(f"this PDF takes over {_MOST_CPU_SECONDS} seconds to read; divide it")


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except InvalidInputError:
        raise
    except pypdf.errors.FileNotDecryptedError:
        raise unreadable("this PDF is encrypted; save a copy without a password") from None
    except Exception as error:  # a broken file can make a parser raise anything
        raise unreadable(f"it is not a PDF, or a broken one ({type(error).__name__})") from None
