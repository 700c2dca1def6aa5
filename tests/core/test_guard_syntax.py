"""What a guard reads and does is taken from its syntax tree, however it is written."""

import pytest

from nextspeaker.plan.guards import compile_guard
from support.conversations import yaml_of


@pytest.mark.parametrize(
    ("guard", "reads"),
    [
        ("vars.a > 1 && turns < 9", {"vars.a", "turns"}),
        ("visits['Night Nurse'] > 0", {"visits.Night Nurse"}),
        ("vars . a > 1 || (vars).b || vars [ 'c' ] || .vars.d", {f"vars.{it}" for it in "abcd"}),
        (r"vars['\u0061'] > 1 && vars[r'b'] > 1", {"vars.a", "vars.b"}),
        ("has(vars.a) && vars.b.text == 'x'", {"vars.a", "vars.b"}),
        ("vars[text] == 1", {"vars", "text"}),
        ("'a' in vars && visits.size() > 0", {"vars", "visits"}),
        ('\'vars.a text\' == """a " text " b"""', set()),
        ("true // not vars.a, nor text", set()),
        ("{text: [vars.a]}.size() > 0 ? visits.b > 0 : false", {"text", "vars.a", "visits.b"}),
        ("vars.list.all(text, text != '')", {"vars.list"}),
        ("[text].exists(text, text == vars.a)", {"text", "vars.a"}),
        ("[{'a': 1}].all(vars, vars.a == turns)", {"turns"}),
        (" || ".join(["vars.a == 1"] * 300), {"vars.a"}),
    ],
    ids=lambda it: it[:50] if isinstance(it, str) else "",
)
def test_what_a_guard_reads(guard, reads):
    assert compile_guard(guard).syntax.reads == reads


@pytest.mark.parametrize(
    ("guard", "is_costly"),
    [
        ("text.contains('map(') || text == 'all (of it)' // replace(", False),
        ("vars.format == 'x' && text.lowerAscii().matches('^a')", False),
        ("[1].all(x, true)", True),
        ("[1].exists_one(x, true)", True),
        ("[1]. // a comment\n map\n(x, x).size() > 0", True),
        ("{'a': [text.split('')]}.size() > 0", True),
        ("strings.quote(text) == ''", True),
        ("'%s'.format([text]) == ''", True),
        ("['a'].join() == ''", True),
        ("text == '" + "x" * 300 + "'", True),
    ],
    ids=lambda it: str(it)[:50],
)
async def test_a_guard_that_is_sent_to_a_server_cannot_loop_or_build_text(engine, guard, is_costly):
    edges = {"a": {"to": "END", "when": guard}}
    graph = yaml_of({"a": ["x"]}, transitions=edges, variables={"format": ""})
    assert [it.code for it in await engine.check_graph(graph)] == ["costly_guard"] * is_costly
