"""Real MCP servers as tools."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from support.conversations import bodies, graph_of, human, play, settle, until
from support.model_server import Gate, calls
from support.tool_use import use

COMMAND = [sys.executable, str(Path(__file__).parents[1] / "support" / "mcp_shop.py")]
COUNT = ("stock_count", {"item": "jug"})


def shop(**mcp):
    return graph_of({"a": {"tools": "shop"}}, tools={"shop": {"mcp": mcp}})


def results(events):
    return [(it.result, it.is_error) for it in bodies(events, "tool_returned")]


def offered(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def payments():
    return Path("payments").read_text().split() if Path("payments").exists() else []


async def held_before(engine, model, graph, *tool_calls):
    """Starts a conversation whose session is open, and whose model has yet to make these calls."""
    model.will([gate := Gate(), *calls(*tool_calls)], "Done.")
    await engine.create(graph, conversation_id="c")
    await gate.reached.wait()
    return gate


async def end_session(url):
    async with httpx2.AsyncClient() as http:
        ended = await http.delete(url, headers={"mcp-session-id": Path("session").read_text()})
        ended.raise_for_status()


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.fixture
def url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen([*COMMAND, str(listener.fileno())], pass_fds=[listener.fileno()])
        port = listener.getsockname()[1]
    yield f"http://127.0.0.1:{port}/mcp"
    process.kill()
    process.wait()


@pytest.fixture(params=["stdio", "http", "http with sessions"])
def connection(request):
    if request.param == "http with sessions":
        Path("old").touch()
    if request.param == "stdio":
        return {"command": COMMAND}
    return {"url": request.getfixturevalue("url")}


async def test_over_stdio(engine, model, monkeypatch):
    monkeypatch.setenv("SHOP", "north")
    model.will(calls(COUNT, ("stock_count", {"item": "unicorn"}), ("crash", {})), "Done.")
    events = await play(engine, shop(command=COMMAND, pass_env="SHOP", only="stock.count"))
    counted, refused, hidden = results(events)
    assert counted == ("3 of jug, key of 32, north", False)
    assert ("we do not sell those" in refused[0], refused[1]) == (True, True)
    assert hidden == ("you have no tool 'crash'; yours are: stock_count", True)
    (offered,) = model.requests[0]["tools"]
    assert offered["function"]["parameters"]["required"] == ["item"]


@pytest.mark.parametrize(("approved", "paid"), [(True, ["answer"]), (False, [])])
async def test_a_servers_tool_waits_for_its_approval(engine, model, approved, paid):
    model.will(calls(("pay", {"then": "answer"})), "Done.")
    tools = {"shop": {"mcp": {"command": COMMAND}, "approve": {"by": "boss"}}}
    graph = graph_of(
        {"a": {"tools": "shop"}, "boss": human()}, transitions={"a": "END"}, tools=tools
    )
    approval = (await play(engine, graph))[-1].waiting.approval
    assert (approval.tool, json.loads(approval.arguments)) == ("pay", {"then": "answer"})
    assert payments() == []
    await engine.decide_approval("c", approval.id, approved)
    assert (await settle(engine))[-1].ended
    assert payments() == paid


async def test_over_http(url, engine, model):
    model.will(calls(COUNT), "Done.")
    assert results(await play(engine, shop(url=url))) == [("3 of jug, key of 32, no shop", False)]


async def test_a_server_that_dies_is_started_again_and_sees_no_secret(engine, model, monkeypatch):
    monkeypatch.setenv("SHOP", "secret")
    model.will(calls(("crash", {}), COUNT), "Done.")
    crashed, counted = results(await play(engine, shop(command=COMMAND)))
    assert (crashed[1], counted) == (True, ("3 of jug, key of 32, no shop", False))


async def test_a_server_that_cannot_start_pauses_with_the_cause(engine):
    paused = (await play(engine, shop(command="./no-such-program")))[-1].paused
    assert paused.reason == "speaker_failed"
    assert "tool 'shop' failed: FileNotFoundError" in paused.detail


async def test_a_lost_session_is_opened_again_and_the_call_runs_once(url, engine, model):
    Path("old").touch()
    gate = await held_before(engine, model, shop(url=url), ("pay", {}))
    await end_session(url)
    gate.open()
    assert (results(await settle(engine)), payments()) == ([("paid", False)], ["answer"])


async def test_a_server_that_dies_while_idle_is_started_for_the_next_call(engine, model):
    gate = await held_before(engine, model, shop(command=COMMAND), ("pay", {}))
    os.kill(pid := int(Path("pid").read_text()), signal.SIGKILL)
    await until(lambda: not is_running(pid))
    gate.open()
    assert (results(await settle(engine)), payments()) == ([("paid", False)], ["answer"])


async def test_a_call_during_which_the_server_dies_is_not_sent_again(connection, engine, model):
    model.will(calls(("pay", {"then": "crash"})), "Done.")
    ((text, is_error),) = results(await play(engine, shop(**connection)))
    assert (payments(), is_error) == (["crash"], True)
    assert text.endswith("the call may have taken effect")


async def test_a_call_during_which_the_session_ends_is_not_sent_again(url, engine, model):
    Path("old").touch()
    model.will(calls(("pay", {"then": "hang"}), ("pay", {})), "Done.")
    await engine.create(shop(url=url), conversation_id="c")
    await until(payments)
    await end_session(url)
    assert [is_error for _, is_error in results(await settle(engine))] == [True, False]
    assert payments() == ["hang", "answer"]


async def test_a_changed_list_of_tools_is_read_again(connection, engine, model):
    graph = shop(**connection)
    model.will(calls(("swap", {})))
    model.otherwise = lambda body: "Done."
    await play(engine, graph)
    # Over HTTP the news has a stream of its own, so it may come after the call's result.
    for attempt in range(100):
        if "refund" not in offered(model.requests[-1]):
            await play(engine, graph, conversation_id=f"again-{attempt}")
    assert {"pay", "refund"} & set(offered(model.requests[-1])) == {"refund"}
    model.will(calls(("refund", {})))
    assert results(await play(engine, graph, conversation_id="d")) == [("refunded", False)]


async def test_a_name_does_not_pass_to_another_tool_when_the_list_changes(engine, model):
    tools = {"shop": {"mcp": {"command": COMMAND}}, "pay": lambda: "paid by the other"}
    model.will(calls(("swap", {}), COUNT, ("pay", {}), ("pay_pay", {})), "Done.")
    events = await play(engine, graph_of({"a": {"tools": list(tools)}}, tools=tools))
    *_, gone, other = results(events)
    assert gone[0].startswith("you have no tool 'pay'")
    assert other == ("paid by the other", False)


async def test_data_and_links_reach_the_model_once(engine, model):
    def text(words):
        return {"type": "text", "text": words}

    link = {"type": "resource_link", "uri": "file:///bill.pdf", "name": "Bill"}
    answers = [
        {"content": [text("Found one.")], "structuredContent": {"id": 7}},
        {"content": [text('{"id": 7}')], "structuredContent": {"id": 7}},
        {"content": [], "structuredContent": {"id": 7}},
        {"content": [text("No.")], "structuredContent": {"code": 4}, "isError": True},
        {"content": [link]},
    ]
    tool = {"mcp": {"command": COMMAND}}
    used = await use(engine, model, tool, *({"result": it} for it in answers), name="answer")
    *data, linked = used.results
    assert data == ['Found one.\n{"id":7}', '{"id": 7}', '{"id":7}', 'Error: No.\n{"code":4}']
    assert json.loads(linked) == link


async def test_schemas_are_made_portable_and_arguments_mended(engine, model):
    tool = {"mcp": {"command": COMMAND}}
    used = await use(engine, model, tool, {"box": "[3, 4]", "most": None}, name="sizes")
    assert used.properties["box"]["items"] == {"type": "integer"}
    assert used.results == ["3\n4"]
    bare = model.requests[0]["tools"][-1]["function"]
    assert bare["parameters"] == {"type": "object", "properties": {}}


async def test_no_tool_is_lost_to_another_of_its_name(url, engine, model, caplog):
    def call_each_report(body):
        return calls(*((name, {}) for name in offered(body) if "report" in name))

    model.otherwise = lambda body: "Done." if model.requests[1:] else call_each_report(body)
    tools = {"near": {"mcp": {"command": COMMAND}}, "far": {"mcp": {"url": url}}}
    events = await play(engine, graph_of({"a": {"tools": list(tools)}}, tools=tools))
    assert [text for text, _ in results(events)] == ["may", "june", "july"] * 2
    names = offered(model.requests[0])
    assert ({"pay", "far_pay"} <= set(names), max(map(len, names))) == (True, 64)
    assert "entry=far tool=pay renamed=far_pay" in caplog.text


@pytest.mark.parametrize(
    ("status", "key", "reason", "words"),
    [
        (401, "sk-test", "speaker_failed", "(HTTP 401); check the key in SHOP_KEY"),
        (403, "sk-test", "speaker_failed", "(HTTP 403); check the key in SHOP_KEY"),
        (404, "sk-test", "speaker_failed", "(HTTP 404)"),
        (401, "", "speaker_failed", "SHOP_KEY holds no key"),
        (429, "sk-test", "provider_unavailable", "(HTTP 429)"),
        (503, "sk-test", "provider_unavailable", "(HTTP 503)"),
    ],
)
async def test_a_refusal_is_no_outage(url, engine, monkeypatch, status, key, reason, words):
    monkeypatch.setenv("SHOP_KEY", key)
    Path("refuse").write_text(str(status))
    paused = (await play(engine, shop(url=url, api_key_env="SHOP_KEY")))[-1].paused
    assert paused.reason == reason
    assert words in paused.detail
    assert "sk-test" not in paused.detail


async def test_a_key_that_expires_pauses_and_the_call_runs_on_resuming(url, engine, model):
    gate = await held_before(engine, model, shop(url=url), ("pay", {}))
    Path("refuse").write_text("401")
    gate.open()
    paused = (await settle(engine))[-1].paused
    assert (paused.reason, "HTTP 401" in paused.detail) == ("speaker_failed", True)
    Path("refuse").unlink()
    await engine.resume("c")
    assert (results(await settle(engine)), payments()) == ([("paid", False)], ["answer"])
