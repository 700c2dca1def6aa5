"""A batch's input, as people and spreadsheets save it."""

from pathlib import Path

import pytest

from nextspeaker import InvalidInputError
from nextspeaker_service.cli.batch.input_file import rows_in
from nextspeaker_service.cli.batch.rows import BadRow, Row

VARIABLES = {"amount": 0.0, "is_vip": False, "zip": "", "tags": []}
CLEAN = (
    'task,amount,is_vip,zip,labels.team\n"Café, €5\nplease",1234.5,true,007,a\nZoë,-2,false,,b\n'
)
ROWS = [
    Row(
        task="Café, €5\nplease",
        variables={"amount": 1234.5, "is_vip": True, "zip": "007"},
        labels={"team": "a"},
    ),
    Row(task="Zoë", variables={"amount": -2, "is_vip": False}, labels={"team": "b"}),
]
GERMAN = (
    "task;amount;is_vip;zip;labels.team\n"
    '"Café, €5\nplease";1.234,50;WAHR;007;a\nZoë;-2,00;FALSCH;;b'
)
TABS = CLEAN.replace(",", "\t").replace("Café\t", "Café,")


def read(content, name="in.csv", ignored=(), decimal_mark="", encoding=""):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(rows_in(name, VARIABLES, list(ignored), decimal_mark, encoding))


SAVED = {
    "clean": CLEAN,
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": CLEAN.replace("\n", "\r"),
    "windows": CLEAN.encode("cp1252"),
    "unicode text": TABS.encode("utf-16"),
    "german": GERMAN,
    "sep": f"sep=;\n{GERMAN}",
    "title": f"Orders for May,,,,\n,,,,\n{CLEAN}",
    "empty ends": CLEAN.replace("team\n", "team,,\n").replace("a\n", "a,,\n") + ",,,,,,\n\n",
    "headings": CLEAN.replace("task,amount,is_vip", " Task , AMOUNT,Is VIP").replace(
        "labels.team", "Labels.Team"
    ),
    "formatted": CLEAN.replace("1234.5", '"1,234.50"').replace("true", "TRUE"),
    "accounting": CLEAN.replace("-2", "(2.00)"),
    "totals": f"{CLEAN}Total,1232.5,,,\n",
    "fenced": f"```csv\n{CLEAN}```\n",
    "remarks": CLEAN.replace("team\n", "team,Remarks\n").replace("a\n", "a,Urgent\n"),
    "pandas": "," + CLEAN.replace('\n"', '\n0,"').replace("Zoë", "1,Zoë"),
    "joined": CLEAN.replace("Zoë", "\ufefftask,amount,is_vip,zip,labels.team\nZoë"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_table_is_the_same_however_it_was_saved(how):
    assert [row.digest for _, row in read(SAVED[how])] == [row.digest for row in ROWS]


def test_a_digest_never_changes():
    """Or a batch would run again, after an upgrade, all that it had done."""
    assert ROWS[0].digest == "b5a4bb305652ddd415ce4512"


@pytest.mark.parametrize(
    ("cells", "mark", "amount"),
    [
        ("x,1.234", "", 1.234),
        ('x,"1,234"\nx,0.5', "", 1234),
        ('x,"1,234"\nx,"0,5"', "", 1.234),
        ('x,1.234\nx,"0,5"', "", 1234),
        ('x,"1,234"', ",", 1.234),
        ('x,"1,234"', ".", 1234),
        ("x,1\xa0234", "", 1234),
        ("x,1.5E+3", "", 1500),
    ],
)
def test_a_number_is_read_as_its_table_shows(cells, mark, amount):
    assert read(f"task,amount\n{cells}", decimal_mark=mark)[0][1].variables == {"amount": amount}


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("x;1.234", "'1.234' may be 1.234 or 1234; say which with --decimal"),
        ("x;1,234", "'1,234' may be 1.234 or 1234; say which with --decimal"),
        ("x;12%", "in column 'amount', '12%' is not a number"),
        ("x;1e999", "finite numbers"),
        ("x;1;maybe", "in column 'is_vip', 'maybe' is not true or false"),
        ("x;1;no;[1,", "in column 'tags', this is not JSON"),
        ("x;1;no;[];more", "'more' is under no heading"),
        ('"never closed;1', "a quoted cell is not closed"),
    ],
)
def test_a_bad_record_fails_alone(cells, cause):
    first, (line, bad), last = read(f'task;amount;is_vip;tags\n"a\nb"\n{cells}\n"c"\n')
    assert (first, line, last) == ((2, Row(task="a\nb")), 4, (5, Row(task="c")))
    assert cause in bad.cause


def test_what_is_skipped_is_said(capsys):
    assert read("May\ntask,amount,Remarks\nx,1,y\nTotal,1") == [
        (3, Row(task="x", variables={"amount": 1}))
    ]
    assert capsys.readouterr().err.splitlines() == [
        "in.csv:2: warning: this is the header, so the lines above it are skipped [title]",
        "in.csv:2: warning: column 'Remarks' names no variable, so it is left out [unknown_column]",
        "in.csv:4: warning: this is a row of totals, so it is skipped [totals]",
    ]


def test_a_last_row_with_words_is_no_row_of_totals():
    assert read("id,task\nTotal,Write to the oil company") == [
        (2, Row(id="Total", task="Write to the oil company"))
    ]


def test_a_single_column_keeps_its_commas():
    assert read('task\nOne, two; three\n"Four, five"') == [
        (2, Row(task="One, two; three")),
        (3, Row(task="Four, five")),
    ]


def test_a_cell_may_be_long():
    assert read("task\n" + "x" * 200_000) == [(2, Row(task="x" * 200_000))]


def test_other_columns_and_fields_can_be_ignored():
    row = Row(id="7", task="x", labels={"customerId": "c"})
    assert read("id,task,My Notes,labels.customerId\n7,x,y,c", ignored=["my notes"]) == [(2, row)]
    assert read('{"task": "x", "Notes": 1}', "in.jsonl", ["notes"]) == [(1, Row(task="x"))]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.csv", "task,amout\nx,1", "in.csv:1: unknown column 'amout' .* did you mean 'amount'"),
        ("in.csv", "task,Zip code\nx,1", "in.csv:1: unknown column 'Zip code'"),
        ("in.csv", "id,question\n1,x", "in.csv:1: unknown column 'question'"),
        ("in.csv", "task,zip,ZIP\nx,1,2", "in.csv:1: two columns set 'zip'"),
        ("in.csv", "Refund me,12\n", "in.csv:1: no column is named"),
        ("in.csv", "task\n\n", "there are no rows"),
        ("in.jsonl", "", "there are no rows"),
        ("in.json", '[\n  {"task": "x"}\n]', "a JSON document, and not JSON Lines"),
        ("in.xlsx", b"PK\x03\x04\x14\0", "save it as CSV"),
    ],
)
def test_a_mistake_that_spoils_every_row_stops_the_batch(name, content, message):
    with pytest.raises(InvalidInputError, match=message):
        read(content, name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_lines(encoding):
    text = '{"task": "é\u2028é", "labels": null}\r\n\r\n{"variables": {"zip": null, "amount": 1}}'
    assert read(text.encode(encoding), "rows") == [
        (1, Row(task="é\u2028é")),
        (3, Row(variables={"amount": 1})),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"task": "x', "this is not JSON: unterminated string starting at column 10"),
        ('["x"]', 'a row is a JSON object, such as {"task": "..."}'),
        ('{"task": "x", "task": "y"}', "'task' is given twice"),
        ('{"task": 3}', "expected `str`, got `int` - at `task`"),
        ('{"labels": {"shop": 3}}', "the label 'shop' must be text; put quotes round it"),
        ("[" * 100_000, "this JSON is nested too deeply"),
    ],
    ids=range(6),
)
def test_a_bad_line_fails_alone(line, cause):
    assert read(f"{line}\n{{}}", "in.jsonl") == [(1, BadRow(cause)), (2, Row())]


@pytest.mark.parametrize(
    ("name", "head", "form"),
    [("in.csv", b'\xef\xbb\xbf"task"', b"%b"), ("in.jsonl", b"", b'{"task": "%b"}')],
)
@pytest.mark.parametrize("byte", [b"\xe9", b"\x81"])  # Windows-1252 has only the first
def test_a_stray_byte_garbles_no_other_row(name, head, form, byte):
    content = b"\n".join([head, form % "Zoë".encode(), form % byte, form % b"x"])
    with pytest.raises(InvalidInputError, match=f"{name}:3: this line is not UTF-8, but line"):
        read(content, name)
    first, (line, bad), last = read(content, name, encoding="utf-8")
    assert (first, line, last) == ((2, Row(task="Zoë")), 3, (4, Row(task="x")))
    assert f"the byte 0x{byte.hex().upper()} is not text" in bad.cause


def test_windows_text_may_hold_bytes_that_are_also_utf_8():
    assert read("task\n„Gruß“".encode("cp1252")) == [(2, Row(task="„Gruß“"))]


def test_an_encoding_can_be_named():
    assert read(b"task\n" + "Привет".encode("cp1251"), encoding="cp1251") == [
        (2, Row(task="Привет"))
    ]
    for encoding, message in {"klingon": "unknown encoding", "utf-16": "is not utf-16"}.items():
        with pytest.raises(InvalidInputError, match=message):
            read("task\nxy", encoding=encoding)
