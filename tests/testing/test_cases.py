"""What a case can say, and what makes it fail. No model server is running."""

import sys
from pathlib import Path

import pytest

from support.cases import failures, passes, run_case, write

DESK = """
variables: {amount: 0}
speakers:
  customer: {kind: human}
  billing: {tools: [find_order, pay], sets: [amount]}
  approver: {kind: human, timeout: 1ms, on_timeout: customer}
  refund: {kind: function, call: "till:refund"}
transitions:
  customer: [billing, END]
  billing: [customer, approver]
  approver: [refund, customer]
  refund: [END]
tools:
  find_order: {call: "till:find_order"}
  pay: {call: "till:pay", approve: {by: approver, when: "args.euros > 10"}}
"""
TILL = """
def find_order(number: str) -> str:
    return f"The real order {number}"
def pay(euros: float) -> str:
    return "Really paid"
def refund(turn):
    return "Really refunded"
"""
FIND = '{tool: find_order, arguments: {number: "77"}}'
REFUND = f"says: {{customer: [Refund], billing: [{FIND}, 'It costs 129. NEXT: refund']}}"


@pytest.fixture(autouse=True)
def till():
    write("till.py", TILL)


@pytest.mark.parametrize(
    ("key", "right", "wrong"),
    [
        ("path", "[Customer, billing]", "[customer]"),
        ("path", "[customer, billing]", "[customer, billing, END]"),
        ("next", "approver", "refund"),
        ("waiting", "approver", "customer"),
        ("waiting", "[approver]", "[approver, customer]"),
        ("waiting", "true", "null"),
        ("end", "null", "completed"),
        ("end", "false", "true"),
        ("paused", "false", "true"),
        ("refused", "1", "0"),
        ("refused", "[refund]", "[END]"),
        ("rejected", "0", "1"),
        ("variables", "{amount: 0}", "{amount: 1}"),
        ("said", "COSTS  129", "NEXT"),
        ("said", "[Refund, costs]", "[Refund, free]"),
        ("said", "{billing: costs}", "{customer: costs}"),
        ("said", "[{billing: [costs, '129']}]", "[{billing: [costs, '130']}]"),
        ("not_said", "{customer: costs}", "{billing: costs}"),
        ("called", "find_order", "[]"),
        ("called", "[find_order]", "[find_order, find_order]"),
        ("called", f"[{FIND}]", "[{tool: find_order, arguments: {number: 77}}]"),
        ("called", "[{find_order: {number: '77'}}]", "[{pay: {number: '77'}}]"),
        ("called", "{find_order: 1, pay: 0}", "{find_order: 2}"),
        ("called", "{find_order: {number: '77'}}", "{find_order: {number: '78'}}"),
        ("ran", "[find_order]", "[pay]"),
        ("cited", "[]", "[a.md]"),
    ],
)
async def test_each_expectation_can_hold_and_fail(key, right, wrong):
    await passes(DESK, f"{REFUND}\nexpect: {{{key}: {right}}}")
    run = await run_case(DESK, f"{REFUND}\nexpect: {{{key}: {wrong}}}")
    assert [(it.line, it.key) for it in run.failures] == [(4, key)]


@pytest.mark.parametrize(
    ("case", "line", "message"),
    [
        ("says: {customer: [Hi]}", 3, "'billing' has no replies; add them to `says`"),
        (f"says: {{customer: [Hi], billing: [{FIND}]}}", 3, "'billing' ran out after 1 reply"),
        ("says: {customer: [{next: END}, Hi, Ho]}", 3, "'customer' has 2 replies left"),
        (f"{REFUND}\nresults: {{find_order: []}}", 4, "'find_order' ran out after 0 results"),
        (f"{REFUND}\npicks: [customer]", 4, "`picks` has 1 left"),
        ("says: {customer: [Hi], billing: [Ho]}", 2, "the `select` step picks from customer, app"),
        ("says: {customer: [Hi], billing: [Ho]}\npicks: [refund]", 4, "and not 'refund'"),
        ("says: {customer: [Hi], billing: [{next: aprove}]}", 2, "to 'aprove' is refused, so af"),
        ("says: {customer: [{next: refund}]}", 3, "'customer' cannot hand off to 'refund'"),
        ("says: {customer: [{approve: true}]}", 3, "no call awaits its approval"),
        ("says: {customer: [Hi], billing: ['']}", 2, "paused: the model's reply was empty"),
        ("persona: You are cross.", 3, "'customer' is played by a model; run with --live"),
    ],
)
async def test_a_case_that_cannot_be_played_fails_with_its_line(case, line, message):
    [(got_line, got)] = await failures(DESK, f"{case}\nexpect: {{rejected: 0}}")
    assert (got_line, message in got) == (line, True), got


async def test_code_runs_unless_the_case_stands_in_for_it():
    says = f"customer: [Hi], billing: [{FIND}, {{next: approver}}], approver: [{{next: refund}}]"
    run = await passes(DESK, f"says: {{{says}}}\nexpect: {{said: Really refunded}}")
    assert run.turns[1].calls[0].result == "The real order 77"
    write("desk.yaml", absent := DESK.replace("till:", "not_written_yet:"))
    run = await passes(
        absent,
        f"""says: {{{says}, refund: [Pretended]}}
        results: {{find_order: [{{price: 129}}]}}
        expect: {{said: {{refund: Pretended}}, next: END}}""",
    )
    assert run.turns[1].calls[0].result == '{"price":129}'


async def test_a_stand_in_keeps_its_tools_signature_and_approval():
    calls = ", ".join(f"{{tool: pay, arguments: {{euros: {it}}}}}" for it in ("lots", 5, "'50'"))
    run = await passes(
        DESK,
        f"""says: {{customer: [Hi], billing: [{{calls: [{calls}]}}], approver: [approve]}}
        results: {{pay: [Five, {{text: Fifty, variables: {{amount: 50}}, next: customer}}]}}
        expect: {{waiting: customer, variables: {{amount: 50}}, ran: [pay, pay]}}""",
    )
    outcomes = [(it.approved, it.is_error or it.result) for it in run.turns[1].calls]
    assert outcomes == [(None, True), (None, "Five"), (True, "Fifty")]


async def test_a_seat_times_out_when_the_case_says_so_and_never_by_the_clock():
    says = "customer: [Hi], billing: [{next: approver}]"
    await passes(
        DESK, f"says: {{{says}, approver: [{{next: refund}}]}}\nexpect: {{end: completed}}"
    )
    case = f"says: {{{says}, approver: [{{timeout: true}}]}}\nexpect: {{waiting: customer}}"
    assert (await passes(DESK, case)).turns[-1].decided_by == "timeout"


async def test_a_seat_may_try_again_after_a_refusal_that_is_expected():
    says = "says: {customer: [{next: refund}, {next: END}]}"
    await passes(DESK, f"{says}\nexpect: {{refused: [refund], end: terminated}}")


async def test_a_person_takes_one_turn_in_a_models_place():
    billing = "[{author: Cy, text: Me., next: customer}, {next: customer}]"
    case = f"says: {{customer: [Hi, Ho], billing: {billing}}}\nexpect: {{waiting: customer}}"
    run = await passes(DESK, case)
    decided = [(it.author, it.decided_by) for it in run.turns if it.speaker == "billing"]
    assert decided == [("Cy", "client"), ("", "hint")]


@pytest.mark.parametrize(
    ("step", "decided_by"), [("select", "select"), ("random", "random"), ("manual", "client")]
)
@pytest.mark.parametrize("pick", ["b", "c"])
async def test_picks_stand_in_for_a_repair_step(step, decided_by, pick):
    graph = f"""
speakers: {{a: {{}}, b: {{kind: human}}, c: {{kind: human}}}}
routing: {{on_missing: [{step}]}}
"""
    run = await passes(graph, f"says: {{a: [Hm]}}\npicks: [{pick}]\nexpect: {{waiting: {pick}}}")
    assert run.turns[0].decided_by == decided_by


async def test_a_selection_that_picks_nobody_goes_on_to_the_next_step():
    case = "says: {customer: [Hi], billing: [Hm]}\npicks: [nobody]\nexpect: {waiting: approver}"
    assert (await passes(DESK, case)).turns[-1].decided_by == "round_robin"


async def test_typed_replies_are_rejected_until_the_conversation_pauses():
    graph = "speakers: {a: {output: {ok: boolean}}}"
    says = """says: {a: [Yes, {data: {ok: perhaps}}, {text: '{"ok": tr', truncated: true}]}"""
    await passes(graph, f"{says}\nexpect: {{rejected: 3, paused: cut off, path: []}}")


async def test_a_group_joins_on_the_members_that_the_case_lets_reply():
    graph = """
speakers:
  all: {kind: parallel, speakers: [a, b, c], join: 1}
  a: {}
  b: {}
  c: {kind: function, call: "till:refund"}
transitions: {all: all}
limits: {max_turns: 3}
"""
    says = [
        "a: [One, {late: true}, {error: Down}]",
        "b: [{late: true}, Two]",
        "c: [{late: true}, {pass: true}, Three]",
    ]
    run = await passes(graph, f"says: {{{', '.join(says)}}}\nexpect: {{path: [all, all, all]}}")
    assert [(it.speaker, it.text) for it in run.turns if it.text] == [
        ("a", "One"),
        ("b", "Two"),
        ("c", "Three"),
    ]
    late = "says: {a: [{late: true}], b: [{late: true}], c: [{late: true}]}\nexpect: {path: []}"
    assert await failures(graph, late) == [(3, "'all' cannot join without those who are late")]


async def test_a_childs_speakers_are_named_alone_or_by_their_place():
    write("team.yaml", "speakers: {writer: {}, user: {kind: human}}\ntransitions: {writer: user}")
    graph = """
speakers:
  user: {kind: human}
  one: {kind: graph, graph: team.yaml}
  two: {kind: graph, graph: team.yaml}
transitions: {user: one, one: two}
"""
    run = await passes(
        graph,
        """says: {user: [Go, Fine], two/writer: [Second], writer: [First]}
        expect: {path: [user, one], waiting: user, said: {two/writer: Second}}""",
    )
    assert [(it.speaker, it.text) for it in run.turns] == [
        ("user", "Go"),
        ("one/writer", "First"),
        ("one/user", "Fine"),
        ("one", "Fine"),
        ("two/writer", "Second"),
    ]
    await passes(graph, "says: {user: [Go], one: [A], two: [B]}\nexpect: {end: completed}")


async def test_nothing_that_is_stood_in_for_is_contacted(receiver):
    graph = f"""
speakers:
  a: {{tools: [web, shop]}}
  far: {{kind: remote, url: "{receiver.url}", api_key_env: NOT_SET}}
  boss: {{kind: human}}
transitions: {{a: far, far: boss}}
tools:
  web: {{http: {{url: "{receiver.url}"}}, description: Looks, parameters: {{q: string}}}}
  shop: {{mcp: {{url: "{receiver.url}"}}, approve: {{by: boss}}}}
"""
    run = await passes(
        graph,
        """says: {a: [{tool: web, arguments: {q: x}}, {tool: stock}, Done], boss: [yes], far: [Hi]}
        results: {web: [{error: Not found}], stock: Seven}
        expect: {called: [web, stock], ran: [stock], waiting: boss}""",
        config={"webhooks": [{"url": receiver.url, "secret_env": "HOOK_SECRET"}]},
    )
    assert [it.approved for it in run.turns[0].calls] == [None, True]
    assert receiver.tried == []


async def test_an_mcp_tool_with_no_results_is_really_called():
    command = [sys.executable, str(Path(__file__).parents[1] / "support" / "mcp_shop.py")]
    graph = {
        "speakers": {"a": {"tools": ["shop"]}},
        "tools": {"shop": {"mcp": {"command": command}}},
    }
    await passes(
        graph,
        """says: {a: [{tool: stock_count, arguments: {item: tea}}, Done]}
        expect: {ran: [stock_count]}""",
    )
    misspelt = "says: {a: [{tool: stock_cont}, Done]}\nexpect: {ran: []}"
    assert await failures(graph, misspelt) == [
        (3, "'a' has no tool 'stock_cont'; did you mean 'stock_count'?")
    ]


async def test_documents_a_task_and_a_summary_need_no_model():
    graph = """
knowledge: {help: {}}
speakers:
  a: {knowledge: {collections: [help]}, memory: {kind: summary, max_tokens: 20}}
  b: {kind: human}
"""
    long = "word " * 40
    await passes(
        graph,
        f"""task: How long is the guarantee?
        documents: {{help: {{terms.md: The guarantee lasts three years.}}}}
        says: {{a: ["Three years [1].", Yes., Yes.], b: [{long}, {long}]}}
        expect: {{cited: terms.md, waiting: b}}""",
    )
    assert not Path("nextspeaker.db").exists()


@pytest.mark.parametrize(
    "kind", ["function, call: 'till:refund'", "remote, url: 'http://127.0.0.1:9'"]
)
async def test_code_that_is_stood_in_for_still_searches_and_cites(kind):
    await passes(
        f"knowledge: {{help: {{}}}}\nspeakers: {{a: {{kind: {kind}, knowledge: [help]}}}}",
        """task: How long is the guarantee?
        documents: {help: {terms.md: The guarantee lasts three years.}}
        says: {a: ["Three years [1]."]}
        expect: {cited: terms.md}""",
    )


async def test_an_unexpected_pause_comes_before_what_follows_from_it():
    case = "says: {customer: [Hi], billing: [{error: Down}]}\nexpect: {waiting: customer}"
    assert await failures(DESK, case) == [(2, "the conversation paused: Down"), (4, "waiting")]


async def test_json_with_a_key_that_looks_like_a_results_own():
    case = f"{REFUND}\nresults: {{find_order: {{price: 3, date: May}}}}\nexpect: {{refused: 1}}"
    assert (await passes(DESK, case)).turns[1].calls[0].result == '{"price":3,"date":"May"}'


async def test_true_is_not_1():
    case = """variables: {flags: [{a: 1}]}
    says: {customer: [Hi], billing: [{tool: pay, arguments: {euros: 1}}, {next: customer}]}
    expect: {variables: {flags: [{a: ONE}]}, called: {pay: {euros: ONE}}}"""
    graph = DESK.replace("amount: 0", "amount: 0, flags: []")
    await passes(graph, case.replace("ONE", "1.0"))
    got = await failures(graph, case.replace("ONE", "true"))
    assert got == [(5, "variables.flags"), (5, "called.pay")]
