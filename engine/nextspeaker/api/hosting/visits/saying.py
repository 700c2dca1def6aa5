"""Storing what a visitor says, once, however often their client sends it."""

from collections.abc import Iterable
from contextlib import aclosing, suppress

from nextspeaker.api.hosting.visits.history import post_after_history
from nextspeaker.api.hosting.visits.ledger import Ledger, own_id
from nextspeaker.api.hosting.visits.starting import start
from nextspeaker.api.hosting.visits.values import Receipt, Utterance
from nextspeaker.api.hosting.visits.visitor import Visitor
from nextspeaker.api.hosting.waits import waits_in
from nextspeaker.conversation.commands import is_held
from nextspeaker.conversation.state import State, Status
from nextspeaker.errors import AbortedError, AlreadyExistsError


async def say(visitor: Visitor, utterance: Utterance, *, may_resume: bool) -> Receipt:
    """It waits for whoever is speaking, unless the seat's `when_busy` says otherwise.

    With `may_resume`, it lifts a pause that no client asked for, as `ask` does.
    """
    engine = visitor.engine
    if not visitor.place.exists:
        with suppress(AlreadyExistsError):
            if seq := await start(visitor, utterance, Ledger(visitor).request_id(utterance)):
                return Receipt(seq)
    while True:
        state, ledger = await visitor.load(), await Ledger.of(visitor)
        if may_resume and state.paused and not is_held(state.paused):
            await engine.resume(state.id)
            state = await visitor.load()
        if receipt := ledger.repeat_of(utterance):
            return receipt
        waits = await waits_in(engine, state)
        asked = next((it for it in waits if visitor.is_asked_to_post(it.waiting)), None)
        turn = asked.waiting.turn if asked else 0
        if not turn and state.live_children and (await visitor.load()).last_seq != state.last_seq:
            continue  # a child was read after a rival's post, so this would be only a note
        if (
            not turn
            and state.status is Status.RUNNING
            and await _lets_others_finish(visitor, state)
        ):
            await _until_it_waits(visitor, state)
            continue
        fitted = utterance.fitted(to_form=bool(asked and asked.form))
        try:
            seq = await _post(visitor, fitted, turn, ledger.request_id(utterance))
        except AbortedError as error:
            if error.reason != "WRONG_TURN" or (await visitor.load()).last_seq == state.last_seq:
                raise
        else:
            return Receipt(seq, previous_seq=ledger.last_seq)


async def decide(visitor: Visitor, approval_id: str, approved: bool, text: str) -> Receipt:
    """Only the seat that was asked may decide. To send the same decision again changes nothing."""
    engine, address = visitor.engine, (await visitor.load()).address
    request_id = own_id(visitor, approval_id, str(approved))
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
    return (await Ledger.of(visitor)).ends_with(fingerprint)


async def stored_at(visitor: Visitor, message_ids: Iterable[str]) -> dict[str, int]:
    """The receipt's `seq` for each of these that the visitor has said."""
    return (await Ledger.of(visitor)).seqs_of(list(message_ids))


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
    if utterance.history and not visitor.place.exists:
        decide = post_after_history(visitor, utterance, turn)
        return (await visitor.engine._commit(await visitor.load(), "post", decide, request_id)).seq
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
