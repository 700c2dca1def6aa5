"""What an A2A agent is sent. It has its own memory, so it is told only what is new to it."""

from typing import NamedTuple

from nextspeaker.conversation.events import RemoteTaskChanged
from nextspeaker.conversation.turn import Turn
from nextspeaker.conversation.values import Attachment
from nextspeaker.memory.files import with_files
from nextspeaker.memory.findings import Findings
from nextspeaker.memory.parts import paragraphs
from nextspeaker.memory.window import Entry, MemoryWindow


class Briefing(NamedTuple):
    text: str  # which names each of the files; empty if there is nothing to tell
    files: tuple[Attachment, ...]


def briefing_for(
    task: RemoteTaskChanged, turn: Turn, window: MemoryWindow, findings: Findings, format: str
) -> Briefing:
    news = [entry for entry in window.entries if _is_news(entry, task)]
    voices = {(it.message.speaker, it.message.author) for it in news}
    is_one_other = len(voices) == 1 and news[0].message.speaker != task.speaker
    texts = [it.message.text if is_one_other else it.rendered(format) for it in news]
    files = [file for entry in news for file in entry.stored.attachments]
    if not task.sent_after:
        texts.insert(0, with_files(turn.task, turn.attachments))
        files[:0] = turn.attachments
    if any(texts):
        texts.insert(0, findings.text(turn.conversation_id, window))
    return Briefing(paragraphs(texts), tuple(dict.fromkeys(files)))


def _is_news(entry: Entry, task: RemoteTaskChanged) -> bool:
    """An agent's own words are news only to a task that replaces the one which said them."""
    if entry.message.speaker == task.speaker:
        return not task.task_id and entry.message.turn >= task.began_in_turn
    return entry.seq > task.sent_after
