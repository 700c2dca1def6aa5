"""The config's `webhooks`."""

from collections.abc import Sequence

from nextspeaker.authoring.documents.report import Report
from nextspeaker.base.section import Section


class WebhookConfig(Section):
    url: str


def check_webhooks(webhooks: Sequence[WebhookConfig], report: Report) -> None:
    pass
