import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextspeaker.replies.hints import Hint
from nextspeaker.replies.reader import ReplyReader
from support.replies import ROSTER, cuts_of, read


@pytest.mark.parametrize(
    "reply",
    [
        "NEXT: editor",
        "NEXT:editor",
        "NEXT:    editor  ",
        "NEXT: EDITOR.",
        "NEXT SPEAKER: editor",
        "ＮＥＸＴ：ｅｄｉｔｏｒ",
        "**NEXT: editor**",
        "**NEXT:** `editor`",
        "**NEXT**: *editor*",
        "<b>NEXT:</b> editor",
        "[NEXT: editor]",
        "NEXT: @editor",
        "NEXT: ['editor']",
        'NEXT: ["editor"]',
        'NEXT: "editor',
        "NEXT: editor, writer",
        "NEXT: editor or writer",
        "NEXT:\neditor",
        "Next: editor",
        "next: @editor",
        "**Next speaker:** editor",
        "- NEXT: editor",
        "```\nNEXT: editor\n```",
        "NEXT: writer\nNEXT: editor",
        "TERMINATE\nNEXT: editor",
    ],
)
@pytest.mark.parametrize("before", ["", "It is ready.\n", "It is ready.\r\n\r\n"])
def test_a_hint_is_read_and_hidden_however_it_is_dressed(before, reply):
    assert read(before + reply) == (before.strip(), Hint("editor"))


@pytest.mark.parametrize(
    ("reply", "text", "name"),
    [
        ("I hold 3. NEXT: editor", "I hold 3.", "editor"),
        ("NEXT: editor\nThe draft follows.", "The draft follows.", "editor"),
        ("NEXT: editor - mind the sums", "mind the sums", "editor"),
        ("- Next: **editor** should look", "should look", "editor"),
        ("NEXT: writer\nNo, wait.\nNEXT: editor\r\n", "No, wait.", "editor"),
        ("NEXT: data\\_analyst", "", "data_analyst"),
        ("NEXT: Data Analyst", "", "data_analyst"),
        ("NEXT: night_nurse", "", "Night Nurse"),
        ("NEXT: night-nurse", "", "Night Nurse"),
        ("NEXT: Agent1", "", "Agent1"),
        ("NEXT: Agent10", "", "Agent10"),
        ("NEXT: QA", "", "QA"),
        ("NEXT: QA lead", "", "QA lead"),
        ("好了。NEXT：审稿人。", "好了。", "审稿人"),
        ("NEXT：Agent1请继续", "请继续", "Agent1"),
        ("<think>NEXT: writer? TERMINATE?</think>Yes.\nNEXT: editor", "Yes.", "editor"),
        ("It is 23.\n\nTERMINATE", "It is 23.", "END"),
        ("It is 23. TERMINATE.", "It is 23.", "END"),
        ("**TERMINATE**", "", "END"),
        ("NEXT: END", "", "END"),
        ("NEXT: TERMINATE", "", "END"),
        ("poet: «A line.»\nNEXT: editor", "A line.", "editor"),
        ("poet: A line. NEXT: editor", "A line.", "editor"),
    ],
)
def test_the_rest_of_the_reply_is_kept(reply, text, name):
    assert read(reply) == (text, Hint(name))


@pytest.mark.parametrize(
    "name", ["Agent100", "Agent1_b", "editors", "editr", "<name>", "end users should try it"]
)
def test_no_name_is_guessed(name):
    assert read(f"NEXT: {name}")[1].known is False


@pytest.mark.parametrize(
    "prose",
    [
        "",
        "Here is the draft.",
        "Next, we count.",
        "Next: terminate TLS at the proxy.",
        "**Next:** editor screen for queued rows",
        "ANEXT: editor",
        "You said:\n> NEXT: writer\nI would not.",
        "```yaml\nstep: 1\nNEXT: writer\n```",
        "Do not TERMINATE yet.",
        "TERMINATE my contract",
        "I shall say TERMINATE when it is done.",
        "The process was TERMINATED.",
        "editor: Approved.",
    ],
)
def test_prose_is_left_alone(prose):
    assert read(prose) == (prose, None)


@pytest.mark.parametrize(
    ("reply", "text"),
    [("or NEXT: writer</think>So.", "So."), ("So.<think>or NEXT: writer", "So.")],
)
def test_half_open_reasoning_gives_no_hint(reply, text):
    assert read(reply) == (text, None)


def test_a_template_that_opens_the_reasoning_shows_none_of_it():
    reader = ReplyReader("poet", ROSTER, starts_in_reasoning=True)
    assert [reader.feed(piece) for piece in ("a secret ", "</think>", "So")] == ["", "", "So"]


FRAGMENTS = st.sampled_from(
    [
        *["NEXT", "NEXT:", "Next:", "next speaker:", "TERMINATE", "END", "：", ":", "poet: "],
        *["editor", "Agent1", "0", "QA", " lead", "审稿人", "data\\_analyst", "word", "Hi."],
        *["<think>", "</think>", "<", "«", "»", "```", "> ", "- "],
        *["<thought>", "</thought>", "[THINK]", "[/THINK]", "<reasoning>", "</reasoning>"],
        *["<|channel>thought", "<channel|>", "<|return|>", '"', "'", "{", "    ", "1. ", "~~~"],
        *[" ", "\n", "\n", "\r\n", "**", "`", "[", "]", "@", ", ", ".", "。"],
    ]
)


@given(st.lists(FRAGMENTS, max_size=14).map("".join), st.data())
def test_cutting_a_stream_anywhere_changes_neither_text_nor_hint(reply, data):
    assert read(*cuts_of(reply, data)) == read(*reply) == read(reply)
