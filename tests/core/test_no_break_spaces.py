"""No-break spaces are mended in a file's layout, and never in its text."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from nextspeaker import Graph
from nextspeaker.api.hosting.graphs import plan_of


def speaker_in(text):
    return plan_of(Graph.parse("name: g\n" + text.replace("_", "\xa0"))).speakers["a"]


@pytest.mark.parametrize(
    "value",
    ['"Note :_bref"', "'Note :_bref'", "Note:_bref", "|\n      Note :_bref\n      _- oui_!"],
)
def test_valid_yaml_is_never_repaired(value):
    text = f"speakers:\n  a:\n    instructions: {value}\n"
    written = yaml.safe_load(text.replace("_", "\xa0"))["speakers"]["a"]["instructions"]
    assert speaker_in(text).instructions == written


@given(
    st.lists(st.text(" \xa0:-aé\n", min_size=1).filter(str.strip), min_size=1, max_size=3),
    st.sampled_from([None, "'", '"', "|"]),
)
def test_whatever_a_yaml_library_writes_is_read_back(replies, style):
    keys = {"speakers": {"a": {"kind": "script", "replies": replies}}}
    text = yaml.safe_dump(keys, allow_unicode=True, default_style=style, width=20)
    assert list(speaker_in(text).replies) == replies


@pytest.mark.parametrize(
    "text",
    [
        'speakers:\n__a:\n____kind:_script\n____replies:\n______-_"Note :_bref"\n',
        'speakers:\n  a: {kind:_script, replies:_["Note :_bref"]}\n',
        'speakers:\n  a:\n    kind: script\n    replies:\n      -_"Note :_bref"\n',
        "speakers:\n__a:\n____kind: script\n____replies: |-\n______Note :_bref\n",
    ],
)
def test_a_layout_that_was_pasted_from_a_web_page_is_mended_but_not_its_text(text):
    assert speaker_in(text).replies == ("Note :\xa0bref",)
