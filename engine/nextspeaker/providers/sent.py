"""What is kept of a request: enough to build it again from the log, and to check the result."""

import hashlib
from typing import Any

from msgspec import Struct

_DIGEST_LENGTH = 12


class Sent(Struct, frozen=True, array_like=True):
    """It is stored as a list, so a new field goes last, and its default is empty or 0."""

    digest: str = ""
    model: str = ""  # the name that its server knows it by, which the environment may have given
    after_seq: int = 0  # the last event when its step began
    prompt_tokens: int | None = None  # the most that the prompt could take
    dialect: dict[str, Any] = {}  # where it differs from the plain one
    fallback: int = 0  # its model's place among those that the speaker has
    member: str = ""  # who asked, within a group
    wrong_answer: str = ""  # of a `select` step, which the next request quotes


def digest_of(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:_DIGEST_LENGTH]
