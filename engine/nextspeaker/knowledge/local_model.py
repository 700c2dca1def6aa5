"""An embedding model that runs in this process, on the CPU."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

from nextspeaker.base.background import cancel_all
from nextspeaker.base.extras import needing
from nextspeaker.base.fair_queues import FairSlots
from nextspeaker.base.lasting_executor import LastingExecutor
from nextspeaker.base.text import excerpt, quoted
from nextspeaker.errors import EmbeddingsUnavailableError
from nextspeaker.knowledge.model_files import ModelFiles, find_model

if TYPE_CHECKING:
    from nextspeaker.knowledge.onnx_encoder import OnnxEncoder

T = TypeVar("T")

_LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
_TEXTS_TOKENIZED_AT_ONCE = 256
# Raise this when the same files would give other vectors, so that stores index again.
_METHOD = 1


class LocalModel:
    """`location` is a folder, relative to the config's, or a repository on the Hugging Face hub."""

    def __init__(self, location: str, config_folder: str) -> None:
        with needing("embeddings", "a local embedding model"):
            if not all(map(find_spec, _LIBRARIES)):
                raise ImportError
        # Both libraries read these as they are imported.
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        self._location = location
        self._config_folder = config_folder
        self._loading: asyncio.Task[OnnxEncoder] | None = None
        self._is_closed = False
        # Queries have a thread of their own, so that they never queue behind passages.
        self._query_thread = LastingExecutor(1, "embed-queries")
        self._passage_thread = LastingExecutor(1, "embed-passages")
        self._slots = {self._query_thread: FairSlots(1), self._passage_thread: FairSlots(1)}

    async def name(self) -> str:
        """Of the files as they were loaded. A later change shows when the engine is next opened."""
        return f"local/{_METHOD}/{(await self._encoder()).fingerprint}"

    async def embed(self, texts: Sequence[str], *, are_queries: bool = False) -> list[bytes]:
        encoder, run = await self._encoder(), self._run_in_turn
        thread = self._query_thread if are_queries else self._passage_thread
        vectors = [b""] * len(texts)
        with self._explaining_failure():
            for start in range(0, len(texts), _TEXTS_TOKENIZED_AT_ONCE):
                some = texts[start : start + _TEXTS_TOKENIZED_AT_ONCE]
                # A job is one batch, which is the most that a cancellation or an exit waits for.
                for batch in await run(thread, encoder.batches, some, are_queries):
                    made = await run(thread, encoder.vectors, list(batch.values()))
                    for index, vector in zip(batch, made, strict=True):
                        vectors[start + index] = vector
        return vectors

    async def close(self) -> None:
        self._is_closed = True
        self._query_thread.shutdown(wait=False)
        self._passage_thread.shutdown(wait=False)
        loading, self._loading = self._loading, None
        if loading:
            await cancel_all(loading)

    async def _run_in_turn(
        self, thread: LastingExecutor, work: Callable[..., T], *arguments: object
    ) -> T:
        async with self._slots[thread]:
            return await asyncio.get_running_loop().run_in_executor(thread, work, *arguments)

    async def _encoder(self) -> "OnnxEncoder":
        if not self._is_closed:
            if not self._loading or (self._loading.done() and self._loading.exception()):
                self._loading = asyncio.create_task(self._load())
            loading = self._loading
            if not loading.done():
                await asyncio.wait([loading])  # a caller that gives up leaves it running
            if not loading.cancelled():
                return loading.result()
        raise self._failure("it is closed")

    async def _load(self) -> "OnnxEncoder":
        with self._explaining_failure():
            files = await _in_daemon_thread(lambda: find_model(self._location, self._config_folder))
            return await asyncio.wrap_future(self._passage_thread.submit(_open, files))

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the libraries' errors have no narrower base in common
            cause = "it is closed" if self._is_closed else str(error) or type(error).__name__
            raise self._failure(cause) from None

    def _failure(self, cause: str) -> EmbeddingsUnavailableError:
        model = f"the embedding model {quoted(self._location)}"
        return EmbeddingsUnavailableError(f"cannot use {model}: {excerpt(cause, 500)}")


def _open(files: ModelFiles) -> "OnnxEncoder":
    from nextspeaker.knowledge.onnx_encoder import OnnxEncoder

    return OnnxEncoder(files)


async def _in_daemon_thread(work: Callable[[], T]) -> T:
    """Python waits at exit for an executor's threads, and a download cannot be interrupted."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="find-model", daemon=True).start()
    return await asyncio.wrap_future(outcome)
