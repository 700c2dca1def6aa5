"""One turn's business with an A2A agent, which outlasts any one try."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from nextspeaker.conversation.events import RemoteTaskChanged
from nextspeaker.memory.briefing import Briefing
from nextspeaker.remotes.failures import RemoteError


@dataclass(slots=True, kw_only=True)
class Errand:
    task: RemoteTaskChanged  # each try brings it up to date
    briefing: Briefing
    wants_data: bool
    may_be_sent: bool  # by an earlier try, or before a pause or a crash
    read_file: Callable[[str], Awaitable[bytes]]
    record: Callable[[RemoteTaskChanged], Awaitable[None]]


class TaskLostError(RemoteError):
    """Asking about the same task, or sending the same message, could only give this again."""


class StillUnauthorizedError(RemoteError):
    """The task that wanted authorization before a pause has not gone on since."""
