"""Whom the present task works for, so that whatever is shared can be shared out fairly."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Asker(NamedTuple):
    tenant: str
    work: Hashable  # a conversation's id, or a token that stands for one request


_THE_ENGINE = Asker("", "")  # its own chores, such as indexing, count as one more tenant

asker = ContextVar("asker", default=_THE_ENGINE)


def work_for(tenant: str) -> None:
    """For the rest of a task that serves one request."""
    asker.set(Asker(tenant, object()))


@contextmanager
def asking_for(tenant: str) -> Iterator[None]:
    """Around a request that is no conversation's."""
    token = asker.set(Asker(tenant, object()))
    try:
        yield
    finally:
        asker.reset(token)
