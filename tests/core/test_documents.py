"""Reading documents into passages."""

import random
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextspeaker.errors import InvalidInputError
from nextspeaker.knowledge.formats import Contents, Piece, known_media_type, media_type_of, read
from support.files import PNG, pdf

MARKDOWN, PLAIN, HTML, PDF = "text/markdown", "text/plain", "text/html", "application/pdf"
LARGEST = 10 * 2**20

HELP = """\
# Café help

Ask us anything.

Refunds
-------

### *Timing* of [cards](https://example.com/cards) {#timing}

```sh
# not a heading
```

| Card | Days |
| ---- | ---- |
| Visa | 5    |

### Coming soon

## Shipping

> We ship daily.
---
"""
HELP_CONTENTS = Contents(
    "Café help",
    [
        Piece("line 3", (), "Ask us anything."),
        Piece(
            "Refunds > Timing of cards",
            ("Refunds", "Timing of cards"),
            "```sh\n# not a heading\n```\n\n| Card | Days |\n| ---- | ---- |\n| Visa | 5    |",
        ),
        Piece("Refunds > Coming soon", ("Refunds", "Coming soon"), "Coming soon"),
        Piece("Shipping", ("Shipping",), "> We ship daily.\n---"),
    ],
    "",
)


def texts(data, media_type):
    return [piece.text for piece in read(data, media_type).pieces]


def cause_of_refusal(data, media_type):
    with pytest.raises(InvalidInputError) as refusal:
        read(data, media_type)
    assert refusal.value.reason == "UNREADABLE_DOCUMENT"
    return str(refusal.value)


def test_a_file_s_ending_gives_its_media_type():
    names = ["a.MD", "b/c.Txt", "d.htm", "e.v2.PDF", "f.docx", "md", "g.md.bak"]
    assert list(map(media_type_of, names)) == [MARKDOWN, PLAIN, HTML, PDF, "", "", ""]


def test_a_given_media_type_is_normalised_or_refused():
    assert known_media_type(" Text/HTML; charset=utf-8") == HTML
    assert known_media_type("text/x-markdown") == MARKDOWN
    with pytest.raises(InvalidInputError, match=f"{MARKDOWN}, {PLAIN}, {HTML}, {PDF}") as refusal:
        known_media_type("image/png")
    assert refusal.value.reason == "BAD_MEDIA_TYPE"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_markdown_is_split_by_its_headings_however_it_was_saved(encoding, newline):
    assert read(HELP.replace("\n", newline).encode(encoding), MARKDOWN) == HELP_CONTENTS


def test_a_guessed_encoding_is_warned_of():
    warning = "this is not UTF-8, so it is read as Windows-1252 (line 1); save it as UTF-8"
    assert read(HELP.encode("cp1252"), MARKDOWN) == HELP_CONTENTS._replace(warning=warning)


def test_front_matter_gives_the_title_and_moves_no_line():
    text = "---\ntitle: 2026\nlayout: page\n---\n\nFirst.\n# Prices\nLow."
    pieces = [Piece("line 6", (), "First."), Piece("Prices", ("Prices",), "Low.")]
    assert read(text, MARKDOWN) == Contents("2026", pieces, "")


@pytest.mark.parametrize(
    ("text", "title", "passage"),
    [
        ("# Only this", "Only this", "Only this"),
        ("---\ntitle: Only this\n---", "Only this", "Only this"),
        ("---\ndescription: In short.\n---", "", "In short."),
        ("---\ntitle: not: YAML\n---\nText.", "", "title: not: YAML\n\nText."),
        ("#\xa0Log\n\x1b[32mPassed\x1b[0m", "Log", "Passed"),
        ("# List<String>\nText.", "List<String>", "Text."),
        ("![a](data:image/png;base64," + "A" * 9000 + ")", "", "![a](data:image/png;base64,)"),
    ],
    ids=lambda it: it[:24],
)
def test_unusual_markdown_keeps_its_words(text, title, passage):
    contents = read(text, MARKDOWN)
    assert (contents.title, [it.text for it in contents.pieces]) == (title, [passage])


def test_long_names_are_cut_and_their_words_kept_as_text():
    heading = "word " * 60 + "last"
    contents = read(f"# {heading}\n## {heading}\n### {heading}\nText.", MARKDOWN)
    names = [contents.title, contents.pieces[-1].location, *contents.pieces[-1].headings]
    assert [len(it) for it in names] == [200] * 4
    assert contents.pieces[-1].text == f"### {heading}\nText."


def test_plain_text_is_cut_between_paragraphs_and_located_by_line():
    paragraphs = [f"# {number} " + "word " * 140 + "end." for number in range(20)]
    pieces = [Piece(f"line {2 * n + 1}", (), it) for n, it in enumerate(paragraphs)]
    assert read("\n\n".join(paragraphs), PLAIN) == Contents("", pieces, "")


def test_passages_are_measured_in_bytes_and_end_with_a_sentence():
    sentence = "退款需要五个工作日。"
    assert texts(sentence * 33 * 20, PLAIN) == [sentence * 33] * 20


@given(st.integers(), st.sampled_from([MARKDOWN, PLAIN]))
def test_no_word_is_lost_and_no_passage_is_too_long(seed, media_type):
    choices = random.Random(seed)
    breaks = [
        "\n",
        "\n\n",
        "\n# ",
        "\n### ",
        "\n===\n",
        "\n```\n",
        "\n- ",
        "\n> ",
        ". ",
        " " * 5000,
    ]
    weights = [choices.random() ** 4 for _ in breaks]
    words = [f"{choices.choice('wéж')}{number}x" for number in range(choices.randint(1, 1500))]
    between = choices.choices([" ", *breaks], [choices.choice([1, 500]), *weights], k=len(words))
    title, pieces, _ = read("".join(map(str.__add__, words, between)), media_type)
    kept = " ".join([title, *(part for it in pieces for part in (*it.headings, it.text))])
    assert set(re.findall(r"\w+x", kept)) >= set(words)
    assert max(len(it.text.encode()) for it in pieces) <= 1000


@pytest.mark.parametrize(
    ("text", "media_type"),
    [
        ('---\ntitle: "a\\0b \\ud800"\n---\n# c\0 &#0; &#xd800; \udc00\nd\0 \ud800', MARKDOWN),
        ("a\0b \ud800", PLAIN),
        ("<title>a\0&#0;&#xd800;</title><h1>b\ud800</h1>c\0 &#0; &#xdc00;", HTML),
        (pdf("a\\000b", title="c\0d"), PDF),
    ],
    ids=["markdown", "plain", "html", "pdf"],
)
def test_nothing_that_postgresql_refuses_comes_out(text, media_type):
    title, pieces, _ = read(text, media_type)
    everything = title + "".join(it.location + "".join(it.headings) + it.text for it in pieces)
    assert "b" in everything
    assert not re.search("[\0\ud800-\udfff]", everything)


def test_a_web_page_gives_its_text_and_nothing_around_it():
    page = """<!doctype html><meta charset="utf-8"><title>Café
        help</title><style>p {}</style><script>track()</script>
        <nav><a href="/">Home</a></nav><div role="navigation">Menu</div><!-- draft -->
        <h1>Café help</h1><p>Ask&nbsp;<b>us</b> &amp;
        <a href="/wait">wait</a>.
        <h2>Refunds<a href="#refunds">¶</a></h2>
        <ol start=3><li>Write<li><img src="pay.png" alt="Pay">back</ol>
        <details><summary>When?</summary>Soon.</details>
        <table><tr><th>Card<th>Days<tr><td>Visa<td>5</table>
        <ul><li><h3>By_post</h3><pre># not a heading</pre></ul></html>Goodbye."""
    refunds = "3. Write\n4. Pay back\n\nWhen?\n\nSoon.\n\n| Card | Days |\n| Visa | 5 |"
    pieces = [
        Piece("part 1", (), "Ask us & wait."),
        Piece("Refunds", ("Refunds",), refunds),
        Piece("Refunds > By_post", ("Refunds", "By_post"), "```\n# not a heading\n```\n\nGoodbye."),
    ]
    assert read(page.encode(), HTML) == Contents("Café help", pieces, "")


def test_elements_that_html_closes_by_itself_do_not_nest():
    assert " ".join(texts("<p>a" * 999 + "<ul>" + "<li>a" * 999, HTML)).count("a") == 1998


def test_an_address_is_only_text(recwarn):
    assert texts("http://127.0.0.1:1/page.html", HTML) == ["http://127.0.0.1:1/page.html"]
    assert not recwarn.list


def test_a_pdf_is_located_by_page_and_pages_without_text_are_warned_of():
    pieces = [Piece("page 1", (), "Refunds"), Piece("page 3", (), "Shipping")]
    warning = "1 page without text, such as page 2; a scanned page needs OCR"
    assert read(pdf("Refunds", "", "Shipping", title="Help"), PDF) == ("Help", pieces, warning)


def test_a_pdf_that_opens_without_a_password_is_read():
    assert texts(pdf("Refunds", password=""), PDF) == ["Refunds"]


def test_a_pdf_that_takes_too_long_is_refused(monkeypatch):
    monkeypatch.setattr("nextspeaker.knowledge.pdf._MOST_CPU_SECONDS", -1)
    assert "seconds to read" in cause_of_refusal(pdf("Refunds"), PDF)


UNREADABLE = {
    "empty": (b"", MARKDOWN, "no text"),
    "blank": (b"\xef\xbb\xbf \r\n", PLAIN, "no text"),
    "only script": ("<title>App</title><script>draw()</script>", HTML, "no text outside"),
    "image": (PNG, PLAIN, "binary"),
    "noise": (random.Random(1).randbytes(5000), MARKDOWN, "binary"),
    "PDF as text": (pdf("Refunds"), PLAIN, "binary"),
    "other encoding": ("返金は、五日です。\n".encode("shift_jis"), PLAIN, "save it as UTF-8"),
    "scan": (pdf("", ""), PDF, "OCR"),
    "encrypted": (pdf("Refunds", password="secret"), PDF, "encrypted"),
    "cut short": (pdf("Refunds")[:200], PDF, "broken"),
    "text as PDF": (b"Refunds", PDF, "not a PDF"),
    "PDF in a string": ("%PDF-1.3", PDF, "as bytes"),
    "huge page": (pdf("a" * 9 * 2**20), PDF, "page 1 of this PDF is too complex"),
    "deep": ("<div>" * 100_000, HTML, "nested more than 200 deep"),
    "many nodes": ("a<!---->" * 200_000, HTML, "more than 300,000"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_read_is_refused_with_the_cause(name):
    data, media_type, cause = UNREADABLE[name]
    assert cause in cause_of_refusal(data, media_type)


def test_the_deepest_page_that_is_allowed_fits_the_stack():
    assert texts("<div>" * 197 + "deep", HTML) == ["deep"]


# In quadratic time, each of these would outlast the test's timeout.
@pytest.mark.parametrize(
    ("unit", "count", "media_type"),
    [
        ("x", LARGEST, PLAIN),
        ("> ```\nx\n", 30_000, MARKDOWN),
        ("## x" + "[" * 900 + "\n", 5000, MARKDOWN),
        ("<li>x", 30_000, HTML),
    ],
    ids=["one word", "quotations", "brackets", "items"],
)
def test_awkward_documents_are_read_whole(unit, count, media_type):
    start = "<ol>" if media_type == HTML else ""
    assert "".join(texts(start + unit * count, media_type)).count("x") == count


def test_a_million_headings_are_read_as_plain_text():
    contents = read("# x\n" * 10**6, MARKDOWN)
    assert "too many lines" in contents.warning
    assert sum(it.text.count("x") for it in contents.pieces) == 10**6


def test_markdown_needs_no_extra_and_other_formats_name_theirs():
    script = """
import sys
sys.modules.update(dict.fromkeys(["bs4", "lxml", "markdownify", "pypdf"]))
from nextspeaker.knowledge.formats import read
print("semantic_text_splitter" in sys.modules, read("# A", "text/markdown").title)
for media_type in "text/html", "application/pdf":
    try:
        read(b"a b", media_type)
    except Exception as error:
        print(error)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).splitlines() == [
        "False A",
        "reading HTML needs the `knowledge` extra of nextspeaker",
        "reading a PDF needs the `knowledge` extra of nextspeaker",
    ]


def test_a_stray_nul_does_not_make_utf_8_look_like_utf_16():
    [piece] = read(b"We open at nine.\0\nCome by.", PLAIN).pieces
    assert piece.text.startswith("We open at nine.")
