"""nextspeaker: conversations between models, people and code that never leave their graph.

What `__all__` lists is the public API. Every submodule is private.
"""

import importlib
from typing import TYPE_CHECKING

from nextspeaker.api.views import GraphInfo, Page
from nextspeaker.authoring.graph import Graph
from nextspeaker.conversation.events import (
    ApprovalDecided,
    CallDropped,
    ChildContinued,
    ChildEnded,
    ChildStarted,
    Delta,
    Ended,
    Event,
    GraphChanged,
    GuardFailed,
    HandedBack,
    Handoff,
    HandoffRejected,
    Interrupted,
    Joined,
    MemberFailed,
    MemberReplied,
    MembersAsked,
    MemberWaiting,
    Message,
    Passed,
    Paused,
    PostQueued,
    RemoteTaskChanged,
    ReplyRejected,
    Resumed,
    Retrieved,
    SelectionFailed,
    Started,
    Summarized,
    TakenOver,
    ToolCalled,
    ToolReturned,
    Waiting,
)
from nextspeaker.conversation.feed import FeedChange, FeedItem
from nextspeaker.conversation.passages import Passage, Recalled, Source
from nextspeaker.conversation.state import Status
from nextspeaker.conversation.turn import Reply, Turn
from nextspeaker.conversation.values import (
    Approval,
    Attachment,
    DecidedBy,
    EndReason,
    PauseReason,
    RejectReason,
    Role,
    Usage,
    WaitReason,
)
from nextspeaker.conversation.views import Conversation, MessageHit, Prompt, Window
from nextspeaker.errors import (
    AbortedError,
    AlreadyExistsError,
    ExhaustedError,
    GraphError,
    InvalidInputError,
    NextspeakerError,
    NotFoundError,
    OutOfRangeError,
    PermissionDeniedError,
    Problem,
    RefusedError,
    UnauthenticatedError,
    UnavailableError,
)
from nextspeaker.search.index import Document

if TYPE_CHECKING:
    from nextspeaker.api.engine import Engine
    from nextspeaker.api.sync.engine import SyncEngine
else:
    _HOMES = {"Engine": "api.engine", "SyncEngine": "api.sync.engine"}

    def __getattr__(name: str) -> object:
        """Checking a graph should not pay for importing the runtime."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


__all__ = [
    "AbortedError",
    "AlreadyExistsError",
    "Approval",
    "ApprovalDecided",
    "Attachment",
    "CallDropped",
    "ChildContinued",
    "ChildEnded",
    "ChildStarted",
    "Conversation",
    "DecidedBy",
    "Delta",
    "Document",
    "EndReason",
    "Ended",
    "Engine",
    "Event",
    "ExhaustedError",
    "FeedChange",
    "FeedItem",
    "Graph",
    "GraphChanged",
    "GraphError",
    "GraphInfo",
    "GuardFailed",
    "HandedBack",
    "Handoff",
    "HandoffRejected",
    "Interrupted",
    "InvalidInputError",
    "Joined",
    "MemberFailed",
    "MemberReplied",
    "MemberWaiting",
    "MembersAsked",
    "Message",
    "MessageHit",
    "NextspeakerError",
    "NotFoundError",
    "OutOfRangeError",
    "Page",
    "Passage",
    "Passed",
    "PauseReason",
    "Paused",
    "PermissionDeniedError",
    "PostQueued",
    "Problem",
    "Prompt",
    "Recalled",
    "RefusedError",
    "RejectReason",
    "RemoteTaskChanged",
    "Reply",
    "ReplyRejected",
    "Resumed",
    "Retrieved",
    "Role",
    "SelectionFailed",
    "Source",
    "Started",
    "Status",
    "Summarized",
    "SyncEngine",
    "TakenOver",
    "ToolCalled",
    "ToolReturned",
    "Turn",
    "UnauthenticatedError",
    "UnavailableError",
    "Usage",
    "WaitReason",
    "Waiting",
    "Window",
]
