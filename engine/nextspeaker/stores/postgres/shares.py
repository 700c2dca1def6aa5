"""Sharing out a replica's `max_running` places among the tenants that want them."""

from collections import Counter

_PLACES_FOR_EACH_SPARE = 10


class Shares:
    """When the places are full, the tenant that holds the most gives one up at the end of a turn.

    A turn may take minutes, so a tenant that is owed a place may borrow a spare one meanwhile.
    """

    def __init__(self, places: int) -> None:
        self._places = places
        self._held = Counter[str]()
        self._taken = 0
        self.waiting: list[str] = []  # tenants that had a job ready, when there was last no room

    @property
    def has_room(self) -> bool:
        return self._taken < self._places

    def take(self, tenant: str) -> None:
        self._held[tenant] += 1
        self._taken += 1

    def give_back(self, tenant: str) -> None:
        self._held[tenant] -= 1
        self._taken -= 1
        if not self._held[tenant]:
            del self._held[tenant]

    def next_to_start(self) -> str | None:
        if (tenant := self._neediest()) is None or self.has_room:
            return tenant
        spare = self._places + self._places // _PLACES_FOR_EACH_SPARE - self._taken
        # None takes more than it leaves, so there are some for whoever comes next.
        may_borrow = self._held[tenant] < spare and self._is_owed(tenant)
        return tenant if may_borrow else None

    def must_give_way(self, tenant: str) -> bool:
        """Asked between two turns. It is true once for each time that a tenant is seen waiting."""
        if self.has_room or (needy := self._neediest()) is None:
            return False
        if not self._is_owed(needy) or self._held[tenant] < max(self._held.values()):
            return False
        self.waiting.remove(needy)
        return True

    def _neediest(self) -> str | None:
        return min(self.waiting, key=self._held.__getitem__, default=None)

    def _is_owed(self, tenant: str) -> bool:
        """Not if it is only one behind, or two tenants would pass a place to and fro."""
        held = self._held[tenant]
        return not held or held + 1 < max(self._held.values())
