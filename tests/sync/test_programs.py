"""Whole scripts and notebooks: interrupts, exits and forks."""

import asyncio
import re
import signal
from pathlib import Path

import pytest

from support.conversations import EXAMPLES, settle, spoke
from support.model_server import Gate, says
from support.processes import finish, nextspeaker
from support.scripts import open_notebook, printed, run_script, start_script
from support.stores import with_each_store

IMPORTS = """
    import os, sys, threading
    from nextspeaker import Graph, NextspeakerError, SyncEngine
    from nextspeaker_service import SyncClient
    echo = Graph(speakers={"echo": lambda turn: turn.task})
"""
FORKING = """
    import warnings
    warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads

    def in_child(*calls):
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
            return
        for call in calls:
            try:
                print(call())
            except NextspeakerError as error:
                print(error.reason)
        sys.exit()
"""


@pytest.fixture
async def notebook(model, monkeypatch):
    async with open_notebook(monkeypatch) as notebook:
        yield notebook


async def test_the_readmes_example_runs_as_a_script_and_in_a_notebook(notebook):
    readme = (EXAMPLES.parent / "README.md").read_text()
    [code] = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    assert len([line for line in code.splitlines() if line]) == 5
    assert not re.search("async|await", code)
    await nextspeaker("init")
    lines = await run_script(code)
    assert lines
    assert all(re.match(r"\w+: \S", line) for line in lines)
    assert await notebook.run("import asyncio; print(asyncio.get_running_loop().is_running())") == [
        "True"
    ]
    assert await notebook.run(code) == lines


async def test_a_notebook_keeps_an_engine_across_cells_and_interrupts(notebook, model):
    assert await notebook.run(IMPORTS + "    engine = SyncEngine()") == []
    for change in ("upper", "lower"):  # a cell that is edited and run again
        cell = f"""
            def speak(turn):
                print("thinking")
                return turn.task.{change}()
            print(engine.ask(Graph(speakers={{"a": speak}}), "Hi").text)
        """
        assert await notebook.run(cell) == ["thinking", getattr("Hi", change)()]

    model.will(says(gate := Gate(), "Late."))
    asking = notebook.run("engine.ask(Graph.chat(), 'Hi', conversation_id='c')")
    asking = asyncio.create_task(asking)
    await gate.reached.wait()
    await notebook.interrupt()
    assert await asking == ["KeyboardInterrupt"]
    gate.open()
    cell = "print([event.message.text for event in engine.watch('c') if event.message])"
    assert await notebook.run(cell) == ["['Hi', 'Late.']"]
    assert await notebook.run("engine.close(); engine.ping()") == ["UnavailableError"]


@pytest.mark.parametrize("call", ["ask(chat, 'Hi')", "watch('c', follow=True)"])
async def test_ctrl_c_cancels_one_call(model, call):
    model.will(says(gate := Gate(), "Never."))
    script = f"""
        with SyncEngine() as engine:
            engine.create(chat := Graph.chat(), conversation_id="c")
            try:
                for event in engine.{call}:
                    if event.waiting:
                        engine.post("c", "Hi")
            except KeyboardInterrupt:
                print(engine.ask(echo, "usable").text, len(engine._bridge._calls))
    """
    process = await start_script(IMPORTS, script)
    await gate.reached.wait()
    process.send_signal(signal.SIGINT)
    assert await printed(process) == ["usable 0"]


async def test_an_interrupt_that_is_no_signal_is_noticed():
    """As a notebook's is on Windows."""
    script = """
        from _thread import interrupt_main
        stuck = Graph(speakers={"a": lambda turn: interrupt_main() or threading.Event().wait()})
        try:
            SyncEngine().ask(stuck, "Go")
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert await run_script(IMPORTS, script) == ["interrupted"]


@with_each_store
async def test_a_script_that_forgets_to_close_exits_and_loses_nothing(model, store, engine):
    model.will(says(gate := Gate(), "Never."), "Taken again.")
    script = f"""
        engine = SyncEngine({store!r})
        engine.create(Graph.chat(), conversation_id="c")
        engine.post("c", "Hi")
        next(left_open := engine.watch("c"))
        threading.Thread(target=list, args=[engine.watch_feed(follow=True)], daemon=True).start()
        sys.stdin.read()
    """
    process = await start_script(IMPORTS, script)
    await gate.reached.wait()
    process.stdin.close()
    assert await printed(process) == []
    await engine.resume("c")
    assert spoke(await settle(engine)) == ["user", "assistant"]


async def test_threads_may_outlive_the_main_one_and_the_store_is_closed_after_them():
    script = """
        engine = SyncEngine("late.db")

        def late():
            threading.main_thread().join()
            print(engine.put_graph("{name: late, speakers: {a: {}}}").name)

        threading.Thread(target=late).start()
    """
    assert await run_script(IMPORTS, script) == ["late"]
    assert [path.name for path in Path().glob("late.db*")] == ["late.db"]  # its log is folded in


async def test_a_speaker_that_blocks_the_loop_does_not_block_the_exit():
    script = """
        import nextspeaker.api.sync.bridge
        nextspeaker.api.sync.bridge._EXIT_SECONDS = 0.1
        blocking = threading.Event()

        async def block(turn):
            blocking.set()
            threading.Event().wait()

        engine, graph = SyncEngine(), Graph(speakers={"a": block})
        threading.Thread(target=engine.create, args=[graph], daemon=True).start()
        print(blocking.wait())
    """
    assert await run_script(IMPORTS, script) == ["True"]


@with_each_store
async def test_a_forked_child_is_refused_and_harms_nothing(store):
    script = f"""
        engine = SyncEngine({store!r})
        next(events := engine.run(echo, task="Hi"))
        in_child(
            engine.ping,
            lambda: next(events),
            engine.close,
            lambda: SyncEngine({store!r}).ask(echo, "the same").text,
        )
        print(engine.ask(echo, "parent").text)
        engine.close()
        in_child(lambda: SyncEngine({store!r}).ask(echo, "after close").text)
    """
    wanted = ["FORKED", "FORKED", "None", "FORKED", "parent", "after close"]
    assert await run_script(IMPORTS, FORKING, script) == wanted


async def test_a_forked_child_may_use_grpc_only_if_its_parent_did_not(servers):
    script = f"""
        address = {(await servers.start()).address!r}
        in_child(connect := lambda: SyncClient(address).list_graphs())
        with SyncClient(address) as client:
            client.list_graphs()
            in_child(client.list_graphs, connect)
            try:
                client.get("nope")
            except NextspeakerError as error:
                kept = error  # and with it the call, so gRPC's thread outlasts the client
        in_child(connect)
        print(connect())
    """
    code, out, err = await finish(await start_script(IMPORTS, FORKING, script))
    assert (code, out.split()) == (0, ["[]", "FORKED", "FORKED", "FORKED", "[]"]), err


async def test_a_script_that_forgets_to_close_a_client_exits(servers):
    script = f"""
        client = SyncClient({(await servers.start()).address!r})
        client.put_graph("{{name: desk, speakers: {{me: {{kind: human}}}}}}")
        print(next(left_open := client.watch(client.create("desk").id, follow=True)).kind)
        threading.Thread(target=list, args=[client.watch_feed(follow=True)], daemon=True).start()
    """
    assert await run_script(IMPORTS, script) == ["started"]


async def test_a_module_may_open_an_engine_on_its_own_functions_as_it_is_imported():
    """As a web application's does. Importing it again on the loop would wait for ever."""
    Path("g.yaml").write_text("speakers: {a: {kind: function, call: 'app:greet'}}")
    Path("app.py").write_text(
        "from nextspeaker import Graph, SyncEngine\n"
        "def greet(turn): return 'Hello.'\n"
        "engine = SyncEngine(graphs=[Graph.load('g.yaml')])\n"
    )
    assert await run_script("import app; print(app.engine.ask('g', 'Hi').text)") == ["Hello."]
