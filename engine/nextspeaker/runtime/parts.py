"""The parts of an open engine."""

from dataclasses import dataclass

from nextspeaker.runtime.catalog import Catalog
from nextspeaker.runtime.hub import Hub
from nextspeaker.runtime.journal import Journal
from nextspeaker.speakers.floor import Resources
from nextspeaker.stores import Store


@dataclass(frozen=True, slots=True)
class Parts:
    store: Store
    resources: Resources
    catalog: Catalog
    journal: Journal
    hub: Hub
