"""What is shown to whom is decided field by field, and what nobody has decided on is hidden."""

import typing
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from nextspeaker import (
    Approval,
    Attachment,
    Conversation,
    Delta,
    Event,
    GraphInfo,
    Message,
    MessageHit,
    Page,
    Passage,
    Paused,
    Recalled,
    RemoteTaskChanged,
    Source,
    Usage,
    Waiting,
    Window,
)
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker.conversation import visibility
from nextspeaker.conversation.events import Stored
from nextspeaker.conversation.visibility import ROWS, Row, event_for, for_person
from support.conversations import graph_of

NOW = datetime(2030, 1, 1, tzinfo=UTC)
PLAN = plan_of(graph_of({"a": {}, "b": {}, "quiet": {"audience": "b"}}))
KINDS = typing.get_args(Stored | Delta)
VIEWERS_KINDS = [it for it in KINDS if it is not RemoteTaskChanged]
SECRET_FIELDS = {"raw", "provider_fields", "detail", "variables", "usage", "seed", "warning"}
SECRET_FIELDS |= {"data", "labels", "authors", "sent"}


def event(body):
    return Event("c", 1, NOW, body)


def filled(kind, **given):
    """A body in which every field has a value other than its default."""
    samples = {"usage": Usage(input_tokens=1), "variables": {"v": 1}, "audience": ()}
    samples |= {"attachments": (Attachment("a"),), "approval": Approval(id="a")}
    samples |= {"labels": {"customer": "42"}, "sources": (Source(document_id="d", number=1),)}
    samples |= {"passages": (Passage(document_id="d", text="a", score=1),)}
    samples |= {"recalled": (Recalled(conversation_id="c", seq=1, score=1, offset=1),)}
    samples |= {"message": Message(speaker=(speaker := given.get("speaker", "a")), text="Hi")}
    samples["message"] = replace(samples["message"], audience=PLAN.audiences.get(speaker, ()))
    samples |= {"waiting": Waiting(speaker="a", reason="post")}
    return kind(**{name: samples.get(name, "a") for name in kind.__struct_fields__} | given)


def blanked(body, shown):
    return {it for it in body.__struct_fields__ if getattr(shown, it) != getattr(body, it)}


@pytest.fixture
def rows(monkeypatch):
    """The table, to be changed."""
    monkeypatch.setattr(visibility, "ROWS", copy := dict(ROWS))
    visibility._cuts.cache_clear()
    yield copy
    visibility._cuts.cache_clear()


@pytest.mark.parametrize("kind", dict.fromkeys([*KINDS, *ROWS]), ids=lambda it: it.__name__)
def test_every_field_has_been_decided_on_once(kind):
    row = ROWS[kind]
    named = " ".join(row[1:]).split()
    assert sorted(named) == sorted(kind.__struct_fields__)


@pytest.mark.parametrize("kind", VIEWERS_KINDS, ids=lambda it: it.__name__)
def test_what_each_reader_is_shown_of_each_event(kind):
    body = filled(kind, **{"viewer": ""} if kind.__name__ == "Summarized" else {})
    fields = set(kind.__struct_fields__)
    assert event_for(PLAN, "", event(body)) == event(body)
    name = kind.__name__
    operators = fields & ({"sent"} if name == "ReplyRejected" else {"detail", "warning", "sent"})
    assert blanked(body, event_for(PLAN, "a", event(body)).body) == operators
    other = event_for(PLAN, "b", event(body))
    reason = {"text"} if name == "ApprovalDecided" else set()
    private = fields & {"detail", "warning", "raw", "provider_fields", "sent"} | reason
    assert blanked(body, other.body) == private
    if name in ("ToolCalled", "ToolReturned", "ReplyRejected", "Retrieved", "CallDropped"):
        assert for_person(other) is None
    else:
        decided = {"text", "tool", "author"} if reason else set()
        decided |= {"author"} if name == "TakenOver" else set()
        assert blanked(body, for_person(event(body)).body) == fields & SECRET_FIELDS | decided


@pytest.mark.parametrize("kind", KINDS, ids=lambda it: it.__name__)
def test_what_staff_are_shown_beyond_a_customer(kind):
    more = {
        "Started": {"labels"},
        "Message": {"data"},
        "ApprovalDecided": {"tool", "author"},
        "TakenOver": {"author"},
        "ChildEnded": {"authors"},
        "Retrieved": set(kind.__struct_fields__),
        "ToolReturned": {"speaker", "tool", "call_id", "turn", "is_error"},
    }

    def shown(*, is_staff):
        seen = for_person(event(body := filled(kind)), is_staff=is_staff)
        return set(kind.__struct_fields__) - blanked(body, seen.body) if seen else set()

    customers = shown(is_staff=False)
    cost = {"usage"} & set(kind.__struct_fields__) if customers else set()
    assert "usage" not in customers
    assert shown(is_staff=True) == customers | cost | more.get(kind.__name__, set())


def test_only_the_operator_is_shown_an_agents_task():
    changed = event(filled(RemoteTaskChanged))
    assert event_for(PLAN, "", changed) == changed
    assert [event_for(PLAN, viewer, changed) for viewer in "ab"] == [None, None]
    assert for_person(changed, ["a"], is_staff=True) is None


def test_only_staff_are_shown_a_hit_and_never_its_raw_text():
    said = Message(speaker="a", text="Hi", raw="thoughts")
    hit = MessageHit(conversation_id="c", seq=2, message=said, score=1, time=NOW)
    page = Page([hit], "more", total_size=7)
    assert for_person(page, ["a"]) == []
    shown = for_person(page, ["a"], is_staff=True)
    assert (shown, shown.total_size) == ([replace(hit, message=replace(said, raw=""))], 7)


def test_what_a_private_speaker_does_is_heard_by_its_audience_alone():
    speakers_events = [
        it for it in VIEWERS_KINDS if "speaker" in it.__struct_fields__ and it is not Message
    ]
    events = [event(filled(kind, speaker="quiet")) for kind in speakers_events]
    assert all(event_for(PLAN, viewer, it) for it in events for viewer in ("b", "quiet"))
    heard = {it.kind for it in events if event_for(PLAN, "a", it)}
    assert heard == {
        "started",
        "graph_changed",
        "passed",
        "handoff",
        "selection_failed",
        "waiting",
        "approval_decided",
        "members_asked",
        "member_failed",
        "joined",
    }


def test_an_event_with_no_row_is_hidden_from_all_but_the_operator(rows):
    del rows[Paused]
    paused = event(Paused(reason="requested"))
    assert (event_for(PLAN, "a", paused), for_person(paused)) == (None, None)
    assert event_for(PLAN, "", paused) == paused


def test_a_field_that_its_row_does_not_name_is_hidden_wherever_the_value_is(rows):
    rows[Waiting] = Row(ROWS[Waiting].heard_by, person="speaker reason")
    bare = Waiting(speaker="a", reason="post")
    waiting = replace(bare, child_id="new and secret")
    assert event_for(PLAN, "a", event(waiting)) == for_person(event(waiting)) == event(bare)
    times = {"create_time": NOW, "update_time": NOW}
    view = Conversation(id="c", graph="g", graph_version="v", status="waiting", **times)
    assert for_person(replace(view, waiting=waiting)) == replace(view, waiting=bare)


def test_a_result_that_nobody_has_decided_on_is_hidden_from_a_person():
    info = GraphInfo(name="g", version="v", start="a")
    assert [for_person(it) for it in (info, "text", {"key": "value"}, b"bytes")] == [None] * 4
    page = for_person(Page([info, Message(speaker="a", raw="thoughts")], "more"))
    assert (page, page.next_page_token) == ([Message(speaker="a")], "more")
    window = Window(messages=(Message(speaker="a", raw="thoughts"),))
    assert for_person(window) == Window(messages=(Message(speaker="a"),))
