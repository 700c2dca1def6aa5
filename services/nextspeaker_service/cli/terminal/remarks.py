"""The line that a transcript has for an event that needs no more."""

from nextspeaker import (
    ChildEnded,
    ChildStarted,
    GraphChanged,
    GuardFailed,
    HandedBack,
    HandoffRejected,
    Joined,
    MemberFailed,
    MembersAsked,
    Passed,
    Paused,
    RejectReason,
    Resumed,
    SelectionFailed,
    TakenOver,
)
from nextspeaker.api.hosting import excerpt
from nextspeaker.api.hosting.transcripts import news_of

# Right below a message, these would seem to be about it.
SET_APART = (
    ChildStarted,
    ChildEnded,
    Passed,
    MembersAsked,
    MemberFailed,
    Joined,
    TakenOver,
    HandedBack,
    GraphChanged,
)


def remark_on(body: object) -> tuple[str, str] | None:
    """The line and its style."""
    match body:
        case HandoffRejected():
            return f"✗ {_refusal(body)}. Allowed: {', '.join(body.allowed) or 'nobody'}", "red"
        case SelectionFailed():
            return f"select passed: {body.detail}", "yellow"
        case GuardFailed():
            return f"✗ the guard on {body.speaker} → {body.target} failed: {body.detail}", "red"
        case Passed():
            return f"{body.speaker} {'timed out' if body.timed_out else 'passed'}", "yellow"
        case ChildStarted():
            return f"┌ {body.speaker} · conversation {body.conversation_id}", "dim"
        case ChildEnded():
            return f"└ {body.speaker} ended ({body.reason})", "dim"
        case MembersAsked() if body.join:
            return f"┌ {news_of(body)}", "dim"
        case MembersAsked():
            return news_of(body), "dim"
        case MemberFailed():
            cause = f": {excerpt(body.detail, 200)}" if body.detail else ""
            return f"✗ {news_of(body)}{cause}", "red"
        case Joined():
            return f"└ {news_of(body)}", "dim"
        case TakenOver() | HandedBack() | GraphChanged():
            return f"⇄ {news_of(body)}", "yellow"
        case Paused():
            return f"paused ({body.reason})", "yellow"
        case Resumed():
            return "resumed", "dim"
    return None


def _refusal(rejected: HandoffRejected) -> str:
    if rejected.reason is RejectReason.EDGE_CLOSED:
        return f"refused: the edge from {rejected.speaker} to {rejected.wanted} is closed"
    if rejected.reason is RejectReason.UNKNOWN_SPEAKER:
        return f"refused: {rejected.speaker} named '{excerpt(rejected.wanted)}', who is not here"
    return f"refused: {rejected.speaker} may not hand off to {rejected.wanted}"
