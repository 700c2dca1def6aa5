"""What one row of the input asks for."""

import hashlib
from typing import Any

import msgspec
from msgspec import Struct

_DIGEST_BYTES = 12


class Row(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`id` is the user's own name for the row, which is only copied to its result."""

    id: str | int | None = None
    task: str = ""
    opening: str = ""
    variables: dict[str, Any] = {}
    labels: dict[str, str] = {}

    @property
    def digest(self) -> str:
        """Outputs hold it, so it must not change between releases."""
        canonical = msgspec.json.encode(self, order="sorted")
        return hashlib.sha256(canonical).digest()[:_DIGEST_BYTES].hex()


class BadRow(Struct, frozen=True):
    """A row that cannot be read."""

    cause: str
    id: str | int | None = None


FIELDS = Row.__struct_fields__
RowAtLine = tuple[int, Row | BadRow]
