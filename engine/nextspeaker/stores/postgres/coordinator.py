"""A replica's part in the shared work: its jobs and its news."""

from nextspeaker.authoring.config.schema import ReplicaConfig
from nextspeaker.base.background import Background, wait_at_most
from nextspeaker.conversation.state import State
from nextspeaker.stores.coordination import Changed, Driver, News, Ownership
from nextspeaker.stores.postgres.bus import Bus
from nextspeaker.stores.postgres.database import Database
from nextspeaker.stores.postgres.jobs import Jobs
from nextspeaker.stores.protocol import Store

_LISTEN_SECONDS = 5


class PostgresCoordinator:
    is_shared = True

    def __init__(
        self,
        store: Store,
        database: Database,
        config: ReplicaConfig,
        ownership: Ownership,
        driver: Driver,
    ) -> None:
        self._database = database
        self._ownership = ownership
        self._driver = driver
        self._bus = Bus(database, self._hear)
        self._jobs = Jobs(store, database, config, ownership, driver)
        self._background = Background()

    async def start(self) -> None:
        if self._ownership.drives:
            await self._jobs.start()
            self._background.repeat(self._jobs.fetch, self._jobs.beat)
        self._background.repeat(self._bus.listen, self._bus.send)
        await wait_at_most(_LISTEN_SECONDS, self._bus.listening)

    def tell(self, news: News) -> None:
        self._notice_work(news)  # first, so that a post is usually answered where it arrived
        self._bus.tell(news)

    async def adopt(self, state: State) -> None:
        await self._database.rows(
            """
            WITH own AS (
                UPDATE conversations SET owner = %(owner)s
                WHERE tenant = %(tenant)s AND id = %(id)s RETURNING key
            )
            UPDATE procrastinate_jobs SET queue_name = %(owner)s
            WHERE status = 'todo' AND lock = (SELECT key::text FROM own)
            """,
            {**state.address._asdict(), "owner": self._ownership.owner},
        )
        self._jobs.wake.set()

    def drain(self) -> None:
        self._jobs.draining = True

    async def close(self) -> None:
        await self._background.stop()
        if self._ownership.drives:
            await self._jobs.close()
        await self._bus.flush()

    def _hear(self, news: News, sender: str) -> None:
        self._notice_work(news)
        self._driver.hear(news, sender)

    def _notice_work(self, news: News) -> None:
        if isinstance(news, Changed) and news.sets_running:
            self._jobs.wake.set()
