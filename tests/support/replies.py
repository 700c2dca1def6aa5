"""Reading replies as a watcher sees them."""

from hypothesis import strategies as st

from nextspeaker.plan.names import Roster
from nextspeaker.replies.reader import ReplyReader

ROSTER = Roster(
    [
        "writer",
        "editor",
        "data_analyst",
        "Agent1",
        "Agent10",
        "Night Nurse",
        "审稿人",
        "QA",
        "QA lead",
    ]
)


def read(*pieces, **options):
    reader = ReplyReader("poet", ROSTER, **options)
    shown = ""
    for piece in [*pieces, None]:
        restarts = reader.restarts
        text = reader.finish() if piece is None else reader.feed(piece)
        shown = (shown if restarts == reader.restarts else "") + text
    assert shown == reader.text
    return reader.text, reader.hint


def cuts_of(reply, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(reply)), max_size=6)))
    return [reply[a:b] for a, b in zip([0, *cuts], [*cuts, len(reply)], strict=True)]
