"""One file has at most one server, which takes all the work that it finds there."""

import asyncio
from sqlite3 import Connection

from nextspeaker.background import cancel_all
from nextspeaker.conversation.state import State
from nextspeaker.stores.link import Driver, Duty, News
from nextspeaker.stores.sqlite import database
from nextspeaker.stores.sqlite import statements as sql
from nextspeaker.stores.sqlite.worker import Worker


class SqliteLink:
    is_shared = False

    def __init__(self, writer: Worker, duty: Duty) -> None:
        self._writer = writer
        self._duty = duty
        self._lock: Connection | None = None
        self._recoveries: list[asyncio.Task[None]] = []

    async def start(self, path: str, driver: Driver) -> None:
        if not self._duty.recovers:
            return
        self._lock = await asyncio.to_thread(database.lock_for_serving, path)
        try:
            found = await self._writer.submit(sql.recover, writes=True)
        except BaseException:
            self._lock.close()
            raise
        self._recoveries = [asyncio.create_task(driver.drive(*one)) for one in found]

    def tell(self, news: News) -> None:
        """Other processes poll."""

    async def adopt(self, state: State) -> None:
        await self._writer.submit(
            lambda db: sql.own(db, state.address, self._duty.owner), writes=True
        )

    def drain(self) -> None:
        """No work arrives after the start."""

    async def close(self) -> None:
        await cancel_all(*self._recoveries)
        if self._lock:
            self._lock.close()
