import pytest

from nextspeaker import Passage
from nextspeaker.conversation.citations import cited

PASSAGES = [Passage(document_id=name) for name in "abcd"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Five days [2].", "b"),
        ("Days[3][1], and again [1].", "ac"),
        ("[1, 3] and [4;2]", "abcd"),
        ("[2-4]", "bcd"),
        ("五天【2】，［３］", "bc"),
        (r"\[1\] and [^2]", "ab"),
        ("[0], [5], [2024], [1-999], [1.5] and [a]", ""),
        ("`items[1]` and\n```\nitems[2]\n```\nbut [3]", "c"),
    ],
)
def test_a_citation_is_read_as_models_write_it(text, expected):
    assert "".join(it.document_id for it in cited(text, PASSAGES)) == expected
