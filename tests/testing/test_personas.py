"""Live cases in which a model plays a person."""

from support.cases import failures, passes, write
from support.model_server import Refusal, calls

CHAT = """
speakers: {customer: {kind: human}, clerk: {instructions: Be brief.}}
transitions: {customer: [clerk], clerk: [customer]}
"""


async def test_it_goes_on_from_its_replies_and_is_counted_apart(model):
    model.will("Which order?", 'customer: "Order 77."', "Refunded.", "Done.")
    case = """says: {customer: [I want a refund]}
        persona: {customer: Your order is 77.}
        expect: {said: {customer: Order 77}, end: terminated}"""
    run = await passes(CHAT.replace("[clerk]", "[clerk, END]"), case, live=True)
    assert run.turns[2].text == "Order 77."
    assert (run.usage.model_calls, run.persona_usage.model_calls) == (2, 2)
    assert all(it in model.prompt(1) for it in ("Your order is 77.", "Which order?"))
    assert "Your order is 77." not in model.prompt(2)


async def test_one_that_never_leaves_is_stopped(model):
    model.otherwise = lambda body: "And you?"
    run = await passes(CHAT, "persona: Chatty.\nexpect: {waiting: customer}", live=True)
    assert len(run.path) == 20


async def test_it_hears_only_what_its_seat_hears(model):
    graph = """
speakers: {aside: {audience: [aside]}, customer: {kind: human}}
transitions: {aside: customer}
"""
    model.will("Hello.")
    case = "says: {aside: [A secret]}\npersona: Curious.\nexpect: {end: completed}"
    await passes(graph, case, live=True)
    assert "secret" not in model.prompt()


async def test_it_decides_on_calls_and_fills_in_forms(model):
    write("till.py", "def pay(euros: int): ...")
    graph = """
speakers:
  clerk: {tools: [pay]}
  boss: {kind: human, output: {stars: integer}, require_next: true}
transitions: {clerk: boss, boss: [clerk, END]}
tools: {pay: {call: "till:pay", approve: {by: boss}}}
"""
    model.will(
        calls(("pay", {"euros": 5})),
        '{"text": "Too much.", "approve": false}',
        "Sorry.",
        'Well: {"data": {"stars": 2}, "next": "END"}',
    )
    case = "persona: Mean.\nresults: {pay: []}\nexpect: {called: [pay], ran: [], end: terminated}"
    assert (await passes(graph, case, live=True)).turns[-1].data == {"stars": 2}


async def test_a_model_that_fails_fails_the_case(model):
    model.will(Refusal(404, "no such model"))
    [(line, message)] = await failures(CHAT, "persona: Shy.\nexpect: {refused: 0}", live=True)
    assert (line, message.startswith("the persona's model failed")) == (3, True)
