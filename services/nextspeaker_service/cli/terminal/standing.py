"""Saying in a line where a conversation stands."""

from nextspeaker import Conversation, Engine, PauseReason, Status, WaitReason
from nextspeaker.api.hosting import printable
from nextspeaker_service.cli.sources import Source


def standing(conversation: Conversation) -> str:
    if conversation.end_reason:
        return f"Ended: {conversation.end_reason}"
    if paused := conversation.paused:
        return f"Paused: {paused.reason}"
    if (waiting := conversation.waiting) and waiting.approval:
        return f"Waiting for {waiting.speaker} to approve or deny a tool call"
    if waiting and waiting.reason is WaitReason.POST:
        return f"Waiting for {waiting.speaker}"
    if waiting:
        return f"Waiting for a handoff to one of {', '.join(conversation.allowed)}"
    return f"Running: {conversation.speaker} has the floor"


def after_command(source: Source, conversation: Conversation) -> str:
    only_stored = isinstance(source, Engine) and conversation.status is Status.RUNNING
    how = "\nIt moves while `serve` or `run` has the store open." if only_stored else ""
    return printable(f"{standing(conversation)}.{how}")


def failure_of(conversation: Conversation) -> str | None:
    """One line on the error that paused it, if one did."""
    paused = conversation.paused
    if paused is None or paused.reason is PauseReason.REQUESTED:
        return None
    return printable(paused.detail or paused.reason)
