"""Guards that read a group's `replies`."""

import pytest

from nextspeaker.plan.guards import Facts, compile_guard
from support.conversations import yaml_of
from support.group_graphs import ALL_AGREE, VOTER, codes_of, group, plan_of, problems_of

SPEAKERS = {
    "panel": group("style", "facts"),
    "style": {"output": {"ok": "boolean", "score": "integer"}},
    "facts": VOTER,
    "writer": VOTER,
}


def facts(**keys):
    return Facts({}, 1, {}, {}, "", SPEAKERS, **keys)


def votes(*oks):
    return [{"speaker": "style", "text": "", "data": {"ok": ok}} for ok in oks]


def edges(guard, source="panel"):
    return {"panel": "writer", "writer": "panel", source: [{"to": "writer", "when": guard}, "END"]}


@pytest.mark.parametrize(("oks", "holds"), [((True, False, True), True), ((True, False), False)])
def test_a_guard_counts_replies(oks, holds):
    guard = compile_guard("replies.filter(r, r.data.ok).size() >= 2")
    assert guard.holds(facts(replies=votes(*oks))) is holds


def test_before_the_turn_a_guard_on_replies_counts_as_true():
    guard = compile_guard("replies.exists(r, r.data.ok)")
    assert guard.holds(facts(undecided=frozenset({"replies"})))
    assert not guard.holds(facts(undecided=frozenset({"text", "data"})))


def test_a_nul_hides_nothing_in_a_reply():
    reply = {"speaker": "style", "text": "a\0bad", "data": {"notes": ["a\0bad"]}}
    guard = "replies.exists(r, r.text.endsWith('bad') && r.data.notes[0].endsWith('bad'))"
    assert compile_guard(guard).holds(facts(replies=(reply,)))


@pytest.mark.parametrize(
    ("guard", "replies", "is_opened"),
    [
        (ALL_AGREE, votes(True, True), True),
        (ALL_AGREE, votes(True, False), False),
        (ALL_AGREE, [], False),
        ("turns > 0", votes(True), False),
    ],
)
def test_only_replies_that_a_guard_reads_are_the_groups_own_word(guard, replies, is_opened):
    machine = plan_of(SPEAKERS, transitions=edges(guard)).machine
    given = facts(replies=replies, data={"ok": True})
    assert machine.is_opened_by_data("panel", "writer", given) is is_opened


@pytest.mark.parametrize(
    ("guard", "code"),
    [
        (ALL_AGREE, None),
        ("visits.style > 1 && replies.size() == 2", None),
        ("replies.exists(text, text.text == '') && replies.all(data, data.data.ok)", None),
        ("text == ''", "bad_guard"),
        ("data.ok", "bad_guard"),
        ("replies.all(r, r.ok)", "bad_guard"),
        ("replies.all(r, r.data.okay)", "unknown_field"),
        ("replies.all(r, r['data']['okay'])", "unknown_field"),
        ("replies.all(r, [{'okay': true}].all(r, r.okay))", None),
        ("replies.exists(r, r.speaker == 'Style')", "unknown_member"),
        ("replies.exists(r, 'writer' != r.speaker)", "unknown_member"),
        ("replies.all(r, r.data.score > 3)", "guard_may_fail"),
        ("replies.exists(r, has(r.data.score) && r.data.score > 3)", None),
        ("replies.exists(r, 'score' in r.data && r.data.score > 3)", None),
        ("replies.exists(r, r.speaker == 'style' && r.data.score > 3)", None),
    ],
)
def test_what_a_groups_guard_may_read(guard, code):
    assert codes_of(SPEAKERS, transitions=edges(guard)) == [code] * bool(code)


@pytest.mark.parametrize(
    ("style", "facts", "code"),
    [
        (VOTER, {}, "guard_may_fail"),
        ({}, {}, "bad_guard"),
        (VOTER, {"output_schema": {"type": "object"}}, None),
        ({}, {"output": {"ok": "colour"}}, "bad_schema"),
    ],
)
def test_a_field_and_the_members_outputs(style, facts, code):
    speakers = SPEAKERS | {"style": style, "facts": facts}
    assert codes_of(speakers, transitions=edges(ALL_AGREE)) == [code] * bool(code)


def test_only_a_group_has_replies():
    (error,) = problems_of(SPEAKERS, transitions=edges(ALL_AGREE, "writer"))
    assert (error.code, error.message.endswith("is not a group")) == ("bad_guard", True)


@pytest.mark.parametrize(("guard", "misfit"), [("text == ''", "panel"), (ALL_AGREE, "writer")])
def test_a_wildcards_guard_must_suit_each_speaker_that_gets_the_edge(guard, misfit):
    transitions = {"*": {"to": "END", "when": guard}, "panel": "writer", "writer": "panel"}
    (error,) = problems_of(SPEAKERS, transitions=transitions)
    assert (error.code, misfit in error.message) == ("bad_guard", True)
    assert codes_of(SPEAKERS, transitions=transitions, forbidden={misfit: "END"}) == []


@pytest.mark.parametrize(
    ("guard", "is_costly"),
    [
        ("replies.filter(r, r.data.ok).size() >= 2", False),
        ("replies.exists_one(r, r.data.score + 1 > vars.bar)", False),
        ("replies.all(r, r.data.ok == replies[0].data.ok)", False),
        ("replies.exists(r, r.text.lowerAscii().contains(vars.word))", False),
        ("vars.word.lowerAscii() in replies.map(r, r.text.matches('^a') ? vars.word : '')", False),
        ("replies.all(r, true) && replies.all(r, true)", True),
        ("replies.all(a, replies.all(b, true))", True),
        ("replies.filter(r, true).all(r, true)", True),
        ("(replies + replies).all(r, true)", True),
        ("[replies].all(replies, true)", True),
        ("replies[0].data.all(key, true)", True),
        ("replies.all(r, r.text.split('').size() > 0)", True),
        ("replies.map(r, vars.word + vars.word).size() > 0", True),
        ("replies.all(r, replies[0].text.lowerAscii() != '')", True),
    ],
)
async def test_a_guard_that_is_sent_to_a_server_may_loop_over_replies_once(
    engine, guard, is_costly
):
    voter = {"kind": "human", "output": {"ok": "boolean", "score": "integer"}}
    speakers = {"panel": group("a"), "a": voter, "writer": ["x"]}
    graph = yaml_of(speakers, transitions=edges(guard), variables={"bar": 0, "word": ""})
    codes = [it.code for it in await engine.check_graph(graph) if it.severity == "error"]
    assert codes == ["costly_guard"] * is_costly
