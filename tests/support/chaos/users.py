"""People who play conversations, cut in on them, and write down what they are told."""

import asyncio
import time
from contextlib import aclosing, suppress
from itertools import count, cycle

from nextspeaker_service import Client
from support.chaos.world import RAMBLING, VERSIONS, graph_with
from support.guarantees.record import COMMON_WORD, Ack, Change, Consent, Search, Stream

_EDIT_SECONDS = 2
_WAYS_TO_CUT_IN = [["queue", "interrupt"], ["take over"], ["pause", "migrate"], ["interrupt"]]


def secret_of(name):
    """A word that only this conversation holds."""
    return f"secret{name}x"


def change_in(item):
    return Change(int(item.cursor), item.conversation_id, item.seq, str(item.change))


class Users:
    def __init__(self, caller, record, chance):
        self._caller, self._record, self._chance = caller, record, chance
        self._insist, self._numbers = caller.insist, count()
        # In turn and not by chance, so that a short run has them all.
        self._ways_in, self._to_erase = cycle(_WAYS_TO_CUT_IN), cycle([True, *[False] * 4])
        self.events_seen = 0
        self.leaving = False

    async def put_graph(self, transitions):
        graph = await self._insist(Client.put_graph, graph_with(transitions))
        edges = {(source, it) for source, targets in transitions.items() for it in targets}
        self._record.edges[graph.version] = edges

    async def keep_editing(self):
        for transitions in cycle(VERSIONS):
            await self.put_graph(transitions)
            await asyncio.sleep(_EDIT_SECONDS)

    async def follow_feed(self):
        while True:
            with suppress(TimeoutError):
                await self._caller.attempt(self._chance.uniform(0.5, 4), self._read_feed)

    async def play(self):
        """One conversation after another."""
        while not self.leaving:
            name = f"c{next(self._numbers)}"
            # A create that went unanswered may still arrive, and would undo an erasure.
            may_erase = await self._create(name) and next(self._to_erase)
            await self._converse(name, self._chance.randint(10, 60) if may_erase else None)

    async def search(self, name):
        seen = len(self._record.logs[name])
        options = {"conversation_id": name, "top_k": 100}
        hits = await self._insist(Client.search_messages, COMMON_WORD, **options)
        self._record.searches.append(Search(name, seen, [hit.seq for hit in hits]))

    async def _create(self, name):
        """Whether the first try was answered."""
        self._record.logs[name] = []
        options = {"conversation_id": name, "request_id": name, "labels": {"customer": name}}
        options["task"], at_once = secret_of(name), True
        try:
            created = await self._caller.attempt(2, Client.create, "test", **options)
        except TimeoutError:
            created, at_once = await self._insist(Client.create, "test", **options), False
        self._record.acks.append(Ack(name, created.last_seq, created.graph_version))
        return at_once

    async def _converse(self, name, erase_after):
        log, chance = self._record.logs[name], self._chance
        while not (log and log[-1].ended):
            self._record.streams.append(stream := Stream(name, log[-1].seq if log else 0, []))
            with suppress(TimeoutError):
                if await self._caller.attempt(chance.uniform(0.2, 2), self._watch, stream):
                    await self._cut_in(name)
            if erase_after and len(log) >= erase_after:
                await self._insist(Client.erase_conversations, {"customer": name})
                self._record.erased.add(name)
                return
            conversation = await self._insist(Client.get, name)
            # One that stands still is left alone, or a takeover would hide that it is stuck.
            if stream.events and chance.random() < 0.4:
                await self._meddle(conversation)
            await self._answer(conversation)

    async def _watch(self, client, stream):
        """True if its user stops it to cut in on a model that rambles."""
        events = client.watch(stream.conversation, after_seq=stream.after_seq)
        async with aclosing(events):
            async for event in events:
                if event.seq:
                    stream.events.append(event)
                    self._record.logs[stream.conversation].append(event)
                    self.events_seen += 1
                elif RAMBLING in event.delta.text.split():
                    return True
        return False

    async def _read_feed(self, client):
        followed = self._record.followed
        items = client.watch_feed(str(followed[-1].cursor) if followed else "", follow=True)
        async with aclosing(items):
            async for item in items:
                followed.append(change_in(item))

    async def _answer(self, conversation):
        name, waiting = conversation.id, conversation.waiting
        if conversation.paused:
            await asyncio.sleep(0.2)
            await self._command(Client.resume, name)
        elif conversation.taken_over and self._chance.random() < 0.4:
            await self._command(Client.hand_back, name)
        elif waiting and waiting.approval:
            await self._decide(name, waiting.approval)
        elif waiting:
            await self._post(name, waiting.speaker, expected_turn=waiting.turn)

    async def _cut_in(self, name):
        for deed in next(self._ways_in):
            await self._do(deed, name)

    async def _meddle(self, conversation):
        at_rest = ["migrate", "migrate", "migrate", "search", "search", "take over"]
        at_work = ["interrupt", "queue", "queue", "note", "take over", "pause"]
        deeds = at_work if conversation.status == "running" else at_rest
        await self._do(self._chance.choice(deeds), conversation.id)

    async def _do(self, deed, name):
        match deed:
            case "interrupt":
                await self._post(name, "me")
            case "queue":
                await self._post(name, "you")
            case "note":
                await self._post(name, "boss", keep_floor=True)
            case "pause":
                await self._command(Client.pause, name)
            case "search":
                await self.search(name)
            case "take over":
                author = f"agent{next(self._numbers)}"
                if taken := await self._command(Client.take_over, name, author):
                    self._record.acks.append(Ack(name, taken.last_seq, author))
            case "migrate":
                if moved := await self._command(Client.migrate, name):
                    self._record.acks.append(Ack(name, moved.last_seq, moved.graph_version))

    async def _decide(self, name, approval):
        approved = approval.id[0] not in "0123"  # by its id, so that nobody changes their mind
        if approved:
            consent = Consent(approval.arguments, time.monotonic())
            self._record.consents.setdefault(approval.id, consent)
        if decided := await self._command(Client.decide_approval, name, approval.id, approved):
            self._record.acks.append(Ack(name, decided.last_seq, f"{approval.id} {approved}"))

    async def _post(self, name, speaker, **options):
        text = f"{COMMON_WORD} post{next(self._numbers)} {secret_of(name)}"
        if seq := await self._command(Client.post, name, text, speaker=speaker, **options):
            self._record.acks.append(Ack(name, seq, text))

    def _command(self, method, *args, **options):
        return self._insist(method, *args, request_id=f"request{next(self._numbers)}", **options)
