"""The faults. Each lasts until it has done some harm, and then is undone."""

import asyncio
import resource

from support.chaos.world import STALL_SECONDS
from support.conversations import until

_ANYWHERE = ["kill", "kill", "kill", "freeze", "services_black_hole", "services_reset"]
KINDS = {
    "sqlite": [*_ANYWHERE, "full_disk", "full_disk"],
    "postgres": [*_ANYWHERE, "database_black_hole", "database_reset", "database_crash", "failover"],
}


def schedule(store, count, chance):
    """Shuffled a set at a time, so that a short run has every kind too."""
    kinds = KINDS[store]
    sets = (chance.sample(kinds, len(kinds)) for _ in range(0, count, len(kinds)))
    return [kind for shuffled in sets for kind in shuffled][:count]


class Faults:
    def __init__(self, database, replicas, caller, chance):
        self._database, self._replicas = database, replicas
        self._caller, self._chance = caller, chance

    async def strike(self, kind):
        await getattr(self, kind)(self._chance.choice(self._replicas))

    async def kill(self, victim):
        await victim.kill()
        await victim.start()

    async def freeze(self, victim):
        victim.freeze()
        await self._linger()
        victim.thaw()

    async def services_black_hole(self, victim):
        await self._black_hole(victim.service_links)

    async def services_reset(self, victim):
        await self._reset(victim.service_links)

    async def database_black_hole(self, victim):
        await self._black_hole(victim.database_links)

    async def database_reset(self, victim):
        await self._reset(victim.database_links)

    async def database_crash(self, _):
        await asyncio.to_thread(self._database.crash_and_restart)

    async def failover(self, _):
        await asyncio.to_thread(self._database.fail_over)

    async def full_disk(self, victim):
        """The kernel refuses the server's writes past an offset: first tearing one, then all."""
        room = resource.prlimit(victim.pid, resource.RLIMIT_FSIZE)
        refused = self._caller.failures["STORE_FAILED"]
        for limit in (self._chance.randint(1, self._database.log_bytes() + 2**16), 1):
            resource.prlimit(victim.pid, resource.RLIMIT_FSIZE, (limit, room[1]))
            await asyncio.sleep(0.15)
        # Even if every conversation now stands still, the next edit of the graph is a write.
        await until(lambda: self._caller.failures["STORE_FAILED"] > refused)
        if self._chance.random() < 0.3:
            await self.kill(victim)
        else:
            resource.prlimit(victim.pid, resource.RLIMIT_FSIZE, room)

    async def _black_hole(self, links):
        """Nothing passes, and nobody is told. What was sent arrives afterwards, or never."""
        for link in links:
            link.holds_requests = link.holds_answers = True
        await _until_harmed(links)
        await self._linger()
        is_lost = self._chance.random() < 0.3
        for link in links:
            if is_lost:
                link.reset()
            link.heal()

    async def _reset(self, links):
        """After a request has arrived and before its answer has, so the caller cannot know."""
        for link in links:
            link.holds_answers = True
        await _until_harmed(links)
        await asyncio.sleep(self._chance.uniform(0, 0.1))
        for link in links:
            link.reset()
        await asyncio.sleep(self._chance.uniform(0, 0.4))
        for link in links:
            link.heal()

    async def _linger(self):
        """Often for long enough that timeouts pass, and another replica takes the work."""
        is_long = self._chance.random() < (0.5 if len(self._replicas) > 1 else 0.25)
        stalls = self._chance.uniform(1.1, 1.8) if is_long else self._chance.uniform(0.1, 0.4)
        await asyncio.sleep(stalls * STALL_SECONDS)


async def _until_harmed(links):
    before = sum(link.harmed for link in links)
    await until(lambda: sum(link.harmed for link in links) > before)
