"""`nextspeaker test`, as its users run it."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer import BadParameter

from nextspeaker.testing.results import wilson_interval
from nextspeaker_service.cli.testing.thresholds import percent
from support.cases import write
from support.processes import nextspeaker
from support.remotes import HttpService

DESK = """variables: {amount: 0}
speakers:
  customer: {kind: human}
  billing: {tools: [find_order]}
  approver: {kind: human}
  refund: {kind: script, replies: [Paid]}
transitions:
  customer: [billing]
  billing:
    - customer
    - approver
  approver: [refund]
tools: {find_order: {call: "till:find_order"}}
"""
CASES = """graph: desk.yaml
cases:
  - name: billing cannot skip the approver
    variables: {amount: 20}
    says:
      customer: [{text: I want a refund, next: billing}]
      billing: [{tool: find_order, arguments: {number: "77"}}, "NEXT: refund"]
    results: {find_order: [Order 77 costs 129]}
    expect: {path: [customer, billing], waiting: approver, refused: 1}
"""
UNCOVERED = """desk.yaml: 2 of 4 edges taken (50%)
desk.yaml:10: no case takes billing -> customer
desk.yaml:12: no case takes approver -> refund
"""


@pytest.fixture(autouse=True)
def desk(monkeypatch):
    monkeypatch.delenv("NEXTSPEAKER_MODEL", raising=False)
    write("desk.yaml", DESK)
    write("desk.test.yaml", CASES)
    write("till.py", "print('imported')\ndef find_order(number: str): ...")


def objects(out):
    return [json.loads(line) for line in out.splitlines()]


@pytest.mark.parametrize("paths", [[], ["desk.test.yaml"], ["desk.test.yaml", "desk.yaml"]])
async def test_it_lists_the_edges_that_no_case_took(paths):
    code, out, _ = await nextspeaker("test", *paths)
    head = "desk.test.yaml\n  ok    billing cannot skip the approver\n"
    assert (code, out) == (0, f"{head}\n{UNCOVERED}1 passed, 0 failed\n")


async def test_a_failure_shows_expected_beside_got():
    write("desk.test.yaml", CASES.replace("waiting: approver", "waiting: customer"))
    code, out, _ = await nextspeaker("test")
    assert code == 1
    assert [line.strip() for line in out.splitlines()[1:10]] == [
        "FAIL  billing cannot skip the approver",
        "desk.test.yaml:9: waiting",
        "expected: customer",
        "got:      approver",
        "What happened:",
        "1 customer: I want a refund  -> billing (client)",
        '2 billing calls find_order {number: "77"}: Order 77 costs 129',
        "2 billing  -> approver (refund is refused; toward)",
        "waiting for approver",
    ]


async def test_coverage_adds_up_over_files_and_can_fail_the_run():
    assert (await nextspeaker("test", "--min-coverage", "50")).code == 0
    assert (await nextspeaker("test", "--min-coverage", "51")).code == 1
    Path("more").mkdir()
    case = {"says": {"customer": "Hi", "billing": "NEXT: customer"}, "expect": {"refused": 0}}
    write("more/a.test.yml", {"graph": "../desk.yaml", "cases": [case]})
    code, out, _ = await nextspeaker("test", "--min-coverage", "75", "--json")
    *cases, coverage, summary = objects(out)
    assert (code, [it["passed"] for it in cases], summary["ok"]) == (0, [True, True], True)
    assert coverage["uncovered"] == [{"source": "approver", "target": "refund", "line": 12}]


async def test_a_threshold_may_be_a_fraction():
    code, out, _ = await nextspeaker("test", "--min-coverage", "0.9")
    assert (code, "coverage is below --min-coverage 90%" in out) == (1, True)
    code, _, err = await nextspeaker("test", "--min-pass-rate", "most")
    assert (code, "such as 90" in err) == (2, True)


def test_how_a_threshold_is_read():
    read = {"90": 90, "90%": 90, "0.07": 7, "1.0": 100, "1%": 1, "0": 0}
    assert {it: percent(it) for it in read} == read
    for wrong in ("101", "-1", "nan", ""):
        with pytest.raises(BadParameter):
            percent(wrong)


async def test_what_runs_nothing_does_not_pass():
    Path("empty").mkdir()
    for arguments in (["empty"], ["-k", "no such name"], ["absent.test.yaml"]):
        assert (await nextspeaker("test", *arguments)).code == 2
    write("graph.test.yaml", DESK)
    write("misspelt.test.yaml", CASES.replace("cases", "case"))
    code, out, err = await nextspeaker("test")
    assert (code, out.splitlines()[-1]) == (
        2,
        "1 passed, 0 failed, 1 mistake in files that were not run",
    )
    assert "misspelt.test.yaml:2: unknown key 'case'" in err


async def test_junit_has_every_reason_to_fail_and_text_stays_text():
    hostile = "\x1b[2J]]></failure>&[bold]\0\uffff\u202e"
    case = {"name": hostile, "says": {"customer": hostile, "billing": "NEXT: customer"}}
    write("evil.test.yaml", {"graph": "desk.yaml", "cases": [case | {"expect": {"said": "x\x07"}}]})
    write("bad.test.yaml", "cases: []")
    code, out, _ = await nextspeaker("test", "--junit", "out/junit.xml", "--min-coverage", "100")
    assert (code, {*"\x1b\0\x07\u202e"} & {*out}, "[bold]" in out) == (2, set(), True)
    root = ElementTree.parse("out/junit.xml").getroot()
    assert [root.get(it) for it in ("tests", "failures", "errors")] == ["4", "2", "1"]
    assert [(it.get("name"), [fault.tag for fault in it]) for it in root.iter("testcase")] == [
        ("billing cannot skip the approver", []),
        (r"\x1b[2J]]></failure>&[bold]\x00\uffff\u202e", ["failure"]),
        ("the file loads", ["error"]),
        ("coverage is at least 100%", ["failure"]),
    ]


async def test_live_runs_are_counted_on_both_graphs(model):
    write("desk.yaml", priced := DESK + "model: {prices: {input: 1000, output: 2000}}")
    write("other.yaml", priced)
    case = {
        "name": "on",
        "says": {"customer": "Hi"},
        "stop_after": 2,
        "expect": {"next": "approver"},
    }
    write("desk.test.yaml", {"cases": [case]})
    replies = ["Hm.", '{"next": "approver"}', "NEXT: customer", "NEXT: approver", "NEXT: refund"]
    flags = ["--live", "--repeat", "2", "--against", "other.yaml"]
    model.will(*replies * 2)
    code, out, _ = await nextspeaker("test", *flags, "--json")
    own, other, *_ = objects(out)
    assert (code, own["passes"], other["passes"], other["graph"]) == (1, 1, 2, "other.yaml")
    selected, refused = own["runs"][0]["turns"][1], other["runs"][1]["turns"][1]
    assert (selected["raw"], selected["decided_by"], refused["refused"]) == (
        "Hm.",
        "select",
        "refund",
    )
    assert [selected[it]["model_calls"] for it in ("usage", "selection_usage")] == [2, 1]

    code, out, _ = await nextspeaker("test", *flags, "--min-pass-rate", "50")
    row = next(line for line in out.splitlines() if line.startswith("on "))
    assert (code, " ".join(row.split())) == (
        0,
        "on 1/2 50% 9% to 91% 1.5 22 0.03 2/2 100% 34% to 100% 1.0 15 0.02",
    )


async def test_a_case_that_fits_only_its_own_graph_says_so():
    write("other.yaml", DESK.replace("billing", "accounts"))
    code, _, err = await nextspeaker("test", "--against", "other.yaml")
    assert (code, "desk.test.yaml:7: with other.yaml: unknown speaker" in err) == (2, True)


async def test_live_says_what_is_not_set_up():
    write("desk.test.yaml", {"cases": [{"says": {"customer": "Hi"}, "expect": {"refused": 0}}]})
    code, _, err = await nextspeaker("test", "--live")
    assert (code, "NEXTSPEAKER_MODEL" in err) == (2, True)


@pytest.mark.parametrize(
    ("passes", "runs", "interval"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_the_interval_is_wilsons(passes, runs, interval):
    assert wilson_interval(passes, runs) == interval


@pytest.mark.parametrize("arguments", [["new"], ["new/a: b.yml", "--example", "support_desk"]])
async def test_init_writes_tests_that_cover_its_graph(arguments):
    assert (await nextspeaker("init", *arguments)).code == 0
    assert (await nextspeaker("test", "new", "--min-coverage", "100")).code == 0


async def test_init_keeps_tests_that_are_there():
    write("graph.test.yaml", "mine")
    assert (await nextspeaker("init")).code == 0
    assert Path("graph.test.yaml").read_text() == "mine"


async def test_what_is_really_called_is_warned_of():
    async with HttpService() as service:
        service.will(service.says("Paid"))
        tools = {it: {"http": f"{service.url}/{it}"} for it in ("pay", "refund")}
        tools["find_order"] = {"call": "till:find_order"}
        speakers = {"clerk": {"tools": list(tools)}, "bank": service.speaker()}
        write("desk.yaml", {"speakers": speakers, "tools": tools})
        clerk = [{"calls": [{"tool": it} for it in tools]}, {"next": "bank"}]
        case = {"says": {"clerk": clerk}, "results": {"refund": "Done"}, "stop_after": 2}
        write("desk.test.yaml", {"cases": [case | {"expect": {"said": {"bank": "Paid"}}}]})
        code, out, err = await nextspeaker("test", "--json")
    assert [it.target for it in service.received] == ["/pay", "/turn"]
    assert (code, [it["kind"] for it in objects(out)]) == (0, ["case", "coverage", "summary"])
    assert [it.partition(";")[0] for it in err.splitlines() if "real_call" in it] == [
        "desk.test.yaml:2: warning: this case really calls the tool 'pay'",
        "desk.test.yaml:2: warning: this case really calls the remote speaker 'bank'",
    ]
