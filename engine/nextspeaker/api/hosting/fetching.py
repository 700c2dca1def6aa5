"""One HTTP request, with an answer of bounded size and failures in plain words."""

from nextspeaker.remotes.failures import RemoteError
from nextspeaker.remotes.http_client import HttpClient

__all__ = ["HttpClient", "RemoteError"]
