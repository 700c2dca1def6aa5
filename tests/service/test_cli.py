import json
import re
import signal
import subprocess
import sys

import pytest

from nextspeaker import Engine
from support.conversations import QUICK_RETRIES, models, play, yaml_of
from support.model_server import Gate, says
from support.processes import finish, nextspeaker, spawn


async def test_the_demo_shows_a_refusal_and_finds_the_total():
    result = await nextspeaker("demo")
    assert (result.code, result.err) == (0, "")
    assert "No model is configured" in result.out
    assert "refused: B2 may not hand off to C0. Allowed: B0, B1, END" in result.out
    assert "repaired by toward: B0 speaks next" in result.out
    announced, secrets = re.search(r"announced total is (\d+).*\((.*)\)", result.out).groups()
    assert int(announced) == sum(map(int, secrets.split("+")))


async def test_the_demo_checks_a_models_total(model):
    model.will("The total is 99. TERMINATE")
    result = await nextspeaker("demo")
    assert re.search(r"The announced total is 99\. The true total is .* Wrong\.", result.out)


async def test_a_newcomers_first_commands():
    assert (await nextspeaker("init")).code == 0
    assert (await nextspeaker("init")).code == 2
    assert (
        await nextspeaker("check", "graph.yaml")
    ).out == "graph.yaml: ok (3 speakers, 4 edges)\n"
    ran = await nextspeaker("run", "graph.yaml")
    assert (ran.code, ran.err) == (0, "")
    assert ran.out.endswith("Ended: completed · 5 turns · 0 tokens\n")
    conversation_id = json.loads((await nextspeaker("list", "--json")).out)["id"]
    assert "ended (completed)" in (await nextspeaker("list")).out
    assert await nextspeaker("show", conversation_id) == ran
    assert await nextspeaker("watch", conversation_id) == ran


async def test_json_is_the_proto_mapping(tmp_path):
    (tmp_path / "g.yaml").write_text(yaml_of({"a": ["Hi."]}))
    result = await nextspeaker("run", "g.yaml", "--json")
    last = json.loads(result.out.splitlines()[-1])
    assert last.keys() == {"conversation_id", "seq", "time", "ended"}
    assert last["ended"]["reason"] == "END_REASON_COMPLETED"
    assert [json.loads(line)["event"] for line in result.err.splitlines()][-1] == "ended"


async def test_browsing_through_a_server(client, address):
    await client.put_graph(yaml_of({"a": ["Hi."]}))
    await play(client, "test")
    assert "\na\n  Hi.\n" in (await nextspeaker("show", "c", "--server", address)).out


async def test_text_cannot_drive_the_terminal_or_pass_for_a_speaker(tmp_path):
    (tmp_path / "g.yaml").write_text(yaml_of({"[red]a": ["\x1b[2J[bold]x\nb\rc"]}))
    assert "\n[red]a\n  \\x1b[2J[bold]x\n  b\\rc\n" in (await nextspeaker("run", "g.yaml")).out


async def test_check_prints_file_line_and_cause(tmp_path):
    (tmp_path / "g.yaml").write_text("speakers: {writer: }\nstart: writr")
    result = await nextspeaker("check", "g.yaml")
    assert result == (
        1,
        "g.yaml:2: unknown speaker 'writr'; did you mean 'writer'? [unknown_speaker]\n",
        "",
    )


@pytest.mark.parametrize(
    ("args", "code", "cause"),
    [
        ("run nope.yaml", 2, "nope.yaml: cannot read the file"),
        ("run g.yaml --store no/such.db", 2, "there is no folder no"),
        ("run g.yaml --store .", 2, "it is a folder"),
        ("run g.yaml --config key.yaml", 2, "there is no API key: set NO_SUCH_KEY"),
        ("run g.yaml --config g.yaml", 2, "unknown key"),
        ("run g.yaml --config quick.yaml", 1, "cannot connect: connection refused"),
        ("run --resume c", 2, "there is no store"),
        ("serve --listen 50051", 2, "write HOST:PORT"),
    ],
)
async def test_a_failure_names_its_cause(tmp_path, args, code, cause):
    (tmp_path / "g.yaml").write_text("speakers: {a: {model: m}}")
    (tmp_path / "quick.yaml").write_text(json.dumps(QUICK_RETRIES))
    (tmp_path / "key.yaml").write_text("providers: {default: {api_key_env: NO_SUCH_KEY}}")
    result = await nextspeaker(*args.split())
    (line,) = result.err.splitlines()
    assert (result.code, cause in line) == (code, True), line


async def test_ctrl_c_pauses_and_resume_goes_on(model, tmp_path):
    (tmp_path / "g.yaml").write_text(yaml_of(models("a")))
    model.will(says(gate := Gate()), "Whole.")
    process = await spawn("run", "g.yaml")
    await gate.reached.wait()
    process.send_signal(signal.SIGINT)
    result = await finish(process)
    assert (result.code, result.err) == (130, "")
    async with Engine(drive=False) as engine:
        assert (await engine.list_conversations())[0].status == "paused"
    resumed = await nextspeaker(*result.out.split("Go on with: nextspeaker")[1].split())
    assert (resumed.code, "  Whole.\n" in resumed.out) == (0, True)


def test_checking_imports_nothing_heavy(tmp_path):
    (tmp_path / "g.yaml").write_text(yaml_of(models("a")))
    command = [sys.executable, "-X", "importtime", "-m", "nextspeaker_service", "check", "g.yaml"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "pydantic" in imported
    assert not {"openai", "grpc", "aiohttp", "sqlite3"} & set(imported)


async def test_showing_what_a_speaker_hears_and_remembers(client, address):
    secret = {"kind": "script", "replies": "Psst.", "audience": "a"}
    await client.put_graph(
        yaml_of({"a": ["Hi."], "b": secret, "c": ["\x1b[2J"]}, transitions={"a": "b", "b": "c"})
    )
    await play(client, "test")
    show = ["show", "c", "--server", address]
    assert "Psst.\nheard only by a" in (await nextspeaker(*show)).out
    assert "Psst" not in (await nextspeaker(*show, "--viewer", "c")).out
    assert (
        await nextspeaker(*show, "--viewer", "c", "--memory")
    ).out == "AI (a): Hi.\nAI (c): \\x1b[2J\n"
    assert len(json.loads((await nextspeaker(*show, "--memory", "full_raw")).out)) == 3


async def test_check_counts_a_rule_about_a_tool_as_proved(tmp_path):
    graph = yaml_of(
        {"bot": {"tools": "pay"}, "boss": {"kind": "human"}},
        tools={"pay": {"call": "string:capwords", "approve": "boss"}},
        rules=[{"to": "pay", "through": "boss"}],
    )
    (tmp_path / "pay.yaml").write_text(graph)
    assert "1 rule proved" in (await nextspeaker("check", "pay.yaml")).out
