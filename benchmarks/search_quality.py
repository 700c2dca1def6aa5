"""How many of the labelled answers a search finds, on each store, with and without embeddings.

DATA names a folder of sets, each a folder in one of two layouts:

- BEIR's: corpus.jsonl, queries.jsonl and qrels/test.tsv.
- JSON files with `sessions`, each a list of turns (`id`, `author`, `text`), and `questions`, each
  with its `text` and its `evidence`, the ids of the turns that answer it.
"""

import csv
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import mean
from typing import Any

from rig import scratch

from nextspeaker import Engine, Graph
from support.postgres import Cluster, find_binaries_with_pgvector

EMBEDDINGS = {"embeddings": {"local": "Xenova/all-MiniLM-L6-v2"}}
_ROOM = Graph(name="room", speakers={"people": {"kind": "human"}, "host": {"kind": "human"}})


@contextmanager
def stores() -> Iterator[dict[str, str]]:
    binaries = find_binaries_with_pgvector()
    assert binaries, "this needs PostgreSQL with pgvector; .ci/run shows how to install it"
    with scratch() as folder, closing(Cluster(binaries, fsync=True)) as cluster:
        yield {"SQLite": str(folder / "store.db"), "PostgreSQL": cluster.new_database()}


def labelled_sets() -> list[Path]:
    data = os.environ.get("DATA")
    return sorted(it for it in Path(data).iterdir() if it.is_dir()) if data else []


async def measure() -> None:
    if not (folders := labelled_sets()):
        print("recall: skipped, since DATA names no folder of labelled sets")
    for folder in folders:
        has_documents = (folder / "corpus.jsonl").exists()
        recall, top_k = (_of_documents, 5) if has_documents else (_of_messages, 10)
        with stores() as locations:
            for name, store in locations.items():
                for method, config in {"words": {}, "words and meaning": EMBEDDINGS}.items():
                    async with Engine(store, config=config) as engine:
                        shares = await recall(engine, folder, top_k)
                    figure = f"{mean(shares):.3f} over {len(shares)} questions"
                    print(f"{folder.name}, {name}, by {method}: recall@{top_k} {figure}")


async def _of_documents(engine: Engine, folder: Path, top_k: int) -> list[float]:
    """Among `top_k` passages, as a speaker is shown them, though several may be one document's."""
    for it in _records(folder / "corpus.jsonl"):
        await engine.put_document(
            "set", it["_id"], title=it["title"], text=it["text"] or it["title"]
        )
    answers = defaultdict(set)
    for row in csv.DictReader(_lines(folder / "qrels" / "test.tsv"), delimiter="\t"):
        if int(row["score"]) > 0:
            answers[row["query-id"]].add(row["corpus-id"])
    shares = []
    for question in _records(folder / "queries.jsonl"):
        if wanted := answers[question["_id"]]:
            found = await engine.search("set", question["text"], top_k=top_k)
            shares.append(len(wanted & {it.document_id for it in found}) / len(wanted))
    return shares


async def _of_messages(engine: Engine, folder: Path, top_k: int) -> list[float]:
    """Each session is a conversation, and each file is one value of a label."""
    shares = []
    for name, people in _files(folder).items():
        labels, turn_ids = {"people": name}, {}
        for number, session in enumerate(people["sessions"]):
            place = f"{name}-{number}"
            await engine.create(_ROOM, conversation_id=place, labels=labels, request_id=place)
            for turn in session:
                seq = await engine.post(
                    place,
                    turn["text"],
                    author=turn["author"],
                    keep_floor=True,
                    request_id=turn["id"],
                )
                turn_ids[place, seq] = turn["id"]
        for question in people["questions"]:
            hits = await engine.search_messages(question["text"], labels=labels, top_k=top_k)
            found, wanted = (
                {turn_ids[it.conversation_id, it.seq] for it in hits},
                {*question["evidence"]},
            )
            shares.append(len(wanted & found) / len(wanted))
    return shares


def _files(folder: Path) -> dict[str, Any]:
    return {file.stem: json.loads(file.read_bytes()) for file in sorted(folder.glob("*.json"))}


def _lines(file: Path) -> list[str]:
    return [line.decode() for line in file.read_bytes().splitlines()]


def _records(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in _lines(file) if line]
