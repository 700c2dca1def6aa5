"""What searching by meaning needs of a model."""

from collections.abc import Sequence
from typing import Protocol


class Embedder(Protocol):
    """Any method raises EmbeddingsUnavailableError, with the cause, if the model cannot be used."""

    async def name(self) -> str:
        """What its vectors are stored under. It differs wherever the vectors would."""

    async def embed(self, texts: Sequence[str], *, are_queries: bool = False) -> list[bytes]:
        """A vector for each: float32 in the machine's byte order, and of length 1.

        A text that is too long is cut. One that the model refuses even then gives b"".
        """

    async def close(self) -> None: ...
