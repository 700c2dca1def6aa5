"""Saying in a line where a conversation stands."""

import shlex

from nextspeaker import Conversation, Engine, PauseReason, Status, WaitReason
from nextspeaker.api.hosting import printable
from nextspeaker_service.cli.sources import Source


def standing(conversation: Conversation) -> str:
    if conversation.end_reason:
        return f"Ended: {conversation.end_reason}"
    if paused := conversation.paused:
        return f"Paused: {paused.reason}"
    awaited = _awaited(conversation)
    if awaited and conversation.status is not Status.RUNNING:
        return f"Waiting for {awaited}"
    also = f", and waits for {awaited}" if awaited else ""
    return f"Running: {conversation.speaker} has the floor{also}"


def awaited_seats(conversation: Conversation) -> tuple[str, ...]:
    waiting = conversation.waiting
    if waiting is None or waiting.reason is not WaitReason.POST:
        return ()
    return waiting.speakers or (waiting.speaker,)


def _awaited(conversation: Conversation) -> str:
    if (waiting := conversation.waiting) is None:
        return ""
    if not (seats := awaited_seats(conversation)):
        return f"a handoff to one of {', '.join(conversation.allowed)}"
    taken = conversation.taken_over
    names = [f"{it} (taken over by {taken[it]})" if it in taken else it for it in seats]
    if waiting.approval:
        others = f", and for {', '.join(names[1:])}" if names[1:] else ""
        return f"{waiting.speaker} to approve or deny a tool call{others}"
    return ", ".join(names)


def takeover_hints(conversation: Conversation, flags: list[str]) -> list[str]:
    """The commands that go on from a takeover. `flags` name the store or the server."""
    if conversation.end_reason or not conversation.taken_over:
        return []
    # A child's model is awaited under its own name, and taken over under its graph speaker's.
    is_in_child = conversation.waiting and conversation.waiting.child_id
    models = [
        it
        for it in awaited_seats(conversation)
        if it in conversation.taken_over or (is_in_child and it not in conversation.seats)
    ]
    commands = {
        f"Speak for {it}": ["post", conversation.id, "TEXT", "--speaker", it] for it in models
    }
    commands["Hand back"] = ["hand-back", conversation.id]
    return [
        printable(f"{what} with: nextspeaker {shlex.join([*words, *flags])}")
        for what, words in commands.items()
    ]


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
