"""The errors and warnings that a graph with groups can have."""

import pytest

from support.conversations import human, models
from support.group_graphs import (
    ALL_AGREE,
    ONE_OBJECTS,
    VOTER,
    codes_of,
    group,
    problems_in,
    problems_of,
)

SPEAKERS = """\
variables: {n: 0}
speakers:
  writer:
  style: {sets: n, output: {n: integer}}
  legal: {kind: human}
  panel: {kind: parallel, speakers: [style, legal]}
"""
OTHER = "  other: {kind: parallel, speakers: [style, x]}\n"


@pytest.mark.parametrize(
    ("more", "code", "cause"),
    [
        ("  x: {kind: parallel, speakers: [stile]}", "unknown_member", "unknown member"),
        ("  x: {kind: parallel, speakers: [style, Style]}", "duplicate_member", "twice"),
        ("  x: {kind: parallel}", "missing_key", "speakers"),
        ("  x: {kind: parallel, speakers: []}", "missing_key", "speakers"),
        ("  x: {kind: parallel, speakers: [style, x]}", "nested_group", "lists itself"),
        ("  x: {kind: parallel, speakers: [panel]}", "nested_group", "is a group"),
        ("  x: {kind: parallel, speakers: [style], join: 2}", "bad_value", "only 1"),
        *(
            (f"  x: {{kind: parallel, speakers: [style], join: {join}}}", "bad_value", "join")
            for join in ("0", "-1", "true", "false", "1.5", "most", "[1]")
        ),
        *(
            (f"  x: {{kind: parallel, speakers: [style], {key}}}", "wrong_kind", "kind parallel")
            for key in ("audience: writer", "output: {ok: boolean}", "timeout: 1h", "sets: n")
        ),
        ("  x: {speakers: [style]}", "wrong_kind", "speakers"),
        ("  x: {join: any}", "wrong_kind", "join"),
        ("  x: {when_busy: queue}", "wrong_kind", "when_busy"),
        ("  x: {kind: human, parallel_tools: true}", "wrong_kind", "parallel_tools"),
        ("  x: {kind: human, when_busy: wait}", "bad_value", "when_busy"),
        (OTHER + "  x: {kind: human, sets: N}", "shared_variable", "both set"),
        (OTHER + "  x: {kind: human, require_next: true}", "member_key", "who is next"),
        (OTHER + "  x: {kind: human, timeout: 1h, on_timeout: writer}", "member_key", "timeout"),
        (OTHER + "  x: {kind: human, when_busy: queue}", "member_key", "queued"),
        *(
            (line, "member_on_floor", "is a member of panel")
            for line in (
                "start: style",
                "transitions: {style: writer}",
                "transitions: {writer: [panel, Legal]}",
                "forbidden: {style: writer}",
                "forbidden: {writer: style}",
                "routing: {on_missing: {fallback: style}}",
                "  x: {routing: {on_illegal: [select, {fallback: style}]}}",
                "  x: {kind: human, timeout: 1h, on_timeout: legal}",
            )
        ),
        ("start: panel\nopening: Hello.", "wrong_kind", "cannot say an opening"),
    ],
)
def test_a_fault_gives_one_error_with_its_line_its_cause_and_advice(more, code, cause):
    yaml = SPEAKERS + more
    (error,) = (it for it in problems_in(yaml) if it.severity == "error")
    assert (error.code, error.line) == (code, len(yaml.splitlines()))
    assert cause in error.message
    assert error.suggestion


def test_members_of_different_groups_may_set_one_variable():
    speakers = {"one": group("a"), "two": group("b"), "a": human(sets="n"), "b": human(sets="n")}
    assert codes_of(speakers, variables={"n": 0}) == []


def test_members_are_neither_unreachable_nor_dead_ends():
    speakers = {"writer": {}, "panel": group("a", "b"), **models("a", "b")}
    assert codes_of(speakers, transitions={"writer": "panel", "panel": "END"}) == []


def test_only_the_group_is_reported_when_nothing_leads_to_it():
    speakers = {"writer": {}, "panel": group("a"), "a": {}}
    (warning,) = problems_of(speakers, transitions={"writer": "END", "panel": "writer"})
    assert (warning.code, "panel" in warning.message) == ("unreachable_speaker", True)


def test_a_member_that_is_told_to_name_someone():
    speakers = {"writer": {}, "panel": group("a"), "a": {"instructions": "End with NEXT: writer"}}
    (warning,) = problems_of(speakers)
    assert warning.code == "impossible_instruction"
    assert warning.suggestion.startswith("a member cannot name who is next")


@pytest.mark.parametrize(
    ("panel", "member", "warns"),
    [
        ({}, {"routing": {"hints": True}}, True),
        ({"routing": {"hints": True}}, {}, True),
        ({"routing": {"on_illegal": "stop"}}, {}, True),
        ({"routing": {"on_missing": "stop"}}, {}, False),
    ],
)
def test_routing_keys_that_do_nothing(panel, member, warns):
    assert codes_of({"panel": group("a", **panel), "a": member}) == ["ignored_key"] * warns


@pytest.mark.parametrize(
    ("edges", "keys", "outcome"),
    [
        (["writer", "editor"], {}, "chooses among writer, editor"),
        ([{"to": "editor", "when": ALL_AGREE}, "writer"], {}, "chooses among writer, editor"),
        ([{"to": "END", "when": ALL_AGREE}, "writer"], {}, "its edge to END is never taken"),
        (["writer", "editor"], {"routing": {"on_missing": "select"}}, None),
        ([{"to": "editor", "when": ALL_AGREE}, {"to": "writer", "when": ONE_OBJECTS}], {}, None),
        ([{"to": "writer", "when": ONE_OBJECTS}, "END"], {}, None),
        ([{"to": "writer", "max": 2}, "END"], {}, None),
        ("writer", {}, None),
    ],
)
def test_an_edge_from_a_group_that_is_always_open(edges, keys, outcome):
    speakers = {**models("writer", "editor"), "panel": group("a"), "a": VOTER}
    transitions = {"writer": ["panel", "editor"], "editor": "END", "panel": edges}
    found = problems_of(speakers, transitions=transitions, **keys)
    assert [it.code for it in found] == ["group_cannot_choose"] * bool(outcome)
    assert all(it.message.endswith(outcome) for it in found)


PAY = {"kind": "function", "call": "bank:pay"}


def test_a_repair_step_that_can_pick_a_group_whose_member_runs_code():
    (warning,) = problems_of({**models("clerk", "other"), "payers": group("pay"), "pay": PAY})
    assert warning.code == "repair_may_act"
    assert "has a member that runs code" in warning.message


@pytest.mark.parametrize(
    ("when", "on_missing", "warns"),
    [("", "select", True), (ALL_AGREE, "select", False), ("", "manual", False)],
)
def test_a_repair_step_after_a_group(when, on_missing, warns):
    """A group makes no illegal handoff, so the steps of `on_illegal` are never tried."""
    panel = group("a", routing={"on_missing": on_missing})
    edges = {"panel": ["writer", {"to": "pay", "when": when}]}
    found = problems_of({"panel": panel, "a": VOTER, "writer": {}, "pay": PAY}, transitions=edges)
    assert [it.code for it in found] == ["repair_may_act"] * warns
    assert all("`replies`" in it.suggestion for it in found)


@pytest.mark.parametrize(("count", "codes"), [(100, []), (101, ["bad_value"])])
def test_a_group_has_at_most_a_hundred_members(count, codes):
    members = {f"m{number}": {} for number in range(count)}
    assert codes_of({"panel": group(*members), **members}) == codes
