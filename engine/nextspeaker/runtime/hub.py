"""Waking watchers, here and on other replicas. The log is the truth; this only saves a read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.state import Address
from nextspeaker.runtime.channel import Channel
from nextspeaker.runtime.inbox import Inbox, shutting_down
from nextspeaker.stores.link import Changed, News, Previewed, Wanted

# Deltas go to other replicas only while one keeps saying that it has a watcher.
RENEW_SECONDS = 5
_WANTED_SECONDS = 3 * RENEW_SECONDS


class Hub:
    def __init__(self) -> None:
        self.channels: dict[Address, Channel] = {}
        self.tell: Callable[[News], None] = lambda _: None
        self._wanted_until: dict[Address, float] = {}
        self._closed = False

    @contextmanager
    def channel(self, address: Address) -> Iterator[Channel]:
        channel = self.channels.get(address) or Channel(address, self._relay)
        self.channels[address] = channel
        channel.holders += 1
        try:
            yield channel
        finally:
            channel.holders -= 1
            if not channel.holders:
                del self.channels[address]

    @contextmanager
    def inbox(self, address: Address, *, wants_deltas: bool) -> Iterator[Inbox]:
        if self._closed:
            raise shutting_down()
        inbox = Inbox(wants_deltas=wants_deltas)
        if wants_deltas:
            self.tell(Wanted(address, fresh=True))
        with self.channel(address) as channel:
            channel.add(inbox)
            try:
                yield inbox
            finally:
                channel.inboxes.remove(inbox)

    def announce(self, decision: Decision) -> None:
        state = decision.state
        self.tell(Changed(state.address, state.last_seq, state.runnable, decision.sets_running))
        if channel := self.channels.get(state.address):
            channel.last_seq = state.last_seq
            if not state.runnable:
                channel.end_preview()
            channel.put(decision)

    def announce_deletion(self, address: Address) -> None:
        self.tell(Changed(address, 0))
        self.invalidate(address, 0)

    def invalidate(self, address: Address, last_seq: int) -> None:
        """Send its watchers to the store."""
        if channel := self.channels.get(address):
            channel.last_seq = last_seq
            channel.put(None)

    def hear(self, news: News, sender: str) -> None:
        if isinstance(news, Wanted):
            self._wanted_until[news.address] = monotonic() + _WANTED_SECONDS
        if (channel := self.channels.get(news.address)) is None:
            return
        match news:
            case Wanted(fresh=True):
                channel.relay_so_far()
            case Previewed():
                channel.show(news.delta, sender, news.offset)
            case Changed():
                if not news.runnable:
                    channel.end_preview()
                self.invalidate(news.address, news.last_seq)

    def renew_interest(self) -> None:
        time = monotonic()
        self._wanted_until = {key: it for key, it in self._wanted_until.items() if it > time}
        for address, channel in self.channels.items():
            if any(inbox.wants_deltas for inbox in channel.inboxes):
                self.tell(Wanted(address, fresh=False))

    def close(self) -> None:
        self._closed = True
        for channel in self.channels.values():
            for inbox in channel.inboxes:
                inbox.close()

    def _relay(self, preview: Previewed) -> None:
        if preview.address in self._wanted_until:
            self.tell(preview)
