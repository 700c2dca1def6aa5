"""A search of 100,000 passages, beside one numpy product over their vectors.

The words are made up, and as unevenly common as a language's. The real model embeds each query. The
passages are given random vectors, which cost the same to compare, and save an hour of embedding.
"""

import asyncio
import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import accumulate
from pathlib import Path
from statistics import median

import numpy
from search_quality import EMBEDDINGS, stores

from nextspeaker import Engine
from nextspeaker.knowledge.local_model import LocalModel
from nextspeaker.search.index import Passages
from nextspeaker.stores import is_url, open_store
from support.stores import query

PASSAGES, DIMENSIONS, ROUNDS = 100_000, 384, 100
_IN_A_DOCUMENT = 200
_SYLLABLES = [first + vowel for first in "bdfgklmnprtvz" for vowel in "aiou"]
_WORDS = [a + b + c for a in _SYLLABLES for b in _SYLLABLES for c in _SYLLABLES][:50_000]
# Zipf's law, after the fifty commonest words, which in a language are stop words.
_TOTALS = list(accumulate(1 / (50 + rank) for rank in range(len(_WORDS))))


async def measure() -> None:
    with stores() as locations:
        for name, store in locations.items():
            await _fill(store)
            # In a new process, whose memory the filling has not touched.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                print(f"{name}: {await asyncio.wrap_future(pool.submit(_timed, store))}")


def _text(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(_WORDS, cum_weights=_TOTALS, k=words))


def _vectors(count: int) -> numpy.typing.NDArray[numpy.float32]:
    vectors = numpy.random.default_rng().standard_normal((count, DIMENSIONS), numpy.float32)
    vectors /= numpy.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


async def _fill(location: str) -> None:
    chance = random.Random(1)
    async with Engine(location) as engine:
        await engine.put_document("small", "only", text=_text(chance, 80))
        for number in range(PASSAGES // _IN_A_DOCUMENT):
            parts = (f"## {_text(chance, 3)}\n{_text(chance, 80)}\n" for _ in range(_IN_A_DOCUMENT))
            await engine.put_document("large", str(number), title="Page", text="".join(parts))
    model, store = LocalModel(EMBEDDINGS["embeddings"]["local"], ""), await open_store(location)
    name, last = f"{await model.name()}/{DIMENSIONS}", 0  # as the engine names stored vectors
    while keys := (await store.index.unembedded(Passages(), name, last, 1000)).texts:
        vectors = dict(zip(keys, (it.tobytes() for it in _vectors(len(keys))), strict=True))
        await store.index.add_vectors(Passages(), name, vectors)
        last = max(keys)
    await asyncio.gather(model.close(), store.close())
    if is_url(location):
        query(location, "VACUUM ANALYZE")  # as autovacuum soon would


def _timed(store: str) -> str:
    return asyncio.run(_searches(store))


async def _searches(store: str) -> str:
    chance, vectors, rounds = random.Random(2), _vectors(PASSAGES), []
    async with Engine(store, config=EMBEDDINGS, drive=False) as engine:
        await engine.search("small", "which loads the model")
        Path("/proc/self/clear_refs").write_text("5")  # noqa: ASYNC240
        before = _bytes("VmRSS")
        for _ in range(ROUNDS + 1):
            question, start = _text(chance, 6), time.perf_counter()
            assert len(await engine.search("large", question, top_k=5)) == 5
            between = time.perf_counter()
            vectors @ vectors[0]
            rounds.append((between - start, time.perf_counter() - between))
            await asyncio.sleep(0.2)  # BLAS's threads go on spinning after a product
        grown = _bytes("VmHWM") - before
    (first, _), *rounds = rounds
    ours, product = (1000 * median(times) for times in zip(*rounds, strict=True))
    return (
        f"a search {ours:.1f} ms, a product {product:.1f} ms, median ratio"
        f" {median(a / b for a, b in rounds):.1f}; the first search {first:.1f} s;"
        f" memory at the peak {grown / vectors.nbytes:.2f} times the vectors'"
    )


def _bytes(which: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{which}:")[2].split()[0])
