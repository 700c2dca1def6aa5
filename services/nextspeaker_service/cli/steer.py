"""`nextspeaker post`, `pause`, `resume`, `cancel` and `fork`, against a store or a server."""

import json
import sys
from typing import Any

from nextspeaker import Conversation, Engine, Status
from nextspeaker.base.text import printable
from nextspeaker_service.cli.assignments import variables_from
from nextspeaker_service.cli.stores import Source
from nextspeaker_service.cli.transcript import standing


async def post(
    source: Source,
    conversation_id: str,
    text: str,
    assignments: list[str],
    options: dict[str, Any],
    *,
    as_json: bool,
) -> int:
    if text == "-":
        text = sys.stdin.buffer.read().decode(sys.stdin.encoding, errors="replace")
    async with source:
        asker = await source.get(conversation_id)
        if asker.waiting and asker.waiting.child_id:
            asker = await source.get(asker.waiting.child_id)
        variables = variables_from(assignments, asker.variables)
        seq = await source.post(conversation_id, text, variables=variables, **options)
        conversation = await source.get(conversation_id)
    print(json.dumps({"seq": str(seq)}) if as_json else f"Posted. {_now(source, conversation)}")
    return 0


async def command(source: Source, name: str, conversation_id: str, **options: Any) -> int:
    async with source:
        print(_now(source, await getattr(source, name)(conversation_id, **options)))
    return 0


async def fork(source: Source, conversation_id: str, after_seq: int, fork_id: str) -> int:
    async with source:
        print((await source.fork(conversation_id, after_seq, fork_id=fork_id)).id)
    return 0


def _now(source: Source, conversation: Conversation) -> str:
    only_stored = isinstance(source, Engine) and conversation.status is Status.RUNNING
    how = "\nIt moves while `serve` or `run` has the store open." if only_stored else ""
    return printable(f"{standing(conversation)}.{how}")
