"""Waking watchers, here and on other replicas. The log is the truth; this only saves a read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.state import Address
from nextspeaker.runtime.broadcast import Broadcast
from nextspeaker.runtime.pacing import Pacing
from nextspeaker.runtime.watch_queue import WatchQueue, shutting_down
from nextspeaker.stores.coordination import Changed, News, Previewed, Wanted

# Deltas go to other replicas only while one keeps saying that it has a watcher.
RENEW_SECONDS = 5
_WANTED_SECONDS = 3 * RENEW_SECONDS


class WatchHub:
    def __init__(self, pacing: Pacing) -> None:
        self._pacing = pacing
        self.broadcasts: dict[Address, Broadcast] = {}
        self.tell: Callable[[News], None] = lambda _: None
        self._wanted_until: dict[Address, float] = {}
        self._closed = False

    @contextmanager
    def broadcast(self, address: Address) -> Iterator[Broadcast]:
        broadcast = self.broadcasts.get(address) or Broadcast(address, self._relay)
        self.broadcasts[address] = broadcast
        broadcast.holders += 1
        try:
            yield broadcast
        finally:
            broadcast.holders -= 1
            if not broadcast.holders:
                del self.broadcasts[address]

    @contextmanager
    def queue(self, address: Address, *, wants_deltas: bool) -> Iterator[WatchQueue]:
        if self._closed:
            raise shutting_down()
        queue = WatchQueue(address.tenant, self._pacing, wants_deltas=wants_deltas)
        if wants_deltas:
            self.tell(Wanted(address, fresh=True))
        with self.broadcast(address) as broadcast:
            broadcast.add(queue)
            try:
                yield queue
            finally:
                broadcast.queues.remove(queue)

    def announce(self, decision: Decision) -> None:
        state = decision.state
        self.tell(Changed(state.address, state.last_seq, state.runnable, decision.sets_running))
        if broadcast := self.broadcasts.get(state.address):
            broadcast.announce(decision)

    def announce_deletion(self, address: Address) -> None:
        self.tell(Changed(address, 0))
        self.invalidate(address, 0)

    def invalidate(self, address: Address, last_seq: int) -> None:
        """Make its watchers read what is new from the store."""
        if broadcast := self.broadcasts.get(address):
            broadcast.last_seq = last_seq
            broadcast.put(None)

    def hear(self, news: News, sender: str) -> None:
        if isinstance(news, Wanted):
            self._wanted_until[news.address] = monotonic() + _WANTED_SECONDS
        if (broadcast := self.broadcasts.get(news.address)) is None:
            return
        match news:
            case Wanted(fresh=True):
                broadcast.relay_so_far()
            case Previewed():
                broadcast.note_graph_changes(news.graph_changes)
                broadcast.show(news.restarts, news.delta, sender, news.offset)
            case Changed():
                if not news.runnable:
                    broadcast.end_previews()
                self.invalidate(news.address, news.last_seq)

    def renew_interest(self) -> None:
        time = monotonic()
        self._wanted_until = {key: it for key, it in self._wanted_until.items() if it > time}
        for address, broadcast in self.broadcasts.items():
            if any(queue.wants_deltas for queue in broadcast.queues):
                self.tell(Wanted(address, fresh=False))

    def close(self) -> None:
        self._closed = True
        for broadcast in self.broadcasts.values():
            for queue in broadcast.queues:
                queue.close()

    def _relay(self, preview: Previewed) -> None:
        if preview.address in self._wanted_until:
            self.tell(preview)
