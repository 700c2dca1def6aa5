"""Making a facade with no `await` over something that has Engine's methods."""

from nextspeaker.api.sync.bridge import Bridge
from nextspeaker.api.sync.facade import Facade
from nextspeaker.api.sync.loop_thread import LoopThread

__all__ = ["Bridge", "Facade", "LoopThread"]
