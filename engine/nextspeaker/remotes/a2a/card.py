"""An agent's card: where it is, and what it says about calling the agent."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

import msgspec
from a2a.types import AgentCard
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH, TransportProtocol
from google.protobuf import json_format
from yarl import URL

from nextspeaker.remotes.failures import RemoteError

# The rest is not read, so that a fault in it does not stand in the way.
_FIELDS_READ = ("supportedInterfaces", "capabilities", "defaultInputModes", "skills")


def card_url(written: str) -> URL:
    """`written` is the agent's base, or the card itself."""
    try:
        url = URL(written)
    except ValueError:
        raise RemoteError("its URL cannot be used") from None
    if url.path.endswith(".json"):
        return url
    path = url.raw_path.rstrip("/") + AGENT_CARD_WELL_KNOWN_PATH
    return url.with_path(path, encoded=True, keep_query=True)


@dataclass(frozen=True, slots=True)
class Card:
    endpoint: URL  # always on the origin that the card came from
    other_origin: str  # the one that the card names instead, if it does
    tenant: str
    streams: bool
    input_modes: frozenset[str]

    @classmethod
    def read(cls, body: bytes, url: URL) -> Self:
        card = _parsed(body)
        usable = [
            it
            for it in card.supported_interfaces
            if it.protocol_binding.upper() == TransportProtocol.JSONRPC
            and it.protocol_version.partition(".")[0] in ("1", "")
        ]
        if not usable:
            raise RemoteError("its card offers no JSON-RPC interface for A2A 1.0")
        try:
            targets = [(url.join(URL(it.url)), it.tenant) for it in usable]
            target, tenant = min(targets, key=lambda it: _origin(it[0]) != _origin(url))
            is_elsewhere = _origin(target) != _origin(url)
            endpoint = _moved_beside(url, target) if is_elsewhere else target
        except ValueError:
            raise RemoteError("its card names a URL that cannot be used") from None
        modes = (mode for skill in card.skills for mode in skill.input_modes)
        return cls(
            endpoint=endpoint,
            other_origin=_origin(target) if is_elsewhere else "",
            tenant=tenant,
            streams=card.capabilities.streaming,
            input_modes=frozenset((*card.default_input_modes, *modes)),
        )

    def accepts(self, media_type: str) -> bool:
        patterns = (it.partition(";")[0].strip().lower() for it in self.input_modes or ["*"])
        return any(fnmatchcase(media_type, it) for it in patterns)


def _parsed(body: bytes) -> AgentCard:
    try:
        written = msgspec.json.decode(body.decode("utf-8-sig"), type=dict)
        fields = {name: written[name] for name in _FIELDS_READ if name in written}
        return json_format.ParseDict(fields, AgentCard(), ignore_unknown_fields=True)
    except (msgspec.DecodeError, json_format.Error, ValueError, TypeError, RecursionError):
        raise RemoteError("its card is not an agent card in JSON") from None


def _origin(url: URL) -> str:
    return f"{url.scheme}://{url.host_subcomponent}:{url.port}"


def _moved_beside(card: URL, target: URL) -> URL:
    """Where an agent that does not know its outside address is: under its base.

    A proxy may or may not take a prefix off the path, so what the two paths share counts once.
    """
    base = card.raw_path.rpartition("/")[0].removesuffix("/.well-known")
    path = target.raw_path
    cuts = (at for at, char in enumerate(base) if char == "/")
    shared_from = next((at for at in cuts if f"{path}/".startswith(f"{base[at:]}/")), len(base))
    return URL(f"{card.origin()}{base[:shared_from]}{target.raw_path_qs}", encoded=True)
