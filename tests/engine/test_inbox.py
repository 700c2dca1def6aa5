"""A seat's inbox has the groups that wait for it, among those that wait for it alone."""

import pytest

from support.conversations import first, graph_of, human, play, settle
from support.group_graphs import group
from support.model_server import Gate, calls, says
from support.stores import on_both_stores, query

pytestmark = on_both_stores

ALONE = graph_of({"Ann": human()}, name="alone")
SIGNERS = graph_of(
    {"board": group("Ann", "bob", "eve", join=2), "Ann": human(), "bob": human(), "eve": human()},
    name="signers",
)


async def inbox(engine, seat, **filters):
    page = await engine.list_conversations(awaiting=seat, with_total_size=True, **filters)
    assert page.total_size == len(page)
    return [it.id for it in page]


async def inboxes_with(engine, conversation_id, seats=("ann", "bob", "eve")):
    return [seat for seat in seats if conversation_id in await inbox(engine, seat)]


async def test_a_group_is_listed_for_each_seat_until_it_replies_or_the_group_joins(engine):
    await play(engine, SIGNERS)
    assert await inboxes_with(engine, "c") == ["ann", "bob", "eve"]
    await engine.post("c", "Yes.", speaker="ann")
    assert await inboxes_with(engine, "c") == ["bob", "eve"]
    await engine.post("c", "Yes.", speaker="eve")
    assert await inboxes_with(engine, "c") == []


async def test_seats_come_and_go_while_a_model_works(engine, model):
    model.will_as("slow", says(gate := Gate(), "Done."))
    model.will_as("payer", calls(("pay", {})), "Paid.")
    graph = graph_of(
        {
            "board": group("slow", "payer", "ann"),
            "slow": {},
            "payer": {"tools": "pay"},
            "ann": human(),
            "bob": human(),
        },
        tools={"pay": {"call": lambda: "paid", "approve": "bob"}},
    )
    await engine.create(graph, conversation_id="c")
    async for event in engine.watch("c"):
        if event.waiting and (approval := event.waiting.approval):
            break
    assert await inboxes_with(engine, "c") == ["ann", "bob"]
    assert await inbox(engine, "ann", status="running") == ["c"]
    await engine.decide_approval("c", approval.id, True)
    assert await inboxes_with(engine, "c") == ["ann"]

    await first(engine.watch("c"), "member_replied")
    await gate.reached.wait()
    gate.open()
    await settle(engine)
    assert await inbox(engine, "ann", status="running") == []
    assert await inbox(engine, "ann", status="waiting") == ["c"]


async def test_a_member_that_is_taken_over_is_awaited_until_it_is_handed_back(engine, model):
    model.otherwise = lambda body: says(Gate())
    await engine.create(graph_of({"board": group("a", "b"), "a": {}, "b": {}}), conversation_id="c")
    await engine.take_over("c", "Ada", ["a"])
    assert await inboxes_with(engine, "c", "ab") == ["a"]
    await engine.hand_back("c")
    assert await inboxes_with(engine, "c", "ab") == []


async def test_a_seat_within_a_member_graph_is_awaited_by_the_child_alone(engine):
    await play(engine, graph_of({"board": group("team", "bob"), "team": ALONE, "bob": human()}))
    assert (await inbox(engine, "ann"), await inbox(engine, "bob")) == (["c/1.2"], ["c"])


@pytest.mark.parametrize("order_by", ["create_time", "update_time"])
async def test_pages_mix_groups_and_lone_seats_in_one_order(engine, order_by):
    for number, kind in enumerate("ggglllglglgg"):
        await play(engine, SIGNERS if kind == "g" else ALONE, conversation_id=f"c{number}")
    await engine.post("c1", "Yes.", speaker="bob")
    everything = await engine.list_conversations(order_by=order_by)
    paged, token = [], ""
    for _ in range(6):
        page = await engine.list_conversations(
            awaiting="ann", order_by=order_by, page_size=2, page_token=token, with_total_size=True
        )
        assert page.total_size == 12
        paged, token = [*paged, *page], page.next_page_token
    assert (paged, token) == (everything, "")


async def test_other_filters_and_the_tenant_apply_to_groups(engine):
    early = await engine.create(SIGNERS, conversation_id="early")
    await play(engine, SIGNERS, conversation_id="late", task="Refund.", labels={"shop": "1"})
    await engine.post("late", "Yes.", speaker="bob", author="Bo")
    await play(engine.for_tenant("acme"), SIGNERS, conversation_id="theirs")
    assert await inbox(engine, "ann", graph="signers") == ["late", "early"]
    assert await inbox(engine, "ann", graph="alone") == []
    assert await inbox(engine, "ann", labels={"shop": "1"}) == ["late"]
    assert await inbox(engine, "ann", query="refund") == ["late"]
    assert await inbox(engine, "ann", updated_after=early.update_time) == ["late"]
    assert await inbox(engine.for_tenant("acme"), "ann") == ["theirs"]


async def test_a_fork_is_listed_and_what_is_cancelled_or_deleted_is_not(engine, store):
    events = await play(engine, SIGNERS)
    await engine.fork("c", events[-1].seq, fork_id="fork")
    assert await inbox(engine, "eve") == ["fork", "c"]
    await engine.cancel("c")
    assert await inbox(engine, "eve") == ["fork"]
    await engine.delete("fork")
    assert query(store, "SELECT * FROM group_seats") == []
