"""`nextspeaker batch`, as a process: running, stopping, and running again."""

import asyncio
import json
import re
import signal
from pathlib import Path

import pytest

from nextspeaker import Engine, Graph, Status
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from support.conversations import human, models, until, yaml_of
from support.model_server import Gate, Refusal, says
from support.processes import finish, nextspeaker, spawn
from support.screens import on_terminal
from support.stores import with_each_store

OUT = Path("out.jsonl")
COMMAND = ("batch", "g.yaml", "in.jsonl", "--output", "out.jsonl", "--config", "config.yaml")
VARIABLES = {"amount": 0.0, "vip": False}


def write_graph(speakers=None, **keys):
    speakers = speakers or models("clerk")
    Path("g.yaml").write_text(yaml_of(speakers, variables=VARIABLES, **keys))


def write_rows(*rows):
    """A row given as text is a task."""
    lines = (json.dumps({"task": it} if isinstance(it, str) else it) for it in rows)
    Path("in.jsonl").write_text("\n".join(lines) + "\n")


def results(path=OUT):
    return [json.loads(line) for line in path.read_text().splitlines()]


def fields(*names):
    return [tuple(it.get(name) for name in names) for it in results()]


def task_in(body):
    return re.search(r"job-\w+", json.dumps(body))[0]


def asked(model):
    return sorted(map(task_in, model.requests))


def answering(**special):
    """Says which task it was given, but for the tasks that are named."""
    return lambda body: special.get(task_in(body)[4:]) or f"Did {task_in(body)}."


def batch(*flags):
    return nextspeaker(*COMMAND, *flags)


@pytest.fixture(autouse=True)
def files(model):
    model.otherwise = answering()
    Path("config.yaml").write_text("providers: {default: {retries: 0}}")
    write_graph()


async def test_a_result_says_all_about_its_row_and_is_not_paid_for_twice(model):
    write_graph({"clerk": {"output": {"text": "string", "score": "integer"}}})
    model.otherwise = lambda body: '{"text": "Fine\u2028\\u001b[2J", "score": 3}'
    write_rows({"id": 7, "task": "job-a", "variables": {"VIP": True}, "labels": {"team": "x"}})
    ran = await batch()
    assert ran == (0, "", "out.jsonl: 1 row, 1 ended; 15 tokens\n")
    [result] = results()
    async with Engine("nextspeaker.db") as engine:
        assert (await engine.get(result.pop("conversation_id"))).labels == {"team": "x"}
    assert result == {
        "row": 1,
        "line": 1,
        "id": 7,
        "status": "ended",
        "end_reason": "completed",
        "task": "job-a",
        "speaker": "clerk",
        "text": "Fine\u2028\x1b[2J",
        "turns": 1,
        "data": {"text": "Fine\u2028\x1b[2J", "score": 3},
        "variables": {"amount": 0.0, "vip": True},
        "labels": {"team": "x"},
        "usage": {"input_tokens": 10, "output_tokens": 5, "cached_tokens": 0, "model_calls": 1}
        | {"cost": 0.0, "estimated": False},
        "graph_version": Graph.load("g.yaml").version,
        "key": result["key"],
    }
    before = OUT.read_bytes()
    assert (await batch(), OUT.read_bytes(), len(model.requests)) == (ran, before, 1)


async def test_so_many_run_at_once_and_the_output_ends_in_order(model):
    gates = {name: Gate() for name in "abc"}
    model.otherwise = answering(**{name: says(gate, name) for name, gate in gates.items()})
    write_rows("job-a", "job-b", "job-c")
    process = await spawn(*COMMAND, "--concurrency", 2)
    await asyncio.gather(gates["a"].reached.wait(), gates["b"].reached.wait())
    assert asked(model) == ["job-a", "job-b"]
    gates["b"].open()
    await gates["c"].reached.wait()
    assert fields("text") == [("b",)]
    second = await batch()
    assert (second.code, second.err) == (2, "nextspeaker: another batch is writing out.jsonl\n")
    gates["a"].open()
    gates["c"].open()
    assert (await finish(process)).code == 0
    assert fields("row", "text") == [(1, "a"), (2, "b"), (3, "c")]


@with_each_store
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
async def test_a_stopped_batch_goes_on_from_the_turn_that_it_was_at(model, store, how):
    write_graph(models("one", "two"), transitions={"one": "two", "two": "END"})
    write_rows("job-a", "job-b", "job-c")
    model.will("a1", "a2", "b1", says(gate := Gate(), "lost"), "b2", "c1", "c2")
    process = await spawn(*COMMAND, "--store", store, "--concurrency", 1)
    await gate.reached.wait()
    process.send_signal(how)
    stopped = await finish(process)
    assert fields("text") == [("a2",)]
    if how == signal.SIGINT:
        assert stopped.code == 130
        assert "1 ended, 2 left to do" in stopped.err
        async with Engine(store, drive=False) as engine:
            assert await engine.list_conversations(status=Status.RUNNING) == []
    assert (await batch("--store", store, "--concurrency", 1)).code == 0
    assert fields("text", "turns") == [("a2", 2), ("b2", 2), ("c2", 2)]
    assert len(model.requests) == 7


@pytest.mark.parametrize("kept", [3, 40, -40, -1])
async def test_a_line_that_was_cut_off_is_written_again_for_nothing(model, kept):
    write_rows("job-a", "job-b")
    await batch()
    OUT.write_bytes((whole := OUT.read_bytes())[:kept])
    assert (await batch()).code == 0
    assert (OUT.read_bytes(), asked(model)) == (whole, ["job-a", "job-b"])


async def test_many_kills_lose_no_row_and_double_none(model):
    write_rows(*(tasks := [f"job-{n}" for n in range(120)]))
    for calls in (5, 45, 90):
        process = await spawn(*COMMAND)
        await until(lambda calls=calls: len(model.requests) >= calls)
        process.kill()
        await finish(process)
    finished = [json.loads(it)["task"] for it in OUT.read_text().split("\n")[:-1]]
    model.requests.clear()
    assert (await batch()).code == 0
    assert fields("task", "text") == [(it, f"Did {it}.") for it in tasks]
    assert finished
    assert set(finished).isdisjoint(asked(model))


async def test_rows_are_known_by_what_they_say(model):
    write_rows("job-a", "job-b", {"task": "job-c", "variables": {"amount": 1}}, "job-gone")
    await batch()
    first = results()
    model.requests.clear()
    OUT.chmod(0o600)
    write_rows("job-new", "job-b", "job-a", {"task": "job-c", "variables": {"amount": 2}}, "job-a")
    ran = await batch()
    assert (ran.code, asked(model)) == (0, ["job-a", "job-c", "job-new"])
    assert "Moved 2 results to out.jsonl.stale" in ran.err
    assert results(Path("out.jsonl.stale")) == first[2:]
    now = results()
    assert now[1:3] == [first[1], first[0] | {"row": 3, "line": 3}]
    assert now[3]["variables"]["amount"] == 2
    assert len({it["conversation_id"] for it in now}) == 5
    assert OUT.stat().st_mode & 0o777 == 0o600


async def test_an_edited_graph_needs_a_decision(model):
    write_rows("job-a", "job-b")
    model.otherwise = answering(b=Refusal(400))
    await batch()
    before, old = OUT.read_bytes(), Graph.load("g.yaml").version
    write_graph({"clerk": {"instructions": "Be brief."}})
    model.otherwise, new = answering(), Graph.load("g.yaml").version
    refused = await batch()
    assert (refused.code, OUT.read_bytes()) == (2, before)
    assert "the graph has changed since 1 result in out.jsonl" in refused.err
    assert (await batch("--on-graph-change", "keep")).code == 0
    assert fields("graph_version") == [(old,), (new,)]
    assert (await batch("--on-graph-change", "redo")).code == 0
    assert fields("graph_version") == [(new,), (new,)]
    assert asked(model) == ["job-a", "job-a", "job-b", "job-b"]


@pytest.mark.parametrize("clear", [OUT.unlink, lambda: OUT.write_text("")], ids=["rm", "emptied"])
async def test_without_its_output_a_batch_starts_afresh(model, clear):
    write_rows("job-a")
    await batch()
    clear()
    await batch()
    assert asked(model) == ["job-a", "job-a"]


async def test_bad_rows_fail_alone(model):
    write_rows("job-a", {"tsak": "x"}, {"variables": {"amount": "lots"}}, "job-b", "job-c")
    model.otherwise = answering(b=Refusal(400, "not that"))
    ran = await batch()
    assert ran.code == 1
    assert [(it["status"], it.get("error", {}).get("reason")) for it in results()] == [
        ("ended", None),
        ("failed", "BAD_ROW"),
        ("failed", "BAD_VARIABLE"),
        ("failed", "SPEAKER_FAILED"),
        ("ended", None),
    ]
    assert (
        "in.jsonl:2: unknown field 'tsak' (--ignore leaves one out); did you mean 'task'?"
        in ran.err
    )
    assert "in.jsonl:3: variable 'amount' cannot take that value" in ran.err
    assert re.search("in.jsonl:4: .*HTTP 400: not that", ran.err)
    model.otherwise = answering()
    write_rows("job-a", "job-d", "job-b", "job-c")
    assert (await batch()).code == 1
    assert [it["error"]["line"] for it in results() if "error" in it] == [3]
    assert (await batch("--retry-failed")).code == 0
    assert asked(model) == ["job-a", "job-b", "job-b", "job-c", "job-d"]


@pytest.mark.parametrize("status", [401, 503])
async def test_it_gives_up_on_a_provider_that_fails_every_row(model, status):
    write_rows(*(tasks := [f"job-{n}" for n in range(60)]))
    model.otherwise = lambda body: Refusal(status)
    ran = await batch("--concurrency", 2)
    assert ran.code == 1
    assert "Gave up after 10 failures in a row" in ran.err
    assert 10 <= len(failed := fields("conversation_id")) <= 11
    # A row that waits on the provider's backoff fails with the probe, and makes no call itself.
    assert 0 < len(asked(model)) == len(set(asked(model))) <= len(failed)
    model.otherwise = answering()
    assert (await batch()).code == 0
    assert fields("text") == [(f"Did {it}.",) for it in tasks]
    assert fields("conversation_id")[: len(failed)] == failed


async def test_rows_that_always_fail_do_not_hold_up_the_rest(model):
    write_rows("job-a", "job-b", "job-c")
    model.otherwise = answering(a=Refusal(503), b=Refusal(503))
    for _ in range(2):
        assert (await batch("--concurrency", 1, "--max-failures", 2)).code == 1
    assert fields("status") == [("failed",), ("failed",), ("ended",)]


async def test_a_retried_row_takes_the_place_of_its_error_at_once(model):
    write_rows("job-a", "job-b")
    model.otherwise = lambda body: Refusal(503)
    await batch()
    model.otherwise = answering(b=says(gate := Gate(), "Late."))
    process = await spawn(*COMMAND)
    await until(lambda: fields("status") == [("ended",), ("failed",)])
    gate.open()
    assert (await finish(process)).code == 0


async def test_what_no_row_could_get_past_marks_none_as_failed(monkeypatch):
    monkeypatch.delenv("NEXTSPEAKER_MODEL")
    write_rows("job-a", "job-b")
    ran = await batch()
    assert (ran.code, results()) == (2, [])
    assert ran.err.startswith("nextspeaker: no model is named")


async def test_a_row_that_waits_is_looked_at_again(model):
    speakers = {"customer": human(), "clerk": {}, "boss": human()}
    write_graph(speakers, transitions={"customer": "clerk", "clerk": "boss", "boss": "END"})
    write_rows({"opening": "job-a"})
    for _ in range(2):
        assert (await batch()).code == 0
        assert fields("status", "waiting_for", "text") == [("waiting", ["boss"], "Did job-a.")]
    assert (await nextspeaker("post", results()[0]["conversation_id"], "Agreed.")).code == 0
    assert (await batch()).code == 0
    assert (fields("status", "text"), asked(model)) == ([("ended", "Agreed.")], ["job-a"])


async def test_a_wait_that_ran_out_between_runs_times_out():
    write_graph({"boss": human(timeout="3s"), "clerk": {}}, transitions={"boss": "clerk"})
    write_rows("job-a")
    await batch()
    assert fields("status") == [("waiting",)]
    async with Engine("nextspeaker.db", drive=False) as engine:
        deadline = (await engine.get(results()[0]["conversation_id"])).waiting.deadline
    await until(lambda: deadline.now(deadline.tzinfo) > deadline)
    await batch()
    assert fields("status", "text") == [("ended", "Did job-a.")]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("./in.jsonl", "it is the input"),
        ("link.jsonl", "it is the input"),
        ("g.yaml", "it is the graph"),
        ("nextspeaker.db", "it is the store"),
        ("notes.txt", "line 1 is not a batch's result"),
        ("other.jsonl", "line 1 is not a batch's result"),
        (".", "it must be a file"),
        ("nowhere/out.jsonl", "there is no folder nowhere"),
    ],
)
async def test_other_files_are_left_alone(output, cause):
    write_rows("job-a")
    Path("link.jsonl").hardlink_to("in.jsonl")
    Path("notes.txt").write_text("With no line break")
    Path("other.jsonl").write_text('{"row": 1}')
    before = {it: it.read_bytes() for it in Path().iterdir()}
    ran = await batch("--output", output)
    assert ran.code == 2
    assert ran.err.startswith(f"nextspeaker: cannot use {output} as the output: {cause}")
    assert {it: it.read_bytes() for it in Path().iterdir()} == before


async def test_through_a_server_whose_caps_only_slow_it_down(model, store):
    Path("in.csv").write_text("Task;Amount;VIP\njob-a;1,5;TRUE\njob-b;;\njob-c;x;\n")
    config = {"tenants": {"*": {"max_running": 1, "requests_per_second": 4}}}
    engine = Engine(store, graphs=[Graph.load("g.yaml")], config=config, recover=True)
    async with serving(engine, "127.0.0.1:0") as addresses:
        flags = ("in.csv", "--output", OUT, "--server", addresses.grpc)
        assert (await nextspeaker("batch", "test", *flags)).code == 1
        assert fields("text", "variables") == [
            ("Did job-a.", {"amount": 1.5, "vip": True}),
            ("Did job-b.", VARIABLES),
            (None, None),
        ]
        assert (await nextspeaker("batch", "g.yaml", *flags)).code == 1
        write_graph(task="Edited")
        edited = await nextspeaker("batch", "g.yaml", *flags)
        assert (edited.code, "'test' differs from g.yaml" in edited.err) == (2, True)
    assert (asked(model), Path("nextspeaker.db").exists()) == (["job-a", "job-b"], False)
    gone = await nextspeaker("batch", "test", *flags)
    assert (gone.code, "cannot reach a server" in gone.err, len(results())) == (1, True, 3)


async def test_a_server_finishes_what_a_killed_batch_began(model, address):
    write_rows("job-a")
    model.will(says(gate := Gate(), "Once."))
    async with Client(address) as client:
        await client.put_graph(Path("g.yaml").read_text())
    process = await spawn(*COMMAND, "--server", address)
    await gate.reached.wait()
    process.kill()
    await finish(process)
    gate.open()
    assert (await batch("--server", address)).code == 0
    assert (fields("text"), len(model.requests)) == ([("Once.",)], 1)


async def test_a_terminal_is_shown_progress(model, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    write_rows("job-a", "job-b")
    model.otherwise = answering(b=says(gate := Gate(), "Late."))
    async with on_terminal(*COMMAND) as screen:
        await screen.shows("1/2")
        gate.open()
        await screen.shows("2 ended")
