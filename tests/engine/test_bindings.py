"""Graphs with the same plan each run their own code, in this process and in the next."""

import gc
import shutil
import weakref
from pathlib import Path

import pytest

from nextspeaker import Engine, Graph
from support.conversations import bodies, graph_of, human, play, settle, yaml_of
from support.stores import on_both_stores

pytestmark = on_both_stores


def project(word, name=None, module="own_code"):
    """A folder whose child graph is the same as every other's, but whose code says `word`."""
    (folder := Path(word)).mkdir()
    (file := folder / f"{module.replace('.', '/')}.py").parent.mkdir(exist_ok=True)
    file.write_text(f"def speak(turn): return {word!r}")
    speakers = {"me": human(), "bot": {"kind": "function", "call": f"{module}:speak"}}
    (folder / "child.yaml").write_text(yaml_of(speakers, transitions={"me": "bot"}, name="child"))
    team = {"team": {"kind": "graph", "graph": "child.yaml"}}
    (folder / "parent.yaml").write_text(yaml_of(team, name=name or word))
    return Graph.load(folder / "parent.yaml")


def closures(word, name=None):
    child = graph_of(
        {"me": human(), "bot": lambda _: word}, transitions={"me": "bot"}, name="child"
    )
    return graph_of({"team": child}, name=name or word)


async def answer(engine, conversation_id):
    await engine.post(conversation_id, "Who?")
    last = (await settle(engine, conversation_id))[-1]
    return (
        last.paused.detail
        if last.paused
        else (await engine.list_messages(conversation_id))[-1].text
    )


async def start(engine, **graphs):
    for name, graph in graphs.items():
        await play(engine, graph, conversation_id=name)


@pytest.mark.parametrize("make", [project, closures])
@pytest.mark.parametrize("restart", [False, True])
async def test_served_graphs_with_the_same_child_run_their_own_code(store, make, restart):
    first = [make("x"), make("y")]
    async with Engine(store, graphs=first) as engine:
        await start(engine, x="x", y="y")
        if not restart:
            assert [await answer(engine, it) for it in "xy"] == ["x", "y"]
            return
    again = first if make is project else [closures("x"), closures("y")]
    async with Engine(store, graphs=again) as engine:
        assert [await answer(engine, it) for it in "xy"] == ["x", "y"]


@pytest.mark.parametrize("make", [project, closures])
async def test_graphs_of_one_version_run_their_own_code_even_beside_a_served_one(store, make):
    served, x, y = (make(word, name="same") for word in ("served", "x", "y"))
    assert served.version == x.version == y.version
    async with Engine(store, graphs=[served]) as engine:
        await start(engine, x=x, y=y, served="same")
        assert [await answer(engine, it) for it in ("x", "y", "served")] == ["x", "y", "served"]


@pytest.mark.parametrize("module", ["own_code", "bare_folder.own_code"])
async def test_a_new_process_finds_each_conversations_own_folder(store, module):
    served, x, y = (project(word, "same", module) for word in ("served", "x", "y"))
    async with Engine(store) as engine:
        await start(engine, x=x, y=y)
    async with Engine(store, graphs=[served]) as engine:
        assert [await answer(engine, it) for it in "xy"] == ["x", "y"]


async def test_two_children_of_one_graph_run_their_own_code(store):
    both = graph_of(
        {"first": project("x"), "second": project("y")}, transitions={"first": "second"}
    )
    async with Engine(store) as engine:
        await start(engine, c=both)
    async with Engine(store) as engine:
        assert [await answer(engine, "c") for _ in range(2)] == ["x", "y"]


async def test_a_graph_that_was_sent_runs_the_code_of_the_served_graph_that_it_names(store):
    graphs = [project("x"), project("y")]
    async with Engine(store, graphs=graphs) as engine:
        for name in "xy":
            await engine.put_graph(yaml_of({"a": {"kind": "graph", "graph": name}}, name=name * 2))
    async with Engine(store, graphs=graphs) as engine:
        await start(engine, x="xx", y="yy")
        assert [await answer(engine, it) for it in "xy"] == ["x", "y"]


async def test_a_served_project_follows_its_name_to_where_it_is_deployed_now(store):
    async with Engine(store, graphs=[project("old", name="desk")]) as engine:
        await start(engine, c="desk")
    async with Engine(store, graphs=[project("new", name="desk")]) as engine:
        assert await answer(engine, "c") == "new"


@pytest.mark.parametrize("is_served", [False, True])
async def test_a_project_whose_folder_is_gone_is_found_where_it_was_last_loaded(store, is_served):
    async with Engine(store) as engine:
        await start(engine, c=project("old", name="desk"))
    shutil.rmtree("old")
    moved = project("new", name="desk")
    async with Engine(store, graphs=[moved] * is_served) as engine:
        await start(engine, **{} if is_served else {"other": moved})
        assert await answer(engine, "c") == "new"


async def test_closures_that_are_gone_pause_it_and_another_graphs_are_not_run_instead(store):
    async with Engine(store) as engine:
        await start(engine, x=closures("x"), y=closures("y"))
    async with Engine(store, graphs=[closures("x")]) as engine:
        assert await answer(engine, "x") == "x"
        assert (await answer(engine, "y")).startswith("cannot load")


async def test_a_fork_runs_its_sources_closures_after_that_has_ended(engine):
    for word in "xy":
        await play(engine, graph_of({"bot": lambda _, it=word: it}), conversation_id=word)
    gc.collect()
    await engine.fork("x", 1, fork_id="fork")
    await engine.resume("fork")
    assert bodies(await settle(engine, "fork"), "message")[0].text == "x"


async def test_closures_are_kept_while_they_are_needed_and_not_for_ever(store, monkeypatch):
    monkeypatch.setattr("nextspeaker.runtime.bindings._RECENT_GRAPHS", 1)
    async with Engine(store) as engine:
        await start(engine, waits=closures("kept"))
        references = []
        for _ in range(4):
            references.append(weakref.ref(speak := lambda _: "Done."))
            await engine.ask(graph_of({"bot": speak}), "Go.")
        gc.collect()
        assert [it() for it in references[:2]] == [None, None]
        assert await answer(engine, "waits") == "kept"


@pytest.mark.parametrize("way", ["create", "ask"])
async def test_closures_given_again_after_a_restart_run_for_their_own_conversation(store, way):
    def desk(word):
        edges = {"me": "bot", "bot": "me"}
        return graph_of({"me": human(), "bot": lambda _: word}, transitions=edges)

    async with Engine(store) as engine:
        for word in "xy":
            await engine.create(desk(word), conversation_id=word, request_id=word)
    async with Engine(store) as engine:
        if way == "ask":
            assert (await engine.ask(desk("x"), "Who?", conversation_id="x")).text == "x"
        else:
            await engine.create(desk("x"), conversation_id="x", request_id="x")
        gc.collect()
        assert await answer(engine, "x") == "x"
        assert (await answer(engine, "y")).startswith("cannot load")


async def test_a_graph_made_in_python_never_runs_the_code_of_a_served_namesake(store, monkeypatch):
    served = project("served", module="on_the_path").name
    Path("on_the_path.py").write_text("def speak(turn): return 'imported'")
    monkeypatch.syspath_prepend(Path.cwd())
    speakers = {"me": human(), "bot": {"kind": "function", "call": "on_the_path:speak"}}
    async with Engine(store) as engine:
        await start(engine, c=graph_of(speakers, transitions={"me": "bot"}, name=served))
    async with Engine(store, graphs=[Graph.load("served/parent.yaml")]) as engine:
        assert await answer(engine, "c") == "imported"


async def test_closures_given_again_for_a_conversation_that_has_ended_are_not_kept(store):
    def start_once(engine, speak):
        return engine.create(graph_of({"bot": speak}), conversation_id="c", request_id="once")

    async with Engine(store) as engine:
        await start_once(engine, lambda _: "Done.")
        await settle(engine)
    async with Engine(store) as engine:
        reference = weakref.ref(speak := lambda _: "Done.")
        await start_once(engine, speak)
        del speak
        gc.collect()
        assert reference() is None
