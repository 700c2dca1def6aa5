"""What a speaker is handed when its turn comes, and what it hands back."""

from collections.abc import Sequence
from dataclasses import dataclass

from nextspeaker.conversation.events import NO_USAGE, Message, PauseReason, Usage
from nextspeaker.conversation.hints import Hint
from nextspeaker.conversation.state import State
from nextspeaker.graph.graph import Graph
from nextspeaker.graph.spec import SpeakerSpec
from nextspeaker.input_limits import InputLimits
from nextspeaker.providers.directory import Providers
from nextspeaker.speakers.code import Functions
from nextspeaker.speakers.draft import Draft

Said = tuple[Message, Hint | None]


@dataclass(frozen=True, slots=True)
class Resources:
    """What all of an engine's speakers share."""

    providers: Providers
    functions: Functions
    limits: InputLimits


@dataclass(slots=True)
class Floor:
    resources: Resources
    graph: Graph
    state: State
    task: str
    messages: Sequence[Message]
    draft: Draft
    # A pause stops a model call, but lets code finish: it may be halfway through a side effect.
    running_code: bool = False

    @property
    def spec(self) -> SpeakerSpec:
        return self.graph.spec.speakers[self.state.speaker]


class CannotSpeakError(Exception):
    """The turn cannot be taken now, so the conversation pauses."""

    def __init__(self, reason: PauseReason, detail: str, usage: Usage = NO_USAGE) -> None:
        super().__init__(detail)
        self.reason = reason
        self.usage = usage
