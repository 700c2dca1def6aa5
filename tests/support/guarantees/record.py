"""What clients and services saw of a run. The checker knows nothing else."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

COMMON_WORD = "kettle"  # every post and reply has it, so one search should find them all


def marks_in(text):
    """Each post and each answer of a service has a word of its own, such as `post17`."""
    return re.findall(r"\b(?:post|reply|quote|receipt)\d+\b", text)


class Stream(NamedTuple):
    conversation: str
    after_seq: int
    events: list


class Ack(NamedTuple):
    """A server said that `fact` was in the log, as of `seq`."""

    conversation: str
    seq: int
    fact: str


class Consent(NamedTuple):
    """A person said yes to these arguments. `time` is from before any server was told."""

    arguments: str
    time: float


class ToolRun(NamedTuple):
    key: str
    arguments: str
    time: float
    mark: str


class RemoteCall(NamedTuple):
    conversation: str
    turn: int
    speaker: str
    key: str
    mark: str


class Change(NamedTuple):
    """An item of the feed, or a webhook."""

    cursor: int
    conversation: str
    seq: int
    kind: str


class Search(NamedTuple):
    """For the common word, by someone who had seen the log up to `through_seq`."""

    conversation: str
    through_seq: int
    found: list


@dataclass
class Record:
    edges: dict = field(default_factory=dict)  # by version of the graph
    # As read at the very end. Until then, and if it is erased, as far as its user has watched it.
    logs: dict = field(default_factory=dict)
    streams: list = field(default_factory=list)
    acks: list = field(default_factory=list)
    errors: list = field(default_factory=list)  # those that no fault excuses
    heard: dict = field(default_factory=dict)  # by a reply's mark: the marks in its prompt
    consents: dict = field(default_factory=dict)  # by the approval's id
    tool_runs: list = field(default_factory=list)
    remote_calls: list = field(default_factory=list)
    feed: list = field(default_factory=list)  # as read at the very end
    followed: list = field(default_factory=list)  # as read all along, from cursor to cursor
    webhooks: list = field(default_factory=list)
    searches: list = field(default_factory=list)
    erased: set = field(default_factory=set)
    traces: list = field(default_factory=list)  # (conversation, where it was found at the very end)

    def events(self):
        return (event for log in self.logs.values() for event in log)
