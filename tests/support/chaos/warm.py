"""What the parent of all servers does once, and each would otherwise spend two seconds on."""

import gc
from contextlib import suppress
from importlib import import_module

from nextspeaker.base import tokens

for name in (
    "httpcore2",
    "jsonschema_rs",
    "nextspeaker.api.migrating",
    "nextspeaker.plan.machine",
    "nextspeaker.providers.provider",
    "nextspeaker.remotes.http_client",
    "nextspeaker.remotes.http_speaker",
    "nextspeaker.runtime.webhooks.senders",
    "nextspeaker.stores.postgres.store",
    "nextspeaker.stores.sqlite.store",
    "nextspeaker.tools.http",
    "nextspeaker_service.cli.app",
    "nextspeaker_service.cli.commands.serve",
    "truststore",
    "uvloop",
):
    with suppress(ImportError):  # a server imports whatever it needs by itself
        import_module(name)

tokens.count("This loads the vocabulary.")
gc.freeze()  # or a child's first collection would copy every page
