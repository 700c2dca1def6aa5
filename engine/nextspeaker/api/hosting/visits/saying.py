"""Storing what a visitor says, once, however often their client sends it."""

from collections.abc import Iterable
from contextlib import aclosing, suppress
from typing import NamedTuple

from nextspeaker.api.hosting.visits.starting import start
from nextspeaker.api.hosting.visits.values import Receipt, Utterance
from nextspeaker.api.hosting.visits.visitor import Visitor
from nextspeaker.api.hosting.waits import waits_of
from nextspeaker.conversation.commands import is_held
from nextspeaker.conversation.state import State, Status
from nextspeaker.errors import AbortedError, AlreadyExistsError


class _Request(NamedTuple):
    id: str
    stored_at: int = 0
    previous_seq: int = 0


async def say(visitor: Visitor, utterance: Utterance, *, may_resume: bool) -> Receipt:
    """It waits for whoever is speaking, unless the seat's `when_busy` says otherwise.

    With `may_resume`, it lifts a pause that no client asked for, as `ask` does.
    """
    engine = visitor.engine
    if not visitor.place.exists:
        with suppress(AlreadyExistsError):
            if seq := await start(visitor, utterance, (await _request(visitor, utterance)).id):
                return Receipt(seq)
    while True:
        state, request = await visitor.load(), await _request(visitor, utterance)
        if may_resume and state.paused and not is_held(state.paused):
            await engine.resume(state.id)
            state = await visitor.load()
        if request.stored_at:
            return Receipt(request.stored_at, is_repeat=True, previous_seq=request.previous_seq)
        waits = await waits_of(engine, state.id)
        asked = next((it for it in waits if visitor.is_asked_to_post(it.waiting)), None)
        turn = asked.waiting.turn if asked else 0
        if (
            not turn
            and state.status is Status.RUNNING
            and await _lets_others_finish(visitor, state)
        ):
            await _until_it_waits(visitor, state)
            continue
        fitted = utterance.fitted(to_form=bool(asked and asked.form))
        try:
            seq = await _post(visitor, fitted, turn, request.id)
        except AbortedError as error:
            if error.reason != "WRONG_TURN" or (await visitor.load()).last_seq == state.last_seq:
                raise
        else:
            return Receipt(seq, previous_seq=request.previous_seq)


async def decide(visitor: Visitor, approval_id: str, approved: bool, text: str) -> Receipt:
    """Only the seat that was asked may decide. To send the same decision again changes nothing."""
    engine, address = visitor.engine, (await visitor.load()).address
    request_id = visitor.request_id(approval_id, str(approved))
    key, store = engine._request(request_id, "decide").key, engine._runtime.store
    if seq := await store.request_seq(address, key):
        return Receipt(seq, is_repeat=True)
    after = await engine.decide_approval(
        address.id,
        approval_id,
        approved,
        author=visitor.author,
        text=text,
        seats=[visitor.seat] if visitor.seat else [],
        request_id=request_id,
    )
    return Receipt(await store.request_seq(address, key) or after.last_seq)


async def said_last(visitor: Visitor, fingerprint: str) -> bool:
    return bool((await _request(visitor, Utterance(text="", fingerprint=fingerprint))).stored_at)


async def stored_at(visitor: Visitor, message_ids: Iterable[str]) -> dict[str, int]:
    """The receipt's `seq` for each of these that the visitor has said. It is one query."""
    engine, head = visitor.engine, await visitor.load()
    keys = {it: engine._request(visitor.request_id(it), "post").key for it in message_ids}
    prefix = engine._request("any", "post").key.removesuffix("any")
    posts = await engine._runtime.store.last_requests(head.address, prefix, head.last_seq)
    seqs = {it.key: it.seq for it in posts}
    return {message_id: seqs[key] for message_id, key in keys.items() if key in seqs}


async def _request(visitor: Visitor, utterance: Utterance) -> _Request:
    """The id to store the utterance under, and where it is if it has been stored."""
    engine, store = visitor.engine, visitor.engine._runtime.store
    address = engine._address(visitor.place.conversation_id)
    if utterance.message_id:
        request_id = visitor.request_id(utterance.message_id)
        seq = await store.request_seq(address, engine._request(request_id, "post").key)
        return _Request(request_id, seq or 0)

    # The ids are numbered, so "yes", "no", "yes" is three posts, while two copies of one request
    # that arrive together get the same id.
    mine, content = visitor.request_id(), visitor.request_id(utterance.fingerprint)
    latest = await store.last_requests(address, engine._request(mine, "post").key, 2)
    seqs = [it.seq for it in latest] + [0, 0]
    if latest and latest[0].key.endswith(content):
        return _Request("", stored_at=seqs[0], previous_seq=seqs[1])
    number = int(latest[0].key.split()[-2]) + 1 if latest else 1
    return _Request(f"{mine} {number:09} {content}", previous_seq=seqs[0])


async def _lets_others_finish(visitor: Visitor, state: State) -> bool:
    """Posted at once, it would be only a note, which nobody might answer."""
    family = (await visitor.engine._runtime.catalog.plan_of(state)).family
    seats = (plan.speakers[visitor.seat] for plan in family if visitor.seat in plan.seats)
    return bool(visitor.seat) and all(it.when_busy == "note" for it in seats)


async def _until_it_waits(visitor: Visitor, state: State) -> None:
    """Or pauses, or ends. A group may wait for this seat while its other members speak."""
    watch = visitor.engine.watch(state.id, after_seq=state.last_seq, skip_deltas=True)
    async with aclosing(watch) as events:
        async for event in events:
            if event.member_waiting:
                return


async def _post(visitor: Visitor, utterance: Utterance, turn: int, request_id: str) -> int:
    return await visitor.engine.post(
        visitor.place.conversation_id,
        utterance.text,
        speaker=visitor.seat,
        seats=[visitor.seat] if visitor.seat else [],
        author=visitor.author,
        next=utterance.next,
        variables=utterance.variables,
        data=utterance.data,
        attachments=utterance.attachments,
        expected_turn=turn,
        request_id=request_id,
    )
