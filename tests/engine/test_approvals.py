"""Tool calls that wait for a person."""

import asyncio
import itertools
import json
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import AfterValidator, AliasChoices, BaseModel, Field, SecretStr

from nextspeaker import AbortedError, Engine, Graph, GraphError, InvalidInputError, RefusedError
from support.conversations import bodies, graph_of, human, outline, play, settle, yaml_of
from support.model_server import calls, chunk, says
from support.processes import nextspeaker
from support.stores import with_each_store

NEGATED = AfterValidator(lambda value: not value)
PAY = calls(("refund", {"amount": 500}))


@pytest.fixture
def paid():
    return []


@pytest.fixture
def desk(paid):
    def refund(amount: int, rush: bool = False):
        paid.append((amount, rush))
        return "Paid."

    def make(when="args.amount > 100", **approver):
        speakers = {
            "billing": {"tools": "refund"},
            "customer": human(),
            "approver": human(**approver),
        }
        tool = {"call": refund, "approve": {"by": "Approver", "when": when}}
        edges = {"billing": "customer", "customer": "billing"}
        return graph_of(speakers, tools={"refund": tool}, transitions=edges, variables={"cap": 100})

    return make


async def question(engine, graph, **options):
    return (await play(engine, graph, **options))[-1].waiting


@with_each_store
async def test_the_call_waits_and_then_runs_once_with_what_was_shown(engine, model, desk, paid):
    model.will(calls(("refund", {"amount": "500"})), "Done.")
    assert desk().warnings == ()
    waiting = await question(engine, desk())
    assert (waiting.speaker, waiting.reason, waiting.allowed, paid) == ("approver", "post", (), [])
    assert (waiting.approval.tool, waiting.approval.arguments) == (
        "refund",
        '{"amount":500,"rush":false}',
    )
    assert [it.id for it in await engine.list_conversations(awaiting="approver")] == ["c"]

    answers = (engine.decide_approval("c", waiting.approval.id, True, author=it) for it in "AB")
    results = await asyncio.gather(*answers, return_exceptions=True)
    assert sum(isinstance(it, AbortedError) for it in results) == 1
    events = await settle(engine)
    assert outline(events)[2:5] == ["approval_decided", "refund = Paid.", "billing: Done."]
    assert (paid, await engine.list_conversations(awaiting="approver")) == ([(500, False)], [])


@pytest.mark.parametrize(
    ("when", "arguments", "asks"),
    [
        ("args.amount > vars.cap", '{"amount": 100}', False),
        ("args.amount > vars.cap", '{"amount": 101}', True),
        ("args.amount > 100", '{"amount": 1, "amount": 500}', True),
        ("args.rush == true", '{"amount": 1, "rush": "true"}', True),
        ("args.rush", '{"amount": 1}', False),
        ("args.gone > 1", '{"amount": 1}', True),
        ("args.amount > 100", '{"amount": 99999999999999999999999}', True),
        ("", '{"amount": 1}', True),
        ("", '{"amount": "many"}', False),
    ],
)
async def test_when_sees_what_the_tool_will_get_and_asks_if_in_doubt(
    engine, model, desk, paid, when, arguments, asks
):
    call = {"index": 0, "id": "x", "function": {"name": "refund", "arguments": arguments}}
    model.will(says(chunk(tool_calls=[call])), "Done.")
    assert bool((await question(engine, desk(when))).approval) == asks
    assert bool(paid) == (not asks and "many" not in arguments)


async def test_a_denial_is_the_tools_error_and_each_call_has_its_own_question(
    engine, model, desk, paid
):
    model.will(calls(("refund", {"amount": 500}), ("refund", {"amount": 600})), "Done.")
    first = (await question(engine, desk())).approval
    await engine.decide_approval("c", first.id, False, text="Too much.")
    second = (await settle(engine))[-1].waiting.approval
    with pytest.raises(AbortedError, match="another is"):
        await engine.decide_approval("c", first.id, True)
    await engine.decide_approval("c", second.id, True)
    await settle(engine)
    assert paid == [(600, False)]
    assert (
        "Error: approver denied this call, so it was not run. They said: Too much."
        in model.prompt()
    )


async def test_nothing_but_a_decision_decides(engine, model, desk, paid):
    model.will(PAY)
    graph = desk()
    waiting = await question(engine, graph)
    await engine.post("c", "Approved.", speaker="approver")
    for attempt, words in [
        (engine.post("c", "Yes."), "which no post does"),
        (engine.post("c", "Yes.", speaker="approver", next="billing"), "only a turn"),
        (engine.ask(graph, "Yes.", conversation_id="c", speaker="approver"), "no answer"),
        (engine.hand_off("c", "customer"), "needs no handoff"),
    ]:
        with pytest.raises(RefusedError, match=words):
            await attempt
    with pytest.raises(InvalidInputError, match="True or False"):
        await engine.decide_approval("c", waiting.approval.id, "false")
    await engine.pause("c")
    assert ((await engine.resume("c")).waiting, paid) == (waiting, [])


async def test_a_repeated_request_decides_once(engine, model, desk):
    model.will(PAY, PAY)
    approval = (await question(engine, desk())).approval
    for _ in range(2):
        await engine.decide_approval("c", approval.id, True, request_id="r")
        events = await settle(engine)
    assert (len(bodies(events, "approval_decided")), bool(events[-1].waiting.approval)) == (1, True)


@with_each_store
async def test_the_seats_timeout_denies(engine, model, desk, paid):
    model.will(PAY, "Sorry.")
    await engine.create(desk(timeout="50ms"), conversation_id="c")
    async for event in engine.watch("c", follow=True):
        if event.message:
            break
    decided = bodies(await settle(engine), "approval_decided")[0]
    assert (decided.timed_out, decided.approved, paid) == (True, False, [])
    assert "did not decide in time" in model.prompt()


async def test_a_fork_asks_again_and_cannot_start_from_a_yes(engine, model, desk, paid):
    model.will(PAY, "Done.")
    asked = (await play(engine, desk()))[-1]
    await engine.decide_approval("c", asked.waiting.approval.id, True)
    await settle(engine)
    with pytest.raises(RefusedError, match="not between turns"):
        await engine.fork("c", asked.seq + 1)
    await engine.fork("c", asked.seq, fork_id="fork")
    again = (await engine.resume("fork")).waiting.approval
    assert again.arguments == asked.waiting.approval.arguments
    with pytest.raises(AbortedError):
        await engine.decide_approval("fork", asked.waiting.approval.id, True)
    assert len(paid) == 1


async def test_a_childs_question_is_answered_through_its_parent(engine, model, desk, paid):
    model.will(PAY, "Done.")
    waiting = await question(engine, graph_of({"team": desk()}, name="top"))
    await engine.decide_approval("c", waiting.approval.id, True)
    assert ((await settle(engine))[-1].waiting.speaker, len(paid)) == ("customer", 1)


@pytest.mark.parametrize(("kind", "runs"), [(bool, [False]), (Annotated[bool, NEGATED], [])])
async def test_a_tool_that_changed_meanwhile_runs_as_shown_or_not_at_all(
    model, store, paid, kind, runs
):
    def graph(kind, default):
        def refund(amount: int, rush: kind = default):
            paid.append(rush)

        speakers = {"billing": {"tools": "refund"}, "boss": human()}
        return graph_of(speakers, tools={"refund": {"call": refund, "approve": "boss"}})

    model.will(PAY, "Sorry.")
    async with Engine(store, graphs=[graph(bool, False)]) as engine:
        approval = (await question(engine, "test")).approval
    async with Engine(store, graphs=[graph(kind, True)]) as engine:
        await engine.decide_approval("c", approval.id, True)
        await settle(engine)
    assert (paid, "no longer means what was approved" in model.prompt()) == (runs, not runs)


class Transfer(BaseModel):
    to: str = Field("own", exclude=True)
    amount: int = Field(0, serialization_alias="Amount")


COUNTER = itertools.count()


@pytest.mark.parametrize(
    ("kind", "sent", "shown", "got"),
    [
        (SecretStr, {"x": "DE1"}, "DE1", SecretStr("DE1")),
        (Transfer, {"x": {"to": "b"}}, {"to": "b", "amount": 0}, Transfer(to="b")),
        (set[str], {"x": [*"cab"]}, [*"abc"], {*"abc"}),
        (Annotated[int, AfterValidator(lambda n: n * 100)], {"x": 5}, 500, 500),
        (Annotated[int, Field(validation_alias=AliasChoices("x", "y"))], {"y": 5}, 5, 5),
        (Annotated[int, Field(default_factory=lambda: next(COUNTER))], {}, 0, 0),
    ],
    ids=["secret", "hidden field", "set", "validator", "aliases", "factory"],
)
async def test_what_is_shown_is_what_the_function_gets(engine, model, paid, kind, sent, shown, got):
    def send(x: kind):
        paid.append(x)

    model.will(calls(("send", sent)), "Done.")
    tools = {"send": {"call": send, "approve": "boss"}}
    approval = (
        await question(engine, graph_of({"a": {"tools": "send"}, "boss": human()}, tools=tools))
    ).approval
    await engine.decide_approval("c", approval.id, True)
    await settle(engine)
    assert (json.loads(approval.arguments), paid) == ({"x": shown}, [got])


async def test_a_number_that_json_cannot_show_is_not_run(engine, model, paid):
    def send(amount: float):
        paid.append(amount)

    model.will(calls(("send", {"amount": "NaN"})), "Oh.")
    tools = {"send": {"call": send, "approve": {"by": "boss", "when": "args.amount > 100"}}}
    await play(engine, graph_of({"a": {"tools": "send"}, "boss": human()}, tools=tools))
    assert (paid, "must be finite" in model.prompt()) == ([], True)


OFFER = {"tools": {"shout": {"call": "string:capwords", "approve": {"by": "boss"}}}}
SEATS = {"me": human(), "boss": human()}


@pytest.mark.parametrize(
    "tools",
    [
        {},
        {"shout": {"call": "shout"}},
        {"shout": {"call": "shout", "approve": {"by": "boss", "when": "false"}}},
    ],
)
@pytest.mark.parametrize("is_sent", [True, False])
async def test_no_graph_drops_an_offered_tools_approval(model, store, tools, is_sent):
    model.will(calls(("shout", {"s": "hi"})))
    text = yaml_of(
        {"a": {"tools": "shout"}, **SEATS}, tools=tools or ({} if is_sent else {"shout": "shout"})
    )
    async with Engine(store, config=OFFER) as engine:
        graph = (await engine.put_graph(text)).name if is_sent else Graph.parse(text)
        assert (await question(engine, graph)).speaker == "boss"


@pytest.mark.parametrize(
    ("seats", "approve", "words"),
    [
        ({"me": human()}, None, "unknown seat 'boss'"),
        ({"boss": {}}, None, "unknown seat 'boss'"),
        (SEATS, {"by": "me"}, "the server has 'boss' approve"),
        (SEATS, {"by": "boss", "when": "args.s.split('').size() > 1"}, "cannot be long, loop"),
    ],
)
async def test_a_graph_that_is_sent_cannot_go_round_it(model, store, seats, approve, words):
    tools = {"loud": {"call": "shout", "approve": approve}}
    async with Engine(store, config=OFFER) as engine:
        with pytest.raises(GraphError, match=words):
            await engine.put_graph(yaml_of({"a": {"tools": "loud"}, **seats}, tools=tools))


GUARDED = {"call": "bank:pay", "approve": {"by": "boss"}}
SERVER = {"url": "http://127.0.0.1:1/mcp"}
RULE = {"to": "pay", "through": "boss"}


def load(tools, **keys):
    speakers = {"me": human(), "a": {"tools": list(tools)}, "boss": human(), **keys.pop("more", {})}
    return graph_of(speakers, tools=tools, transitions={"me": "a"}, **keys)


@pytest.mark.parametrize(
    ("tools", "keys", "words"),
    [
        ({"pay": GUARDED, "send": "bank:pay"}, {}, "'send' is the tool 'pay' again"),
        (
            {"pay": {"mcp": SERVER | {"only": "x"}, "approve": "boss"}, "all": {"mcp": SERVER}},
            {},
            "again",
        ),
        ({"pay": GUARDED | {"approve": "a"}}, {}, "unknown seat 'a'"),
        ({"pay": GUARDED | {"approve": {"by": "boss", "when": "text == ''"}}}, {}, "cannot work"),
        ({"pay": GUARDED | {"approve": {"by": "boss", "when": "vars.x"}}}, {}, "unknown variable"),
        (
            {"pay": "bank:pay"},
            {"rules": RULE},
            "without the approval of 'boss': me -> a calls pay;",
        ),
        ({"pay": GUARDED, "send": GUARDED | {"approve": "me"}}, {"rules": RULE}, "a calls send"),
        (
            {"pay": GUARDED | {"approve": {"by": "boss", "when": "args.n > 1"}}},
            {"rules": RULE},
            "a calls pay while 'args.n > 1' is false",
        ),
    ],
)
def test_a_way_round_an_approval_does_not_load(tools, keys, words):
    with pytest.raises(GraphError, match=words):
        load(tools, **keys)


@pytest.mark.parametrize(
    ("own", "childs", "words"),
    [
        (GUARDED, "bank:pay", "only one has it approved"),
        ("bank:pay", GUARDED, "only one has it approved"),
        (
            GUARDED,
            GUARDED | {"approve": {"by": "boss", "when": "false"}},
            "me -> team -> b calls send",
        ),
    ],
)
def test_nor_does_one_through_a_child(own, childs, words):
    child = graph_of(
        {"b": {"tools": "send"}, "boss": human()}, tools={"send": childs}, name="child"
    )
    speakers = {"me": human(), "a": {"tools": "pay"}, "boss": human(), "team": child}
    with pytest.raises(GraphError, match=words):
        graph_of(speakers, tools={"pay": own}, rules=RULE)


@pytest.mark.parametrize(
    ("tools", "words"),
    [
        ({"t": {"call": "shout", "approve": "me"}}, "the config has 'boss' approve"),
        ({"t": "shout", "u": "string:capwords"}, "'u' is another again"),
    ],
)
async def test_a_graph_that_goes_round_the_configs_approval_does_not_start(
    model, store, tools, words
):
    async with Engine(store, config=OFFER) as engine:
        with pytest.raises(RefusedError, match=words):
            await engine.create(graph_of({"a": {"tools": list(tools)}, **SEATS}, tools=tools))


def test_a_rule_about_a_tool_holds_and_survives_renaming_the_seat():
    graph = load({"pay": GUARDED}, rules=RULE).with_speaker("boss", name="chief")
    assert (graph.speakers[-1], graph.warnings) == ("chief", ())


async def test_replay_export_and_draw_show_it(model, store):
    def write(when):
        tool = {"call": "string:capwords", "approve": {"by": "boss", "when": when}}
        speakers = {"a": {"tools": "t"}, "boss": human()}
        Path("g.yaml").write_text(yaml_of(speakers, tools={"t": tool}, transitions={"a": "END"}))

    write("args.s == 'hi'")
    model.will(calls(("t", {"s": "hi"})), "Done.")
    async with Engine(store) as engine:
        approval = (await question(engine, Graph.load("g.yaml"))).approval
        await engine.decide_approval("c", approval.id, True, author="Max")
        await settle(engine)
    assert json.loads(approval.arguments) == {"s": "hi", "sep": None}
    assert "boss (Max) approved" in (await nextspeaker("export", "c", "--store", store)).out
    assert "approval of t if" in (await nextspeaker("draw", "g.yaml")).out
    assert (await nextspeaker("replay", "g.yaml", "--store", store)).code == 0
    write("args.s == 'ho'")
    result = await nextspeaker("replay", "g.yaml", "--store", store)
    assert "was: asks boss before it runs t; now: runs t unasked" in result.out
