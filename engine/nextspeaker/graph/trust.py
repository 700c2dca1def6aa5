"""What a graph that arrives over the wire may name."""

from collections.abc import Collection
from typing import NamedTuple

from nextspeaker.documents.report import Report, listed
from nextspeaker.documents.tree import Where
from nextspeaker.graph.spec import GraphSpec
from nextspeaker.text import quoted


class Offer(NamedTuple):
    """The bare names that the operator's config offers."""

    providers: Collection[str]
    functions: Collection[str]


def check_trust(spec: GraphSpec, offer: Offer, report: Report) -> None:
    def require(what: str, name: str | None, offered: Collection[str], where: Where) -> None:
        if name and name not in offered:
            message = f"the server offers no {what} {quoted(name)} to graphs that are sent to it"
            advice = (
                f"choose from {listed(offered)}" if offered else "add it to the server's config"
            )
            report.error(where, "not_offered", message, advice)

    if spec.model:
        require("provider", spec.model.provider, offer.providers, ("model", "provider"))
    for name, speaker in spec.speakers.items():
        where = ("speakers", name)
        require("function", speaker.call, offer.functions, (*where, "call"))
        if speaker.model:
            provider = speaker.model.provider
            require("provider", provider, offer.providers, (*where, "model", "provider"))
