"""A log line for each stored event that an operator would look for."""

from nextspeaker.base.log import logger
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import (
    ApprovalDecided,
    Ended,
    GraphChanged,
    GuardFailed,
    HandedBack,
    HandoffRejected,
    Interrupted,
    MemberFailed,
    Message,
    Paused,
    ReplyRejected,
    Started,
    TakenOver,
    ToolReturned,
)
from nextspeaker.conversation.values import PauseReason

# For events whose line only repeats some of their fields: its words, and those fields.
_PLAIN_LINES: dict[type, tuple[str, tuple[str, ...]]] = {
    ToolReturned: ("tool returned", ("speaker", "call_id", "is_error")),
    ReplyRejected: ("reply rejected", ("speaker", "turn")),
    ApprovalDecided: ("approval decided", ("approval_id", "approved")),
    Interrupted: ("interrupted", ("speaker", "turn")),
    TakenOver: ("taken over", ("speakers",)),
    GraphChanged: ("graph changed", ("previous_version", "graph_version")),
    HandedBack: ("handed back", ("speakers",)),
}


def log_events(decision: Decision) -> None:
    state = decision.state
    log = logger().bind(conversation=state.id, speaker=decision.before.speaker or state.speaker)
    for event in decision.events:
        match body := event.body:
            case Started():
                log.info("started", graph=body.graph, version=body.graph_version)
            case Message():
                log.info(
                    "message", speaker=body.speaker, turn=body.turn, tokens=body.usage.total_tokens
                )
                if body.warning:
                    log.warning("message cut", detail=body.warning)
            case HandoffRejected():
                log.info("handoff rejected", speaker=body.speaker, reason=body.reason.value)
            case GuardFailed():
                log.warning("guard failed", target=body.target)
            case Paused():
                write = log.info if body.reason is PauseReason.REQUESTED else log.warning
                write("paused", reason=body.reason.value)
            case Ended():
                log.info("ended", reason=body.reason.value, turns=body.turns)
            case MemberFailed():
                log.warning("member failed", speaker=body.speaker, reason=body.reason.value)
            case _ if type(body) in _PLAIN_LINES:
                words, fields = _PLAIN_LINES[type(body)]
                log.info(words, **{name: getattr(body, name) for name in fields})
