"""The agent card, from which a client learns how to call a graph."""

from a2a import types
from a2a.utils.constants import TransportProtocol

from nextspeaker import GraphInfo
from nextspeaker_service.access.admission import Admission
from nextspeaker_service.doors.front.a2a.calls import VERSIONS
from nextspeaker_service.wire.rpcs import RPCS

_MEDIA_TYPES = ("text/plain", "application/json", "*/*")
_ANY_GRAPH = GraphInfo(
    name="nextspeaker",
    version="unknown",
    description="An agent that says what it does only to a caller with a token.",
    start="",
)


def generic_card(url: str) -> types.AgentCard:
    """It does not show whether any tenant has a graph of that name."""
    return _card(_ANY_GRAPH, url, needs_token=True)


async def full_card(
    admitted: Admission, graph: str, url: str, *, needs_token: bool
) -> types.AgentCard:
    found = await admitted.call(RPCS["GetGraph"].operation, {"name": graph})
    return _card(found, url, needs_token=needs_token)


def _card(graph: GraphInfo, url: str, *, needs_token: bool) -> types.AgentCard:
    description = graph.description or f"A conversation with {graph.name}."
    skill = types.AgentSkill(
        id=graph.name, name=graph.name, description=description, tags=["conversation"]
    )
    card = types.AgentCard(
        name=graph.name,
        description=description,
        version=graph.version,
        supported_interfaces=[
            types.AgentInterface(
                url=url, protocol_binding=TransportProtocol.JSONRPC.value, protocol_version=it
            )
            for it in VERSIONS
        ],
        capabilities=types.AgentCapabilities(
            streaming=True, push_notifications=False, extended_agent_card=True
        ),
        default_input_modes=_MEDIA_TYPES,
        default_output_modes=_MEDIA_TYPES,
        skills=[skill],
    )
    if needs_token:
        card.security_schemes["bearer"].http_auth_security_scheme.scheme = "Bearer"
        card.security_requirements.add().schemes["bearer"].SetInParent()
    return card
