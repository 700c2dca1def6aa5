"""The config's `webhooks`."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field

from nextspeaker.authoring.config.file import check_variable_name
from nextspeaker.authoring.documents.fields import Duration, OneOrMany, keyword
from nextspeaker.authoring.documents.report import Report
from nextspeaker.base.section import Section
from nextspeaker.base.suggestions import suggest
from nextspeaker.base.text import quoted
from nextspeaker.base.urls import is_web_address
from nextspeaker.conversation.feed import FeedChange
from nextspeaker.conversation.state import DEFAULT_TENANT

TYPE_PREFIX = "conversation."


def _change(value: Any) -> Any:
    """A webhook's `type`, such as "conversation.ended", may be written for its change."""
    word = str(keyword(value)).removeprefix(TYPE_PREFIX)
    if word not in list(FeedChange):
        raise ValueError(suggest(word, FeedChange))
    return word


_Name = Annotated[str, Field(min_length=1, max_length=128, pattern=r"^\P{C}*$")]


class WebhookConfig(Section):
    url: Annotated[str, Field(max_length=2000)]
    secret_env: Annotated[str, Field(min_length=1)]
    events: OneOrMany[Annotated[FeedChange, BeforeValidator(_change)]] = tuple(FeedChange)
    tenant: _Name = DEFAULT_TENANT
    name: _Name | None = None
    timeout: Duration = 15

    @property
    def receiver(self) -> str:
        """What the store, logs and metrics call it. A URL's query may be secret, so is hashed."""
        if self.name:
            return self.name
        address, _, query = self.url.partition("?")
        return f"{address}?{hashlib.sha256(query.encode()).hexdigest()[:8]}" if query else address


def check_webhooks(webhooks: Sequence[WebhookConfig], report: Report) -> None:
    seen: set[tuple[str, str]] = set()
    for index, hook in enumerate(webhooks):
        where = ("webhooks", index)
        check_variable_name(hook.secret_env, (*where, "secret_env"), report)
        if not hook.events:
            advice = "list some, or remove the key to get all"
            report.error((*where, "events"), "bad_value", "the webhook has no events", advice)
        if not (hook.url.isprintable() and is_web_address(hook.url)):
            message = "the webhook's url is not a web address"
            report.error((*where, "url"), "bad_value", message, "start it with https:// or http://")
        elif "@" in urlsplit(hook.url).netloc:
            message = "the webhook's url holds a user name or a password"
            report.error((*where, "url"), "bad_value", message, "check the signature instead")
        elif (hook.tenant, hook.receiver) in seen:
            message = f"the tenant already has the webhook {quoted(hook.receiver)}"
            report.error(
                where, "duplicate_name", message, "merge them, or give each its own `name`"
            )
        seen.add((hook.tenant, hook.receiver))
