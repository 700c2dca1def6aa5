"""Reading everything once more, when the faults are over."""

import asyncio
import re
from contextlib import aclosing, suppress

from nextspeaker import NotFoundError
from support.chaos.users import change_in, secret_of
from support.conversations import collect, until
from support.guarantees.record import COMMON_WORD


async def audit(record, caller, users, database, patience):
    for name in record.logs:
        if name not in record.erased:
            record.logs[name] = await caller.insist(_log_of, name)
            await users.search(name)
    items = await caller.insist(_whole_feed)
    record.feed = [change_in(item) for item in items]
    last_changes = set({change.conversation: change for change in record.feed}.values())
    with suppress(TimeoutError):  # the checker will say what is missing
        async with asyncio.timeout(patience):
            await until(lambda: len(record.followed) >= len(items))
            await until(lambda: last_changes.issubset(record.webhooks))

    # One that is kept is looked for as well, to show that each way of looking can find something.
    kept = [name for name in record.logs if name not in record.erased][:1]
    contents = await asyncio.to_thread(database.contents)
    secrets = {it.decode() for it in re.findall(secret_of(r"c\d+").encode(), contents)}
    labelled = {item.conversation_id for item in items if item.labels}
    for name in (*kept, *record.erased):
        places = await caller.insist(_look_for, name)
        places |= {"store": secret_of(name) in secrets, "feed": name in labelled}
        record.traces += [(name, place) for place, is_there in places.items() if is_there]


async def _log_of(client, name):
    """So far, since one that is stuck would never end its stream."""
    log = []
    with suppress(NotFoundError):
        last_seq = (await client.get(name)).last_seq
        async with aclosing(client.watch(name, skip_deltas=True)) as events:
            async for event in events:
                log.append(event)
                if event.seq == last_seq:
                    break
    return log


async def _whole_feed(client):
    return await collect(client.watch_feed())


async def _look_for(client, name):
    labels, found = {"customer": name}, None
    with suppress(NotFoundError):
        found = await client.get(name)
    return {
        "get": found,
        "list": await client.list_conversations(labels=labels),
        "search": await client.search_messages(COMMON_WORD, labels=labels),
    }
