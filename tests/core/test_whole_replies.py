"""Reading a reply removes a hint and reasoning, and nothing else."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextspeaker.plan.names import Roster
from nextspeaker.replies.hints import Hint
from nextspeaker.replies.reader import ReplyReader
from support.replies import ROSTER, cuts_of, read


def read_any_way(reply, **options):
    whole = read(reply, **options)
    assert read(*reply, **options) == whole
    return whole


@pytest.mark.parametrize(
    "reply",
    [
        "WHAT HAPPENS NEXT: we ship it on Monday.",
        "**WHAT HAPPENS NEXT:** we ship it.",
        "## WHAT HAPPENS NEXT:\n- editor\n- printer",
        "WHAT HAPPENS NEXT: editor reviews it.",
        "Here is what comes NEXT: shipping",
        "Here is what comes next:\neditor",
        "We packed it. NEXT: we ship it on Monday.",
        "This is what we do NEXT: end.",
        "NEXT:\n1. Pack it\n2. Ship it",
        '{"step": "NEXT: deploy"}',
        '{"step": "NEXT: editor"}',
        '{"say": "Done. NEXT: editor"}',
        '["Done. TERMINATE"]',
        '[\n  "START",\n  "NEXT: editor",\n  "TERMINATE"\n]',
        "Write `NEXT: editor` to hand over.",
        "To hand over, write `NEXT: editor`.",
        "`echo NEXT: editor`",
        'She wrote "NEXT: editor" and left.',
        'It said "Stop. TERMINATE"',
        "print(f'NEXT: editor')",
        "1. ```yaml\n   step: 1\n   NEXT: editor\n   ```",
        "The tag `</think>` ends it.",
        "Put it between `<think>` and `</think>`.",
        "用`</think>`标签。",
        "So:\n```xml\n<think>a</think>\n</thought>\n```\nDone.",
        "So:\n~~~\n</think>\n~~~",
        "So:\n\n    <think>a</think>\n    b</think>\n\nDone.",
        "You wrote:\n> <think>a</think>",
        '{"reply": "<think>a</think>b"}',
        "text.split('</think>')",
        "Open it with <think> and go on.",
        "Close it with </think>.",
        "It goes in <think>...</think> tags.",
        "<doc><reasoning>It is cheap.</reasoning></doc>",
        "Never </thinking>alone.",
        "a < b, [TH] and <thin",
        "Our poster says:\n[THINK] before you print.\nThanks.",
        "<thought> is the tag that Gemma uses. So.",
        "Use **<think>** to open it, and <code></think></code> to close.",
        '{\n  "step":\n    "NEXT: editor"\n}',
        '["NEXT: deploy"]',
        "FIRST: build\nNEXT: deploy\nLAST: test",
        "WHAT'S NEXT: editor will call you.",
        "Next:\n- editor\n- printer",
        "So:\n\n    print('x') # NEXT: editor",
    ],
)
def test_what_only_looks_like_a_hint_or_reasoning_is_kept(reply):
    assert read_any_way(reply) == (reply, None)


@pytest.mark.parametrize(
    ("reply", "hint"),
    [
        ("NEXT: we ship it on Monday.", Hint("we", known=False)),
        ("NEXT: Deploy to staging", Hint("Deploy to staging", known=False)),
        ("NEXT: Monday (10am) at the office.", Hint("Monday", known=False)),
        ("NEXT: ship it.", Hint("ship it", known=False)),
        ("NEXT: first, we pack", Hint("first", known=False)),
        ("Next: editor, then the printer gets it.", Hint("editor")),
        ('{"next": "editor", "text": "Done."}', Hint("editor")),
        ('{\n  "next": "editor"\n}', Hint("editor")),
    ],
)
def test_a_hint_that_is_also_part_of_a_sentence_or_of_data_stays_in_it(reply, hint):
    assert read_any_way(reply) == (reply, hint)


@pytest.mark.parametrize(
    ("reply", "text", "hint"),
    [
        ("NEXT: editor\nNEXT: we ship it today", "NEXT: we ship it today", Hint("editor")),
        ("Done.\nNEXT: Senior Editor", "Done.", Hint("Senior Editor", known=False)),
        ("Done. NEXT: editr", "Done.", Hint("editr", known=False)),
        ("Handing off: `NEXT: editor`", "Handing off:", Hint("editor")),
        ('Best regards,\n"NEXT: editor"', "Best regards,", Hint("editor")),
        ("Done.\n\n    NEXT: editor", "Done.", Hint("editor")),
        ("Done. NEXT:", "Done.", Hint("", known=False)),
        ("Over to you NEXT: editor", "Over to you", Hint("editor")),
        ("ALL DONE NEXT: editor", "ALL DONE", Hint("editor")),
        ("It's Al's turn. NEXT: 'editor'", "It's Al's turn.", Hint("editor")),
        ('A 5" pipe. NEXT: "editor"', 'A 5" pipe.', Hint("editor")),
        ("Done. `NEXT: editor`", "Done.", Hint("editor")),
        ("`NEXT:` editor", "", Hint("editor")),
        ('{"next": "editor"}', "", Hint("editor")),
        ("- ```\n  a\n  ```\nNEXT: editor", "- ```\n  a\n  ```", Hint("editor")),
        ("poet: «Il dit «oui».» Puis «non».", "Il dit «oui». Puis «non».", None),
    ],
)
def test_a_hint_takes_only_its_own_words(reply, text, hint):
    assert read_any_way(reply) == (text, hint)


TAGS = [
    ("<think>", "</think>"),
    ("<thought>", "</thought>"),
    ("<thinking>", "</thinking>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
]


@pytest.mark.parametrize(("opening", "closing"), TAGS)
@pytest.mark.parametrize(
    "thought",
    [
        "They look rich.",
        "\nThey look rich. NEXT: writer\n",
        "they're rich, it`s clear ",
        'They said "rich',
        "A draft:\n```python\nrich = True\n",
        "I must not write `{}` as they look rich.",
    ],
)
def test_no_piece_of_a_stream_shows_reasoning(opening, closing, thought):
    thought = thought.format(closing)
    reader = ReplyReader("poet", ROSTER)
    shown = [*map(reader.feed, f"{opening}{thought}{closing}It costs 40."), reader.finish()]
    assert ("".join(shown), reader.hint, reader.restarts) == ("It costs 40.", None, 0)


@pytest.mark.parametrize(
    "reply",
    [
        "They look rich.\n</thought>\nIt costs 40.",
        "they look rich </think> It costs 40.",
        "It costs <think>they look rich</think>40.",
        "<think>a</think>It costs<thought>b</thought> 40.",
        "It costs 40.\n<thought>They look",
        "No, wait </think> It costs <think> they look rich </think>40.",
    ],
)
def test_reasoning_is_dropped_wherever_it_stands(reply):
    assert read_any_way(reply) == ("It costs 40.", None)


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("Call my PHONE", "Call my PHONE"),
        ("It is in Omaha, NE", "It is in Omaha, NE"),
        ("Done. NEX", "Done."),
        ("Done.\n**TERMIN", "Done."),
        ("<think>Not `</think>` yet, they look rich", ""),
    ],
)
def test_a_reply_that_was_cut_off_loses_only_half_a_marker_or_half_a_thought(reply, text):
    reader = ReplyReader("poet", Roster(["editor"]))
    reader.feed(reply)
    reader.cut_short()
    reader.finish()
    assert reader.text == text


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("NEXT: editor\nNo, wait </think> we need a receipt.", "we need a receipt."),
        ("Quote high </think> **40** euros.", "**40** euros."),
        ('They said "cheap</think>The "Pro" plan.', 'The "Pro" plan.'),
        ("So <think> they look rich </think> It is 40.", "So  It is 40."),
        ("<think>plan </think> 1. One.\n<think>more</think>2. Two.", "1. One.\n2. Two."),
    ],
)
def test_a_closing_tag_in_mid_sentence_still_ends_a_thought(reply, text):
    assert read_any_way(reply) == (text, None)


def joined(parts, between, most=4):
    return st.lists(parts, min_size=1, max_size=most).map(between.join)


WORDS = joined(st.sampled_from(["we", "ship", "it's", "5", "é", "a<b", "[x]", "next", "NE"]), " ")
TAG = st.sampled_from([tag for pair in TAGS[:10] for tag in pair if tag.count("<|") < 2])
BAIT = TAG | st.sampled_from(["NEXT: editor", "Done. NEXT: QA", "Next: writer", "TERMINATE"])
CODE = joined(BAIT | WORDS, " ")
SENTENCE = st.one_of(
    st.builds("So {}.".format, WORDS),
    st.builds("WHAT HAPPENS NEXT: {}.".format, WORDS),
    st.builds("Do not TERMINATE {}.".format, WORDS),
    st.builds(
        "Write {} and {}.".format, st.sampled_from(TAGS).map(lambda it: it[0].strip()), WORDS
    ),
    st.builds("Write {}, {}.".format, TAG, WORDS),
    st.builds("Write `{}` there.".format, CODE),
    st.builds("She said “{}” twice.".format, CODE),
)
PROSE = joined(SENTENCE, " ")
DATA = st.recursive(
    CODE | st.integers() | st.none(),
    lambda it: st.lists(it, max_size=3) | st.dictionaries(CODE, it, max_size=3),
    max_leaves=5,
)
BLOCK = st.one_of(
    PROSE,
    joined(st.builds("{}{}".format, st.sampled_from(["- ", "1. ", "## ", "| "]), PROSE), "\n"),
    st.builds("> {}".format, CODE),
    st.builds(
        "{0}text\nx = 1\n{1}\n{0}".format, st.sampled_from(["```", "~~~"]), joined(CODE, "\n")
    ),
    st.builds("log({!r})".format, CODE.map("x {}".format)),
    st.builds(json.dumps, st.fixed_dictionaries({"a": DATA}), indent=st.sampled_from([None, 2])),
)
DOCUMENT = joined(BLOCK, "\n\n")


@given(DOCUMENT, st.data())
def test_prose_markdown_code_and_json_come_back_whole_however_they_are_cut(text, data):
    assert read(*cuts_of(text, data)) == (text, None)


@given(DOCUMENT, DOCUMENT, st.sampled_from(TAGS), st.data())
def test_and_so_they_do_between_reasoning_and_a_hint(thought, text, tags, data):
    reply = f"{tags[0]}{thought}\n{tags[1]}{text}\nNEXT: editor"
    assert read(*cuts_of(reply, data)) == (text, Hint("editor"))
