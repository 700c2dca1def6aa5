"""The text that the engine adds to prompts."""

import re

import pytest
import yaml

from nextspeaker import Engine, Graph, GraphError
from nextspeaker.authoring.spec import PromptSpec
from nextspeaker.plan.wording import PARTS
from support.conversations import EXAMPLES, graph_of, human, models, play, settle
from support.processes import nextspeaker

PAGE = (EXAMPLES.parent / "docs/reference/models.md").read_text().split("\n## Prompts\n")[1]
DEPARTMENTS = {name: human(description=f"All about {name}") for name in ("pay", "post", "tech")}


def desk(bot=None, edges=tuple(DEPARTMENTS), **keys):
    speakers = {"me": human(sets="n"), "bot": bot or {}, **DEPARTMENTS}
    transitions = {"me": "bot", "bot": ["me", *edges], **dict.fromkeys(DEPARTMENTS, "me")}
    return graph_of(speakers, transitions=transitions, variables={"n": 0}, **keys)


def said_by(role, request):
    return [it["content"] for it in request["messages"] if it["role"] == role]


async def test_the_manual_shows_what_is_really_sent(model, store):
    graph, shown = re.findall(r"```(?:yaml|text)\n(.*?)```", PAGE, re.DOTALL)[:2]
    model.will("NEXT: shipping")
    async with Engine(store) as engine:
        await engine.create(Graph.parse(graph), conversation_id="c")
        await engine.post("c", "Where is my parcel?")
        await settle(engine)
    assert (await nextspeaker("show", "c", "--prompt", "2", "--store", store)).out == shown


def test_the_manual_has_every_part_and_every_part_has_a_key():
    assert yaml.safe_load(re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]) == {"prompt": PARTS}
    assert PromptSpec.model_fields.keys() == {*PARTS, "examples"}


async def test_a_prompt_starts_with_the_last_one_even_as_edges_open(engine, model):
    graph = desk(edges=["pay", "post", {"to": "tech", "when": "vars.n > 0"}])
    model.otherwise = lambda _: "Well. NEXT: me"
    await engine.create(graph, conversation_id="c")
    for number in range(2):
        await engine.post("c", "Hi", variables={"n": number})
        await settle(engine)
    first, second = model.prompt(0), model.prompt(1)
    assert second.startswith(first.removesuffix("\n\nNEXT can be me, pay or post."))
    assert "tech" not in first
    assert second.endswith("- All about tech -> NEXT: tech\nNEXT can be me, pay, post or tech.")


async def test_instructions_that_can_change_come_last(engine, model):
    model.will("NEXT: me")
    await engine.ask(desk({"instructions": "The count is {{n}}."}), "Hi")
    assert said_by("system", model.requests[0])[0].endswith("The count is 0.")


@pytest.mark.parametrize(
    ("graph", "examples"),
    [
        (desk(), 4),
        (desk(edges=["pay", "post"]), 1),
        (desk(prompt={"examples": False}), 0),
        (desk({"prompt": {"examples": True}}, prompt={"examples": False}), 4),
        (desk({"routing": {"hints": False}}), 0),
        (desk({"tools": [lambda: "Now."]}), 0),
        (desk({"model": {"context_tokens": 512}}), 0),
        (graph_of({"me": human(), "bot": {}}), 0),
        (graph_of({"me": human(), "bot": {}}, prompt={"examples": True}), 1),
    ],
)
async def test_who_is_shown_examples(engine, model, graph, examples):
    model.otherwise = lambda _: "Hello. NEXT: me"
    await engine.ask(graph, "Hi")
    assert len(said_by("assistant", model.requests[0])) == examples
    assert ("only examples" in model.prompt(0)) == bool(examples)


async def test_its_own_turns_show_who_spoke_next_however_far_back_they_are_read(model, store):
    graph = graph_of(
        models("a", "b", "c"),
        transitions={"a": "b", "b": "c", "c": "a"},
        memory="full",
        limits={"max_turns": 100},
    )
    model.otherwise = lambda _: "Words."
    async with Engine(store) as engine:
        await play(engine, graph)
        assert (await engine.get_prompt("c", 100)).exact
    assert said_by("assistant", model.requests[-1])[1:] == ["Words.\nNEXT: b"] * 33


async def test_a_speakers_wording_is_laid_over_the_graphs(engine, model):
    parts = dict.fromkeys(PARTS, "") | {"name": "Du bist {{speaker}}.", "choose": "Wer?"}
    own = {"choose": "Wähle: {{ names }}. {{literal.names}}"}
    model.will("Hallo. NEXT: me")
    await engine.ask(desk({"prompt": own}, prompt=parts | {"examples": False}), "{{speaker}}")
    assert (
        model.prompt()
        == "Du bist bot.\nme: «{{speaker}}»\n\nWähle: me, pay, post or tech. {{names}}"
    )


@pytest.mark.parametrize("system_role", [True, False])
async def test_with_every_part_removed_no_message_is_empty(engine, model, system_role):
    model.will("Alone.")
    keys = {"prompt": dict.fromkeys(PARTS, ""), "model": {"system_role": system_role}}
    await play(engine, graph_of(models("a"), **keys))
    assert model.requests[0]["messages"] == [{"role": "user", "content": "It is your turn, a."}]


async def test_the_select_steps_text_can_be_replaced(engine, model):
    model.will("No hint.", "me")
    await engine.ask(desk(prompt={"select": "Pick:\n{{choices}}"}), "Hi")
    assert said_by("system", model.requests[1])[0].startswith("Pick:\n- me\n- pay: All about pay")


def test_a_placeholder_that_a_part_does_not_have_is_an_error_with_its_line():
    with pytest.raises(GraphError, match=r":3: unknown placeholder 'name'.*did you mean 'names'"):
        Graph.parse("speakers: {a: {}}\nprompt:\n  choose: Say {{name}}\n")
