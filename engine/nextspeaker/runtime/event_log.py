"""A log line for each stored event that an operator would look for."""

from typing import Any

from nextspeaker.base.log import logger
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import (
    ApprovalDecided,
    Ended,
    GuardFailed,
    HandedBack,
    HandoffRejected,
    Interrupted,
    MemberFailed,
    Message,
    Paused,
    PauseReason,
    ReplyRejected,
    Started,
    TakenOver,
    ToolReturned,
)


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
            case ToolReturned():
                log.info("tool returned", call_id=body.call_id, is_error=body.is_error)
            case ReplyRejected():
                log.info("reply rejected", turn=body.turn)
            case ApprovalDecided():
                log.info("approval decided", approval_id=body.approval_id, approved=body.approved)
            case GuardFailed():
                log.warning("guard failed", target=body.target)
            case Paused():
                write = log.info if body.reason is PauseReason.REQUESTED else log.warning
                write("paused", reason=body.reason.value)
            case Ended():
                log.info("ended", reason=body.reason.value, turns=body.turns)
            case _:
                _log_groups_and_takeovers(log, body)


def _log_groups_and_takeovers(log: Any, body: object) -> None:
    match body:
        case MemberFailed():
            log.warning("member failed", speaker=body.speaker, reason=body.reason.value)
        case Interrupted():
            log.info("interrupted", speaker=body.speaker, turn=body.turn)
        case TakenOver():
            log.info("taken over", speakers=body.speakers)
        case HandedBack():
            log.info("handed back", speakers=body.speakers)
