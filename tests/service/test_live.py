"""`make test-live`: the examples, through `serve`, against a real model."""

import os
import re
import shutil

import pytest

from nextspeaker import Graph
from nextspeaker.api.hosting.graphs import plan_of
from support.conversations import EXAMPLES, bodies, human, outline, play, settle, spoke, yaml_of

pytestmark = [pytest.mark.live, pytest.mark.timeout(1800)]


@pytest.mark.parametrize("name", ["hub_and_spoke", "debate"])
async def test_a_real_model_stays_on_the_graph(servers, tmp_path, name):
    assert os.environ.get("OPENAI_BASE_URL"), "set OPENAI_BASE_URL and NEXTSPEAKER_MODEL"
    path = tmp_path / f"{name}.yaml"
    path.write_text((EXAMPLES / path.name).read_text() + "model: {max_output_tokens: 150}\n")
    server = await servers.start("--graphs", path)
    events = await play(server.client, name)
    print("", *outline(events), sep="\n")

    assert events[-1].ended, events[-1]
    assert events[-1].ended.usage.output_tokens > 0
    assert bodies(events, "delta")
    edges = plan_of(Graph.load(path)).edges
    assert all(it.next in edges[it.speaker] for it in bodies(events, "handoff"))


async def test_fifteen_turns_with_a_history_too_long_for_a_small_model(servers):
    speakers = {
        "cook": {"instructions": "Suggest a dish in one sentence."},
        "critic": {"instructions": "Judge the dish in one sentence."},
        "waiter": {"instructions": "Name a price in one sentence."},
    }
    edges = {"cook": ["critic", "waiter"], "critic": "cook", "waiter": ["cook"], "never": "END"}
    keys = {"memory": "full", "model": {"max_output_tokens": 60}, "limits": {"max_turns": 16}}
    server = await servers.start()
    await server.client.put_graph(yaml_of({**speakers, "never": {}}, transitions=edges, **keys))
    pantry = " ".join(f"Shelf {n} holds {n % 9} onions." for n in range(600))
    events = await play(server.client, "test", task="Plan a dinner.", opening=pantry)
    print("", *outline(events)[1:], sep="\n")

    assert events[-1].ended.reason == "max_turns"
    assert all(it.next in edges[it.speaker] for it in bodies(events, "handoff"))
    labels = re.compile("(?:cook|critic|waiter): *[«‹]")
    assert not any(len(labels.findall(it.text)) > 2 for it in bodies(events, "message"))
    failures = [line for line in server.logs if line["event"] == "model call failed"]
    overflows = [line for line in server.logs if line["event"].startswith("prompt too long")]
    print(*failures, *overflows, sep="\n")
    refusals = [line for line in failures if line["status"]]  # an empty reply is only retried
    assert len(refusals) == len(overflows)


async def test_the_support_desk_looks_an_order_up_with_a_real_tool_call(servers, tmp_path):
    """It needs a model that can call tools."""
    shutil.copy(EXAMPLES / "shop.py", tmp_path)
    path, model = tmp_path / "desk.yaml", "model: {temperature: 0, max_output_tokens: 150}\n"
    path.write_text((EXAMPLES / "support_desk.yaml").read_text() + model)
    client = (await servers.start("--graphs", path)).client
    await play(client, "desk")
    await client.post("c", "Please look up my order. Its number is 77.", next="billing")
    events = await settle(client)
    print("", *outline(events), sep="\n")

    returned = bodies(events, "tool_returned")[0]
    assert (returned.tool, returned.result) == (
        "find_order",
        "Order 77: Espresso machine, 129.00 euros.",
    )
    conversation = await client.get("c")
    assert conversation.variables == {"order": "77", "amount": 129}
    assert "billing" in spoke(events)
    assert conversation.paused is None


DEPARTMENTS = {
    "billing": "Invoices, charges, payments and refunds",
    "technical": "Errors, crashes, logging in, and anything that does not work",
    "shipping": "Parcels, deliveries, tracking and addresses",
    "sales": "Prices, plans, discounts and buying something new",
}
# Written for this test, and labelled, by a language model.
QUESTIONS = {
    "billing": [
        "I was charged twice this month.",
        "Can you send me the invoice for March?",
        "I want my money back for the last payment.",
        "Why is there a 12 euro fee on my card?",
        "My bank transfer does not show on my account.",
    ],
    "technical": [
        "The app crashes when I open it.",
        "I cannot log in any more.",
        "I get error 500 when I save.",
        "The screen stays black after the update.",
        "Syncing has stopped working on my laptop.",
    ],
    "shipping": [
        "Where is my parcel?",
        "Please deliver to my new address.",
        "The courier left my box at the wrong house.",
        "My tracking number has not moved for a week.",
        "Can it be delivered on Saturday?",
    ],
    "sales": [
        "How much is the business plan?",
        "Is there a discount for students?",
        "We would like to buy 50 licences.",
        "Which plan suits a team of ten?",
        "Can I get a quote for next year?",
    ],
}
EXAMPLES_OF_WORK = [
    ("My order has not arrived.", "a delivery", "shipping"),
    ("The website freezes.", "a fault", "technical"),
    ("What does the premium version cost?", "buying", "sales"),
    ("My bill is wrong.", "a payment", "billing"),
]
FRONT_DESK = {
    "instructions": "You are a front desk. You never answer questions: you pass each customer to "
    "the right team. Examples:"
    + "".join(
        f'\n{said} {{"text": "That is about {topic}, so I will pass you to {team}.", '
        f'"next": "{team}"}}'
        for said, topic, team in EXAMPLES_OF_WORK
    ),
    "output": {"text": "string"},
    "model": {"temperature": 0, "max_output_tokens": 120},
}
NOT_CLEAN = re.compile(r"[{}«»<>]|next:|terminate|json|^\w+:", re.IGNORECASE)


async def test_a_typed_front_desk_hands_off_legally_and_speaks_cleanly(servers):
    speakers = {"customer": human(), "desk": FRONT_DESK}
    speakers |= {name: human(description=it) for name, it in DEPARTMENTS.items()}
    edges = {"customer": "desk", "desk": list(DEPARTMENTS), **dict.fromkeys(DEPARTMENTS, "END")}
    client = (await servers.start()).client
    await client.put_graph(yaml_of(speakers, transitions=edges))
    right = clean = asked = 0
    for department, questions in QUESTIONS.items():
        for question in questions:
            name = str(asked := asked + 1)
            text = (await client.ask("test", question, conversation_id=name)).text
            handoff = bodies(await settle(client, name), "handoff")[-1]
            print(f"\n{question} -> {handoff.next}: {text}", end="")
            assert handoff.decided_by == "hint"
            assert (await client.get(name)).usage.model_calls == 1
            right += handoff.next == department
            clean += len(text.split()) > 2 and question not in text and not NOT_CLEAN.search(text)
    print(f"\nOf {asked}: {right} to the right department, {clean} in clean words")
    assert right >= asked * 3 / 4
    assert clean >= asked * 9 / 10


async def test_the_help_desk_cites_a_page_and_recalls_an_earlier_conversation(servers, tmp_path):
    (config := tmp_path / "config.yaml").write_text("embeddings: {local: Xenova/all-MiniLM-L6-v2}")
    shutil.copytree(EXAMPLES / "help", tmp_path / "help")
    text = (EXAMPLES / "help_desk.yaml").read_text()
    (path := tmp_path / "help_desk.yaml").write_text(text + "model: {temperature: 0}\n")
    client, ada = (
        (await servers.start("--graphs", path, "--config", config)).client,
        {"customer": "42"},
    )

    first = await client.ask(
        "help_desk", "I bought the Wren kettle. How do I remove limescale?", labels=ada
    )
    refund = await client.ask("help_desk", "How long until I get my money back?", labels=ada)
    again = await client.ask("help_desk", "Which kettle did I buy?", labels=ada)
    print("", *(f"{it.text} {it.sources}" for it in (first, refund, again)), sep="\n")

    assert "vinegar" in first.text
    assert "five" in refund.text
    assert "returns.md" in [it.document_id for it in refund.sources]
    assert ("Wren" in again.text, "Heron" in again.text) == (True, False)
