"""Reminding a speaker of older messages."""

from nextspeaker import Engine, Graph
from support.conversations import bodies, graph_of, human, settle
from support.model_server import Gate, says
from support.stores import on_both_stores, query

pytestmark = on_both_stores

ANN = {"customer": "ann"}


def desk(**memory):
    memory = {"recall": {"by": "customer", "top_k": 2}, **memory}
    return graph_of({"customer": human(), "clerk": {"memory": memory}})


async def tell(engine, model, text, conversation_id, labels=ANN, graph=None):
    model.will("Noted.")
    await engine.ask(graph or desk(), text, conversation_id=conversation_id, labels=labels)


async def test_a_customer_who_comes_back_is_remembered_and_no_other(engine, model, store):
    await tell(engine, model, "My dog is a beagle.", "first")
    await tell(engine, model, "My dog is a poodle.", "bobs", {"customer": "bob"})
    await tell(engine, model, "My dog is a corgi.", "nobodys", {})
    await tell(engine.for_tenant("other"), model, "My dog is a husky.", "first")
    await tell(engine, model, "Which food suits my dog?", "c")
    assert "customer: «My dog is a beagle.»" in model.prompt()
    assert not {"poodle", "corgi", "husky"} & set(model.prompt().replace(".", " ").split())
    [retrieved] = bodies(await settle(engine), "retrieved")
    assert (retrieved.recalled[0].conversation_id, retrieved.recalled[0].seq) == ("first", 3)
    assert sum("beagle" in str(body) for (body,) in query(store, "SELECT body FROM events")) == 1


async def test_conversations_without_the_label_share_nothing(engine, model):
    await tell(engine, model, "My dog is a corgi.", "one", {})
    await tell(engine, model, "Which food suits my dog?", "c", {})
    assert "corgi" not in model.prompt()


async def test_what_has_left_the_window_comes_back_once(engine, model):
    graph = desk(kind="message_buffer", max_messages=3, recall=True)
    for text in (
        "My dog is a beagle.",
        "It rains.",
        "My dog is a beagle.",
        "It snows.",
        "Dog food?",
    ):
        await tell(engine, model, text, "c", {}, graph)
    assert model.prompt(2).count("beagle") == model.prompt().count("beagle") == 1
    assert "Earlier, on" in model.prompt()


async def test_the_answer_to_an_earlier_question_is_recalled_though_it_shares_no_word(
    engine, model
):
    model.will("Use 4711.")
    await engine.ask(desk(), "What is the door code?", labels=ANN)
    await tell(engine, model, "Tell me the door code again.", "c")
    assert "clerk: «Use 4711.»" in model.prompt()


async def test_of_a_long_message_the_part_that_matters_is_shown(engine, model):
    await tell(engine, model, "Filler. " * 900 + "My dog is a beagle. " + "Filler. " * 900, "first")
    await tell(engine, model, "Which food suits my dog?", "c")
    assert "My dog is a beagle." in model.prompt()
    assert len(model.prompt()) < 3000


async def test_a_function_is_given_what_was_recalled(engine, model):
    await tell(engine, model, "My dog is a beagle.", "first")
    clerk = {
        "kind": "function",
        "call": lambda turn: turn.recalled[0].text,
        "memory": {"recall": "customer"},
    }
    graph = graph_of({"customer": human(), "vet": clerk})
    assert (await engine.ask(graph, "My dog?", labels=ANN)).text == "My dog is a beagle."


async def test_what_was_said_about_a_customer_in_a_graph_without_them_is_not_recalled(
    engine, model
):
    inside = graph_of({"investigator": human(), "manager": ["Noted."]})
    await engine.ask(inside, "Her dog is a fraud.", labels=ANN)
    await tell(engine, model, "Which food suits my dog?", "c")
    assert "fraud" not in model.prompt()


async def test_a_team_and_its_parent_recall_only_their_own_though_they_share_a_name(engine, model):
    clerk = {"memory": {"recall": "customer"}}
    team = Graph(name="team", speakers={"clerk": clerk}, transitions={"clerk": "END"})
    speakers = {
        "customer": human(),
        "clerk": clerk,
        "team": {"kind": "graph", "graph": team, "audience": "team"},
    }
    graph = graph_of(
        speakers, transitions={"customer": "clerk", "clerk": "team", "team": "customer"}
    )
    model.will("Ask about the price.", "The price hides a margin.", "The price again.", "Same.")
    for text in ("My card is 4111, so what price?", "And the price?"):
        await engine.ask(graph, text, labels=ANN)
    assert ("4111" in model.prompt(2), "margin" in model.prompt(2)) == (True, False)
    assert ("4111" in model.prompt(3), "margin" in model.prompt(3)) == (False, True)


async def test_what_a_small_context_pushes_out_is_recalled_and_what_it_keeps_is_not(engine, model):
    clerk = {"memory": {"kind": "full", "recall": True}, "model": {"context_tokens": 1200}}
    graph = graph_of({"customer": human(), "clerk": clerk})
    await tell(engine, model, "My dog is a beagle.", "c", {}, graph)
    for number in range(12):
        await tell(engine, model, f"It rains on day {number}. " * 15, "c", {}, graph)
        await tell(engine, model, "Which dog?", "c", {}, graph)
        assert model.prompt().count("beagle") == 1
    assert "Earlier, on" in model.prompt()


async def test_what_was_erased_during_a_turn_is_not_shown_again(store, model):
    async with Engine(store) as engine:
        await tell(engine, model, "My dog is a beagle.", "first")
        model.will(says(gate := Gate(), "lost"), "Any.")
        await engine.create(desk(), conversation_id="c", labels=ANN)
        await engine.post("c", "Which food suits my dog?")
        await gate.reached.wait()
        await engine.pause("c")
        await engine.delete("first")
        await engine.create(desk(), conversation_id="first", labels={"customer": "bob"})
        await engine.post("first", "My dog is a poodle.", keep_floor=True)
        await engine.search_messages("poodle")
        await engine.resume("c")
        await settle(engine)
    assert "beagle" in model.prompt(-2)
    assert "beagle" not in model.prompt()
    assert "poodle" not in model.prompt()


async def test_a_fork_recalls_from_its_own_copies_once_its_source_is_gone(engine, model):
    graph = desk(kind="message_buffer", max_messages=1, recall=True)
    await tell(engine, model, "My dog is a beagle.", "c", {}, graph)
    await tell(engine, model, "Dog food?", "c", {}, graph)
    last_search = [event.seq for event in await settle(engine) if event.retrieved][-1]
    await engine.fork("c", last_search, fork_id="fork")
    await engine.delete("c")
    model.will("Any.")
    await engine.step("fork")
    assert model.requests[-1]["messages"] == model.requests[-2]["messages"]
    assert "beagle" in model.prompt()
