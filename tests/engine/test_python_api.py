import asyncio
from pathlib import Path

import pytest

from nextspeaker import Engine, Graph, GraphError, InvalidInputError, UnavailableError
from support.conversations import graph_of, human, outline, yaml_of
from support.model_server import Refusal


async def test_a_chat_keeps_its_history(engine, model):
    model.will("Hello, Ada.", "Ada.")
    chat = Graph.chat("Be brief.")
    assert (await engine.ask(chat, "I am Ada.", conversation_id="c")).text == "Hello, Ada."
    assert (await engine.ask(chat, "Who am I?", conversation_id="c")).text == "Ada."
    assert all(words in model.prompt() for words in ("Be brief.", "I am Ada.", "Hello, Ada."))
    assert "NEXT" not in model.prompt()


async def test_a_graph_is_a_function_from_text_to_a_message(engine):
    graph = graph_of({"a": lambda turn: turn.task.upper(), "b": ["TERMINATE"]})
    answer = await engine.ask(graph, "quiet")
    assert (answer.speaker, answer.text) == ("a", "QUIET")


async def test_asking_raises_when_there_is_no_answer_and_can_be_tried_again(engine, model):
    model.will(*[Refusal(503)] * 3, "Late.", "Now.")
    with pytest.raises(UnavailableError, match="HTTP 503"):
        await engine.ask(Graph.chat(), "Hi", conversation_id="c")
    assert (await engine.ask(Graph.chat(), "Well?", conversation_id="c")).text == "Now."


async def test_stepping(engine):
    graph = graph_of({"a": ["One."], "b": ["Two. TERMINATE"]})
    assert (await engine.create(graph, conversation_id="c", paused=True)).turns == 0
    assert outline(await engine.step("c"))[1:] == ["a: One.", "a -> b (only)", "paused (requested)"]
    assert outline(await engine.step("c"))[1:] == ["b: Two.", "ended (terminated)"]


async def test_graphs_that_differ_only_in_their_closures_do_not_mix(engine):
    def greeter(name):
        return graph_of({"me": human(), "bot": lambda _: name})

    for name in "xy":
        await engine.create(greeter(name), conversation_id=name)
    for name in "xy":
        assert (await engine.ask(greeter(""), "Hi", conversation_id=name)).text == name


async def test_a_speaker_can_be_overridden_for_one_use(engine, model):
    model.will("Arr.")
    chat = Graph.chat("Be polite.")
    pirate = chat.with_speaker("assistant", name="Flint", instructions="Be a pirate.")
    assert (await engine.ask(pirate, "Hi")).speaker == "Flint"
    assert "Be a pirate." in model.prompt()
    assert chat.version == Graph.chat("Be polite.").version


def test_renaming_reaches_every_key_that_names_the_speaker():
    def graph(name):
        return graph_of(
            {"me": human(timeout=1, on_timeout=name), name: {"instructions": "old"}, "z": ["old"]},
            start=name,
            teams={"old": ["me", name]},
            transitions={name: {"to": name, "max": 2}, "z": "*"},
            forbidden={"z": name},
            routing={"on_missing": [{"fallback": name}]},
        )

    assert graph("old").with_speaker("OLD", name="new").version == graph("new").version
    with pytest.raises(InvalidInputError, match="already a speaker 'me'"):
        graph("old").with_speaker("old", name="me")


def test_python_and_yaml_say_the_same():
    speakers, keys = {"a": {"instructions": "x"}, "b": human()}, {"transitions": {"a": "b"}}
    assert graph_of(speakers, **keys).version == Graph.parse(yaml_of(speakers, **keys)).version
    with pytest.raises(GraphError, match="unknown key 'transition'; did you mean 'transitions'"):
        Graph(speakers=speakers, transition={})


async def test_questions_asked_at_once_each_get_their_own_answer(engine):
    echo = graph_of({"me": human(), "bot": lambda turn: turn.messages[-1].text})
    answers = await asyncio.gather(*(engine.ask(echo, text, conversation_id="c") for text in "xyz"))
    assert [answer.text for answer in answers] == list("xyz")


@pytest.mark.parametrize("given", [["desk.yaml"], "desk.yaml", [{"speakers": {}}], Graph.chat()])
def test_graphs_that_are_not_a_list_of_graphs_are_refused_with_an_example(given):
    with pytest.raises(InvalidInputError, match=r"a list such as \[Graph\.load"):
        Engine(":memory:", graphs=given)


@pytest.mark.parametrize("given", [Path("desk.yaml"), b"speakers: {}", None, Graph.chat()])
async def test_a_graphs_text_must_be_text(given):
    refusal = pytest.raises(InvalidInputError, match="yaml must be the text of a graph")
    with refusal:
        Graph.parse(given)
    async with Engine(":memory:") as engine:
        for method in (engine.put_graph, engine.check_graph):
            with refusal:
                await method(given)
