"""Whatever comes in, a reader gives a result or its own kind of error."""

import json

from hypothesis import given
from hypothesis import strategies as st

from nextspeaker import Graph, GraphError
from nextspeaker.analysis import notations
from nextspeaker.analysis.diagram import diagram_of
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker.authoring.schema import graph_schema
from nextspeaker.plan.codec import decode_plan, encode_plan
from nextspeaker.plan.names import Roster
from nextspeaker.providers.calls import ModelCallError
from nextspeaker.providers.stream import StreamReader
from nextspeaker.replies.reader import ReplyReader
from support.conversations import EXAMPLE_GRAPHS

TEXTS = [path.read_text() for path in EXAMPLE_GRAPHS]
KEYS = sorted({key for it in graph_schema()["$defs"].values() for key in it["properties"]})
WORDS = [
    "a",
    "b",
    "END",
    "*",
    "human",
    "graph",
    "script",
    "parallel",
    "1h",
    "select",
    "summary",
    "m:f",
    "turns",
]
MARKUP = [*":-[]{},&*!|>'\"#\t\n\0", "  ", "<<: ", "&x ", "*x", "{{", "---", "? "]


def values(keys, words):
    leaves = st.sampled_from([None, True, 0, -1, 2, 1e308, 2**70, "", *words]) | st.text(max_size=3)
    return st.recursive(
        leaves,
        lambda it: (
            st.lists(it, max_size=3) | st.dictionaries(st.sampled_from(keys), it, max_size=4)
        ),
    )


def load(text):
    """Most of these are refused. `test_plans` has the round trip of graphs that always load."""
    try:
        plan = plan_of(Graph.parse(text))
    except GraphError as error:
        problems = error.problems
    else:
        assert decode_plan(encode_plan(plan)).edges == plan.edges
        drawn_again = sum(len(it.members) for it in plan.speakers.values()) - len(plan.members)
        nodes = notations.mermaid(diagram_of(plan)).count(":::")
        assert nodes == len(plan.speakers) + drawn_again + 2
        return
    assert "error" in {problem.severity for problem in problems}
    assert all(problem.line and problem.code and problem.message for problem in problems)


@given(st.sampled_from(TEXTS), st.data())
def test_the_loader_takes_damaged_files(text, data):
    for _ in range(data.draw(st.integers(1, 4))):
        at, cut = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 12))
        patch = data.draw(st.sampled_from([*MARKUP, *WORDS, *KEYS]) | st.text(max_size=2))
        text = text[:at] + patch + text[at + cut :]
    load(text)


anything = values([*KEYS, *WORDS], WORDS)


@given(
    anything,
    st.dictionaries(st.sampled_from(list(graph_schema()["properties"])), anything, max_size=3),
)
def test_the_loader_takes_any_value_under_any_key(speaker, keys):
    load(json.dumps({"speakers": {"a": speaker, "b": None}, **keys}))


@given(
    st.lists(st.text() | st.sampled_from(["NEXT:", "next: ", "TERMINATE", "a", "é", "```", "\n"]))
)
def test_the_hint_reader_takes_any_text(pieces):
    def read(pieces):
        reader = ReplyReader("b", Roster(["a", "é", "**", "b"]))
        for piece in pieces:
            reader.feed(piece)
        reader.finish()
        return reader.text, reader.hint

    assert read(pieces) == read(["".join(pieces)])


PART_KEYS = ["content", "tool_calls", "function", "name", "arguments", "index", "id", "reasoning"]
deltas = values(PART_KEYS, ["{}", "\ud800"]).map(lambda it: {"choices": [{"delta": it}]})
chunks = deltas | values(["choices", "usage", "error", "prompt_tokens", "finish_reason"], ["stop"])
lines = chunks.map(lambda it: f"data: {json.dumps(it)}\n\n".encode()) | st.binary(max_size=8)


@given(st.lists(lines, max_size=5).map(b"".join), st.integers(1, 40))
def test_the_stream_reader_takes_any_bytes_however_they_are_cut(data, size):
    def read(size):
        reader = StreamReader(1000)
        try:
            for start in range(0, len(data), size):
                reader.feed(data[start : start + size])
            reader.finish()
        except ModelCallError:
            return None
        return reader.text.encode(), reader.usage, reader.tools.calls, reader.tools.extras

    assert read(size) == read(len(data) + 1)
