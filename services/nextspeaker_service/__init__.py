"""nextspeaker over gRPC. What `__all__` lists is the public API; every submodule is private."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nextspeaker_service.client.client import Client
    from nextspeaker_service.client.sync_client import SyncClient
    from nextspeaker_service.doors.grpc.servicer import add_to_server
else:
    _HOMES = {
        "Client": "client.client",
        "SyncClient": "client.sync_client",
        "add_to_server": "doors.grpc.servicer",
    }

    def __getattr__(name: str) -> object:
        """The command line lives in this package, and most of its commands need no gRPC."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


__all__ = ["Client", "SyncClient", "add_to_server"]
