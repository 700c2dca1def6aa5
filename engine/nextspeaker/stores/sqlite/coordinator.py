"""One file has at most one server, which takes all the work that it finds there."""

import asyncio
from sqlite3 import Connection

from nextspeaker.base.background import cancel_all
from nextspeaker.conversation.state import State
from nextspeaker.stores.coordination import Driver, News, Ownership
from nextspeaker.stores.protocol import Store
from nextspeaker.stores.snapshots import restore_if_readable
from nextspeaker.stores.sqlite import database
from nextspeaker.stores.sqlite import statements as sql
from nextspeaker.stores.sqlite.worker import Worker


class SqliteCoordinator:
    is_shared = False

    def __init__(self, store: Store, writer: Worker, ownership: Ownership) -> None:
        self._store = store
        self._writer = writer
        self._ownership = ownership
        self._lock: Connection | None = None
        self._recoveries: list[asyncio.Task[None]] = []

    async def start(self, path: str, driver: Driver) -> None:
        if not self._ownership.recovers:
            return
        self._lock = await asyncio.to_thread(database.lock_for_serving, path)
        try:
            found = await self._left_running()
        except BaseException:
            self._lock.close()
            raise
        self._recoveries = [asyncio.create_task(driver.drive(*one)) for one in found]

    async def _left_running(self) -> list[tuple[State, int]]:
        """Each lost an activation when the last server stopped. Gives how many it has now lost."""
        found = [
            (state, deaths + 1)
            for snapshot, deaths in await self._writer.submit(sql.running)
            if (state := await restore_if_readable(self._store, snapshot))
        ]
        addresses = [state.address for state, _ in found]
        await self._writer.submit(lambda db: sql.count_death(db, addresses), writes=True)
        return found

    def tell(self, news: News) -> None:
        """Other processes poll."""

    async def adopt(self, state: State) -> None:
        await self._writer.submit(
            lambda db: sql.own(db, state.address, self._ownership.owner), writes=True
        )

    def drain(self) -> None:
        """No work arrives after the start."""

    async def close(self) -> None:
        await cancel_all(*self._recoveries)
        if self._lock:
            self._lock.close()
