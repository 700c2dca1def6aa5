"""Where a conversation stands, in words for someone who sees only a chat."""

from nextspeaker import (
    NextspeakerError,
    Paused,
    PauseReason,
    RefusedError,
    UnavailableError,
    WaitReason,
)
from nextspeaker.api.hosting import listed
from nextspeaker.api.hosting.visits import Standing

_WHY_PAUSED = {
    PauseReason.PROVIDER_UNAVAILABLE: "a service that it needs is down; it goes on by itself",
    PauseReason.REQUESTED: "it goes on when it is resumed",
}


def notice(standing: Standing, seat: str) -> str:
    """Whom it waits for, unless that is simply the caller."""
    if any(
        it.speaker == seat and it.reason is WaitReason.POST and not it.approval
        for it in standing.waits
    ):
        return ""
    if approvers := [it.speaker for it in standing.waits if it.approval]:
        return f"Waiting for approval from {listed(list(dict.fromkeys(approvers)))}."
    if awaited := [it.speaker for it in standing.waits if it.reason is WaitReason.POST]:
        return f"Waiting for {listed(list(dict.fromkeys(awaited)))}."
    return "Waiting for the next speaker to be chosen." if standing.waits else ""


def pause_error(paused: Paused) -> NextspeakerError:
    why = _WHY_PAUSED.get(paused.reason, "a speaker failed; its operator can see why")
    kind = UnavailableError if paused.reason is PauseReason.PROVIDER_UNAVAILABLE else RefusedError
    return kind(f"the conversation is paused, and nothing is lost: {why}", paused.reason.name)
