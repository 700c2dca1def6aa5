"""Every mistake in a test file gets its line and its cause."""

from pathlib import Path

import pytest

from nextspeaker import GraphError
from support.cases import run_file, write

DESK = """
variables: {amount: 0}
speakers:
  customer: {kind: human}
  billing: {tools: [find_order]}
  panel: {kind: parallel, speakers: [judge, clerk]}
  judge: {}
  clerk: {kind: script, replies: [Noted]}
tools: {find_order: {call: "till:find_order"}}
"""
GOOD = """graph: desk.yaml
cases:
  - name: café
    says:
      customer:
        - {text: Hi, next: billing}
      billing:
        - "Bye. TERMINATE"
    expect:
      path: [customer, billing]
"""
PATH, REPLY, POST = "path: [customer, billing]", '"Bye. TERMINATE"', "{text: Hi, next: billing}"


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ("desk.yaml", "dusk.yaml", 1, "there is no graph 'dusk.yaml'"),
        ("cases", "case", 2, "unknown key 'case'; did you mean 'cases'?"),
        ("expect", "expects", 9, "did you mean 'expect'?"),
        ("path", "paht", 10, "did you mean 'path'?"),
        (PATH, "path:", 10, "path is empty"),
        (PATH, "path: [customer, biling]", 10, "did you mean 'billing'?"),
        (PATH, "path: [judge]", 10, "never has the floor; write 'panel'"),
        (PATH, "waiting: custmer", 10, "did you mean 'customer'?"),
        (PATH, "waiting: {a: b}", 10, "write a name, a list of names, true or false"),
        (PATH, "end: complete", 10, "did you mean 'completed'?"),
        (PATH, "refused: -1", 10, "write how many"),
        (PATH, "variables: {amout: 1}", 10, "did you mean 'amount'?"),
        (PATH, "variables: {amount: lots}", 10, "it is a number"),
        (PATH, "variables: {}", 10, "names none"),
        (PATH, "said: []", 10, "no words to look for"),
        (PATH, "said: {billing: ''}", 10, "no words to look for"),
        (PATH, "not_said: {biling: a}", 10, "did you mean 'billing'?"),
        (PATH, "not_said: {panel: a}", 10, "is a group"),
        (PATH, "called: {find_ordr: 0}", 10, "did you mean 'find_order'?"),
        (PATH, "called: [{tool: find_order, args: {}}]", 10, "write each call as"),
        (PATH, "called: {billing: [find_order]}", 10, "under each tool, write how often"),
        (PATH, f"{PATH}\n    results: {{find_order: {{id: 7, text: a}}}}", 11, "under `data`"),
        (PATH, "called: {find_order: often}", 10, "write how often"),
        (PATH, f"{PATH}\n      path: []", 11, "duplicate key 'path', first on line 10"),
        (PATH, f"{PATH}\n  - {{name: café, expect: {{end: true}}}}", 11, "first on line 3"),
        (PATH, f"{PATH}\n  - name: idle", 11, "'idle' expects nothing"),
        (PATH, f"{PATH}\n    results: {{find: [a]}}", 11, "unknown tool 'find'"),
        (PATH, f"{PATH}\n    results: {{find_order: [{{txt: a}}]}}", 11, "did you mean 'text'?"),
        (PATH, f"{PATH}\n    picks: [biling]", 11, "did you mean 'billing'?"),
        (PATH, f"{PATH}\n    persona: {{billing: Cross}}", 11, "'billing' is not a seat"),
        (PATH, f"{PATH}\n    documents: {{help: {{a: b}}}}", 11, "unknown collection 'help'"),
        (PATH, f"{PATH}\n    stop_after: soon", 11, "write a whole number"),
        ("      billing:", "      biling:", 7, "did you mean 'billing'?"),
        ("      billing:", "      Customer:", 7, "'Customer' is 'customer' again"),
        ("      billing:", "      panel:", 7, "give the replies of its members: judge, clerk"),
        (REPLY, "Bye. NEXT: customer", 8, "put quotes around text that holds ': '"),
        (REPLY, "{tool: find}", 8, "unknown tool 'find'"),
        (REPLY, "{tool: find_order, arguments: [1]}", 8, "write a mapping"),
        (REPLY, "{tool: find_order, next: customer}", 8, "'next' does not go with 'tool'"),
        (REPLY, "{pass: true}", 8, "is a model, whose replies have no 'pass'"),
        (REPLY, "{data: {ok: true}}", 8, "has no `output`"),
        (REPLY, "{late: true}", 8, "is in no group"),
        (REPLY, "[a, b]", 8, "cannot be this list"),
        (POST, "{timeout: true}", 6, "has no `timeout`"),
        (POST, "{next: biling}", 6, "did you mean 'billing'?"),
        (POST, "{text: Hi, you there}", 6, "put quotes around text that holds a comma"),
        (GOOD[GOOD.index("cases") :], "cases: []", 2, "there are no cases"),
        (GOOD[GOOD.index("cases") :], "", 1, "has no 'cases'"),
    ],
)
async def test_a_mistake_has_its_line_and_cause(right, wrong, line, words):
    write("desk.yaml", DESK)
    write("desk.test.yaml", GOOD.replace(right, wrong))
    with pytest.raises(GraphError) as raised:
        await run_file()
    [problem] = raised.value.problems
    assert (problem.file, problem.line, words in str(problem)) == ("desk.test.yaml", line, True), (
        problem
    )


@pytest.mark.parametrize(
    "saved",
    [
        GOOD.encode("utf-8-sig"),
        GOOD.replace("\n", "\r\n").encode("utf-16"),
        GOOD.replace("  ", "\xa0\xa0").encode(),
        GOOD.encode("cp1252"),
        GOOD.replace("graph: desk.yaml\n", "").encode(),
    ],
)
async def test_a_file_is_read_however_it_was_saved(saved):
    write("desk.yaml", DESK)
    Path("desk.test.yaml").write_bytes(saved)
    assert (await run_file()).passed
