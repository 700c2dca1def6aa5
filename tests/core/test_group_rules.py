"""Rules, in a graph that has groups."""

import pytest

from nextspeaker.plan.plan import Rule
from support.conversations import human, models
from support.group_graphs import ALL_AGREE, ONE_OBJECTS, VOTER, group, plan_of, problems_of

REVIEW = {"writer": {}, "panel": group("a", "b"), "a": VOTER, "b": VOTER, "publish": {}}
SHARED = {**models("clerk", "boss", "pay", "log"), "one": group("pay", "log"), "two": group("pay")}


def review(to_publish, **rule):
    edges = [{"to": "publish", "when": to_publish}, {"to": "writer", "when": ONE_OBJECTS}]
    rules = {"to": "publish", "through": "panel", **rule}
    return {"transitions": {"writer": "panel", "panel": edges}, "rules": rules}


def test_a_group_is_a_gate_by_a_guard_on_its_replies():
    assert plan_of(REVIEW, **review(ALL_AGREE)).gates == {"panel": {"publish"}}
    assert problems_of(REVIEW, **review(ALL_AGREE)) == []


def test_a_group_with_no_such_guard_is_a_mute_gate():
    (warning,) = problems_of(REVIEW, **review("turns > 3"))
    assert (warning.code, warning.suggestion) == (
        "mute_gate",
        "give its edges to publish a guard that reads `replies`",
    )


@pytest.mark.parametrize(
    ("rule", "code", "cause"),
    [
        ({"through": "a"}, "bad_rule", "whose join may be met without it"),
        ({"to": "a"}, "bad_rule", "so it speaks first"),
        ({"from": "a", "to": "b", "through": "writer"}, "broken_rule", "can come between them"),
    ],
)
def test_what_cannot_be_proved_of_a_member(rule, code, cause):
    (error,) = problems_of(REVIEW, **review(ALL_AGREE, **rule))
    assert (error.code, error.severity, error.message.endswith(cause)) == (code, "error", True)


def test_a_rule_to_a_member_guards_each_of_its_groups():
    transitions = {"clerk": "boss", "boss": ["clerk", "one", "two"]}
    plan = plan_of(SHARED, transitions=transitions, rules={"to": "pay", "through": "boss"})
    assert plan.gates == {"boss": {"one", "two"}}
    assert plan.rules == (Rule(target="pay", gate="boss"),)


@pytest.mark.parametrize(
    ("keys", "path"),
    [
        ({"transitions": {"clerk": ["boss", "two"], "boss": "one"}}, "clerk -> two"),
        # Each group alone is reached only through the boss, but the member would pay twice.
        ({"transitions": {"clerk": "boss", "boss": "one", "one": "two"}}, "one -> two"),
        ({"transitions": {"two": "boss"}, "start": "two"}, "two"),
    ],
)
def test_a_way_to_a_member_through_any_of_its_groups(keys, path):
    found = problems_of(SHARED, rules={"to": "pay", "through": "boss"}, **keys)
    (error,) = (it for it in found if it.severity == "error")
    assert error.code == "broken_rule"
    assert error.message.endswith(f": {path}, of which it is a member")


@pytest.mark.parametrize(("after_two", "codes"), [("boss", []), ("clerk", ["broken_rule"])])
def test_a_rule_from_a_member_holds_from_each_of_its_groups(after_two, codes):
    transitions = {"clerk": ["one", "two"], "one": "boss", "two": after_two, "boss": "clerk"}
    rule = {"from": "pay", "to": "clerk", "through": "boss"}
    assert [it.code for it in problems_of(SHARED, transitions=transitions, rules=rule)] == codes


def refund_problems(tool):
    speakers = {"clerk": {}, "panel": group("a", "boss"), "a": {"tools": "refund"}, "boss": human()}
    tools = {"refund": {"call": "bank:refund", **tool}}
    return problems_of(speakers, tools=tools, rules={"to": "refund", "through": "boss"})


def test_a_members_tool_is_reached_with_its_group():
    (error,) = refund_problems({})
    assert error.code == "broken_rule"
    assert error.message.endswith("clerk -> panel -> a calls refund")


def test_a_member_seat_may_approve_a_tool_since_no_join_can_skip_that():
    assert refund_problems({"approve": "boss"}) == []
