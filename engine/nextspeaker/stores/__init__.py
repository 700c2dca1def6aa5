"""Where logs are kept."""

from nextspeaker.stores.sqlite.store import SqliteStore as Store

__all__ = ["Store"]


open_store = Store.open
