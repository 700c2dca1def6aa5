"""Where an A2A agent is called, and with which headers."""

import pytest

from nextspeaker import Engine, GraphError
from support.a2a_agents import card_for, chunk, error, result, stream, task
from support.conversations import bodies, play, settle, shown, yaml_of
from support.remote_speakers import alone
from support.remotes import status

DONE = result({"task": task("COMPLETED", "Done.")})
WELL_KNOWN = "/.well-known/agent-card.json"
KEY = "sk-hunter2"


@pytest.fixture
def keyed(raw, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)
    return lambda **keys: alone(raw.speaker(api_key_env="AGENT_KEY", **keys))


@pytest.mark.parametrize(
    ("written", "card_at", "named", "called"),
    [
        ("", WELL_KNOWN, "{own}/rpc?v=1", "/rpc?v=1"),
        ("/a/?v=1", f"/a{WELL_KNOWN}?v=1", "{own}/b", "/b"),
        ("/cards/a.json", "/cards/a.json", "/rpc", "/rpc"),
        ("", WELL_KNOWN, "{other}/rpc", "/rpc"),
        ("/a2a/desk", f"/a2a/desk{WELL_KNOWN}", "{other}/a2a/desk", "/a2a/desk"),
        ("/eu/a2a/desk", f"/eu/a2a/desk{WELL_KNOWN}", "{other}/a2a/desk", "/eu/a2a/desk"),
        ("/travel", f"/travel{WELL_KNOWN}", "{other}", "/travel/"),
        (f"/a{WELL_KNOWN}", f"/a{WELL_KNOWN}", "{other}/a2a", "/a/a2a"),
    ],
)
async def test_only_its_own_origin_is_called(
    engine, raw, http, keyed, written, card_at, named, called
):
    raw.card = card_for(named.format(own=raw.url, other=http.url))
    raw.will(DONE)
    assert shown(await play(engine, keyed(a2a=raw.url + written), task="Go.")) == ["Done."]
    assert ([it.target for it in raw.received], http.received) == ([card_at, called], [])


async def test_a_refusal_says_that_the_card_names_another_origin(engine, raw, http):
    raw.card = card_for(http.url)
    raw.will(status(404))
    events = await play(engine, alone(raw.speaker()), task="Go.")
    assert f"HTTP 404 (its card names '{http.url}', but only" in events[-1].paused.detail


async def test_the_interface_is_chosen_and_each_request_has_the_headers(engine, raw, http, keyed):
    offered = [
        (f"{raw.url}/rest", "HTTP+JSON", "1.0"),
        (f"{raw.url}/old", "JSONRPC", "0.3"),
        (f"{http.url}/far", "JSONRPC", "1.0"),
        (f"{raw.url}/near", "JSONRPC", "1.0"),
    ]
    interfaces = [
        {"url": url, "protocolBinding": binding, "protocolVersion": version, "tenant": "eu"}
        for url, binding, version in offered
    ]
    raw.card = card_for("", streams=False, supportedInterfaces=interfaces)
    raw.will(result({"task": task("WORKING")}), result(task("COMPLETED", "Done.")))
    await play(engine, keyed(), task="Go.")
    assert raw.calls == ["SendMessage", "GetTask"]
    assert {(it.target, it.body["params"]["tenant"]) for it in raw.received[1:]} == {
        ("/near", "eu")
    }
    for headers in (it.headers for it in raw.received):
        assert (headers["a2a-version"], headers["authorization"]) == ("1.0", f"Bearer {KEY}")
        assert headers["idempotency-key"] == raw.messages[0]["messageId"]
        assert headers["traceparent"].startswith("00-")


@pytest.mark.parametrize(
    "answer",
    [
        status(401, KEY),
        error(-32602, KEY),
        status(200, KEY),
        result({"task": task("FAILED", KEY)}),
        result({"task": task("COMPLETED", KEY)}),
        stream(
            chunk("a", KEY[:5]), chunk("a", KEY[5:]), {"task": task("COMPLETED", "", {"a": KEY})}
        ),
    ],
)
async def test_a_key_that_is_sent_back_is_hidden(engine, raw, keyed, answer):
    raw.will(answer)
    events = await play(engine, keyed(), task="Go.")
    assert "[key]" in repr(events)
    assert KEY not in repr(events) + "".join(shown(events))


async def test_a_graph_sent_over_the_wire_calls_the_configs_agent_which_may_move(store, raw):
    raw.will(result({"task": task("INPUT_REQUIRED", "Well?\nNEXT: END")}), DONE)
    speakers = {"me": {"kind": "human"}, "r": {"kind": "remote", "call": "travel"}}
    for path, post in (("/old", "A trip."), ("/new", "Oslo.")):
        async with Engine(store, config={"remotes": {"travel": {"a2a": raw.url + path}}}) as engine:
            await engine.put_graph(yaml_of(speakers))
            await engine.ask("test", post, conversation_id="c")
            said = [it.text for it in bodies(await settle(engine), "message")]
    assert said == ["A trip.", "Well?\nNEXT: END", "Oslo.", "Done."]
    assert (raw.received[2].target, raw.messages[1]["taskId"]) == (f"/new{WELL_KNOWN}", "t")


async def test_a_graph_sent_over_the_wire_cannot_name_an_agent(engine, raw):
    with pytest.raises(GraphError, match="cannot have 'a2a'"):
        await engine.put_graph(yaml_of({"r": raw.speaker()}))
