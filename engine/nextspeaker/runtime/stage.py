"""One speaker's reply while it is written, here or on another replica."""

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from nextspeaker.conversation.events import Delta, Message
from nextspeaker.conversation.state import Attempt, State
from nextspeaker.conversation.values import NO_USAGE
from nextspeaker.plan.plan import Plan
from nextspeaker.speakers.draft import Draft


@dataclass(slots=True)
class _Preview:
    """One attempt at a turn. Each replica counts its own from 1, so it is renumbered here."""

    source: tuple[str, int, int]  # the replica ("" for this one), the turn, and its attempt
    speaker: str
    attempt: int
    restarts: int  # unlike `attempt`, this is from the log, so all replicas agree on it
    pieces: list[str] = field(default_factory=list)
    length: int = 0
    live: bool = True
    is_void: bool = False  # it was interrupted, so what is still on its way is not shown

    def delta(self, text: str) -> Delta:
        return Delta(speaker=self.speaker, turn=self.source[1], attempt=self.attempt, text=text)


class Stage:
    def __init__(self) -> None:
        self._preview: _Preview | None = None
        self._draft: Draft | None = None
        self._drafted: Attempt | None = None
        self._version = ""  # of the plan that the draft reads hints by
        self._heard_through = 0

    def draft_for(self, plan: Plan, voice: State, show: Callable[[Delta], None]) -> Draft:
        """One draft serves all the steps of a turn."""
        turn, earlier = voice.turns + 1, self._draft
        self._heard_through = voice.heard_through
        is_same = self._drafted == voice.attempt and self._version == plan.version
        if earlier and is_same and not earlier.closed:
            return earlier
        self._version = plan.version
        self.close()
        attempt = earlier.attempt + 1 if earlier and earlier.turn == turn else 1
        self._draft, self._drafted = Draft(plan, voice.speaker, turn, attempt, show), voice.attempt
        return self._draft

    def close(self) -> None:
        if self._draft:
            self._draft.close()
        self.end_preview()

    def end_preview(self) -> None:
        if self._preview:
            self._preview.live = False

    def void_preview(self) -> None:
        if self._preview:
            self._preview.live, self._preview.is_void = False, True

    @property
    def is_remote(self) -> bool:
        return bool(self._preview and self._preview.source[0])

    @property
    def restarts(self) -> int:
        return self._preview.restarts if self._preview else 0

    def cut_off(self, voice: State) -> Message | None:
        """What has been shown of this attempt at the turn.

        Another replica's preview may outlast its attempt, whose words are stored by then.
        """
        shown = self.so_far() if self.is_remote else None
        if shown and Attempt(shown.speaker, shown.turn, self.restarts) == voice.attempt:
            text = shown.text
            return Message(
                speaker=shown.speaker, text=text, raw=text, turn=shown.turn, truncated=True
            )
        if not (self._draft and self._drafted == voice.attempt and (said := self._draft.cut_off())):
            return None
        return replace(said, usage=NO_USAGE, unheard_from=voice.unheard_from(self._heard_through))

    def so_far(self) -> Delta | None:
        preview = self._preview
        is_shown = preview and preview.live and preview.length
        return preview.delta("".join(preview.pieces)) if preview and is_shown else None

    def extend(
        self, restarts: int, delta: Delta, sender: str, offset: int | None
    ) -> tuple[Delta, int] | None:
        """What is new in a delta, and where that starts.

        One from another replica may overlap earlier text or follow a gap, so `offset` says where it
        starts.
        """
        preview, source, text = self._preview, (sender, delta.turn, delta.attempt), delta.text
        if preview is None or (preview.source, preview.restarts) != (source, restarts):
            last_turn, last_attempt = (preview.source[1], preview.attempt) if preview else (0, 0)
            if offset or delta.turn < last_turn:
                return None
            attempt = max(delta.attempt, last_attempt + 1 if last_turn == delta.turn else 1)
            preview = self._preview = _Preview(source, delta.speaker, attempt, restarts)
        elif preview.is_void:
            return None
        elif offset is not None:
            text = text[preview.length - offset :] if offset <= preview.length else ""
            if not text:
                return None
        start = preview.length
        preview.pieces.append(text)
        preview.length, preview.live = start + len(text), True
        return preview.delta(text), start
