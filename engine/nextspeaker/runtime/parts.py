"""The parts of an open engine."""

from dataclasses import dataclass

from nextspeaker.runtime.catalog import Catalog
from nextspeaker.runtime.journal import Journal
from nextspeaker.runtime.watch_hub import WatchHub
from nextspeaker.speakers.context import SpeakerServices
from nextspeaker.stores import Store


@dataclass(frozen=True, slots=True)
class Parts:
    store: Store
    services: SpeakerServices
    catalog: Catalog
    journal: Journal
    hub: WatchHub
