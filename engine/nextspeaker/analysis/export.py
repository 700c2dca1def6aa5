"""A transcript as Markdown or JSON Lines."""

import json
import re
from collections.abc import Sequence
from typing import Literal

import msgspec

from nextspeaker.analysis.citations import findings_of, labels_as_text, news_of, place_of
from nextspeaker.analysis.transcript_order import TranscriptOrder
from nextspeaker.base.json_values import value_as_text
from nextspeaker.base.text import counted, printable
from nextspeaker.conversation.events import (
    ApprovalDecided,
    Ended,
    Event,
    GraphChanged,
    HandedBack,
    HandoffRejected,
    Interrupted,
    Joined,
    MemberFailed,
    MembersAsked,
    Message,
    Passed,
    ReplyRejected,
    Retrieved,
    Started,
    TakenOver,
    Waiting,
    unwrapped,
)
from nextspeaker.conversation.passages import Source
from nextspeaker.conversation.values import Approval, Attachment
from nextspeaker.plan.output import TEXT

_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~$]|^[-+=]|(?<=\d)[.)](?=\s|$)")


class Export:
    """Feed it one conversation's events, and write out what each call gives."""

    def __init__(self, notation: Literal["markdown", "jsonl"]) -> None:
        self._is_markdown = notation == "markdown"
        self._order = TranscriptOrder()

    def add(self, event: Event) -> str:
        if event.member_replied and not self._is_markdown:
            return ""  # as in ListMessages, a reply is no message until its group has joined
        return self._written(self._order.add(event))

    def finish(self) -> str:
        return self._written(self._order.release())

    def _written(self, events: list[Event]) -> str:
        return "".join(map(_as_markdown if self._is_markdown else _as_json_line, events))


def _as_markdown(event: Event) -> str:
    match body := unwrapped(event.body):
        case Started():
            task = f"\n**Task**\n\n{_quoted(body.task)}" if body.task else ""
            title = f"{_plain(body.graph)}: {_plain(event.conversation_id)}"
            labels = f"\nLabels: {_plain(labels_as_text(body.labels))}\n" if body.labels else ""
            return f"# {title}\n{labels}{task}{_files(body.attachments)}"
        case Message():
            author = f" ({_plain(body.author)})" if body.author else ""
            notes = [f"{event.time:%Y-%m-%d %H:%M:%S} UTC"]
            notes += [f"in {_plain(body.group.strip())}"] * bool(body.group)
            notes += ["interrupted" if body.interrupted else "cut off"] * body.truncated
            notes += ["still queued" if event.post_queued else "queued"] * bool(body.queued_posts)
            notes += [f"only to {_plain(', '.join(body.audience))}"] * bool(body.audience)
            notes += [_plain(body.warning)] * bool(body.warning)
            heading = f"\n### {_plain(body.speaker)}{author}\n\n*{', '.join(notes)}*"
            data = value_as_text(body.data) if body.data.keys() - {TEXT} else ""
            more = f"\nData: {_plain(data)}\n" if data and data != body.text else ""
            more += _sources(body.sources) + _files(body.attachments)
            return f"{heading}\n\n{_quoted(body.text)}{more}"
        case Retrieved():
            return f"\n*{_plain(f'{body.speaker} searched, and {findings_of(body)}')}.*\n"
        case ReplyRejected():
            return f"\n*Rejected: a reply by {_plain(body.speaker.strip())}.*\n"
        case Waiting(approval=Approval() as call):
            asked = f"{body.speaker.strip()} is asked to approve {call.tool} {call.arguments}"
            return f"\n*{_plain(asked.strip())}*\n"
        case ApprovalDecided():
            verdict = "approved" if body.approved else "timed out" if body.timed_out else "denied"
            who = body.speaker.strip() + (f" ({body.author})" if body.author else "")
            return f"\n*{_plain(who)} {verdict}.*\n" + (body.text and f"\n{_quoted(body.text)}")
        case Passed():
            how = "timed out" if body.timed_out else "passed"
            return f"\n*{_plain(body.speaker.strip())} {how}.*\n"
        case (
            MembersAsked() | MemberFailed() | Joined() | TakenOver() | HandedBack() | GraphChanged()
        ):
            return f"\n*{_plain(news_of(body).strip())}.*\n"
        case Interrupted():
            return f"\n*{_plain(body.speaker.strip())} was interrupted.*\n"
        case HandoffRejected():
            return f"\n*Refused: a handoff to {_plain(body.wanted)} ({_plain(body.reason)}).*\n"
        case Ended():
            return f"\n---\n\nEnded: {_plain(body.reason)}, after {counted(body.turns, 'turn')}.\n"
    return ""


def _as_json_line(event: Event) -> str:
    """Only messages, each with every field."""
    if not isinstance(message := unwrapped(event.body), Message):
        return ""
    fields = {"seq": event.seq, "time": event.time, **msgspec.structs.asdict(message)}
    return json.dumps(msgspec.to_builtins(fields)) + "\n"


def _sources(sources: Sequence[Source]) -> str:
    lines = (" ".join(f"[{it.number}] {place_of(it)}".split()) for it in sources)
    return "".join(f"\nSource: {_plain(line)}\n" for line in lines)


def _files(files: Sequence[Attachment]) -> str:
    return "".join(
        f"\nAttached: {_plain(f'{it.name} ({it.media_type}, {it.id})')}\n" for it in files
    )


def _plain(line: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(line))


def _quoted(text: str) -> str:
    """Leading spaces would start a code block, in which the escapes would show."""
    lines = (line.expandtabs(4) for line in printable(text).splitlines())
    shown = ("&nbsp;" * (len(it) - len(it.lstrip())) + _plain(it.strip()) for it in lines)
    return "".join(f"> {line}  \n" if line else ">\n" for line in shown)
