"""Bugs to plant in a server, to show that the checker notices. Each runs before its start."""

import secrets

import aiohttp

from nextspeaker.conversation import approvals, takeovers
from nextspeaker.knowledge import word_indexer
from nextspeaker.runtime.catalog import Catalog
from nextspeaker.runtime.runtime import Runtime
from nextspeaker.runtime.webhooks.endpoint import Endpoint
from nextspeaker.stores.sqlite import statements


def approvals_are_skipped():
    approvals.is_needed = lambda *_: False


def each_try_has_a_new_key():
    request = aiohttp.ClientSession._request

    def with_new_key(self, *args, headers=None, **options):
        if "Idempotency-Key" in (headers or {}):
            headers = {**headers, "Idempotency-Key": secrets.token_hex()}
        return request(self, *args, headers=headers, **options)

    aiohttp.ClientSession._request = with_new_key


def takeovers_let_the_model_finish():
    takeovers.can_interrupt = lambda _: False


def migrations_keep_the_old_edges():
    Catalog.plan_of = lambda self, state: self.plan_at(state.tenant, state.version_at(1))


def waits_miss_the_feed():
    all_of = statements.feed_events
    statements.feed_events = lambda *args: [it for it in all_of(*args) if not it.waiting]


def starts_count_as_sent():
    send = Endpoint.send

    async def send_most(self, session, item):
        if item.change != "started":
            await send(self, session, item)

    Endpoint.send = send_most


def posts_are_not_indexed():
    terms_of = word_indexer._terms
    word_indexer._terms = lambda body: (
        [] if getattr(body, "role", "") == "human" else terms_of(body)
    )


def erasure_only_counts():
    async def count(*_):
        return 1

    Runtime.erase = count
