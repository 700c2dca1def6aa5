"""Secrets are planted, and sought in every byte of each front door, with each kind of token."""

import json
from itertools import count

import aiohttp
import pytest

from nextspeaker import Reply
from support.conversations import graph_of, human, settle
from support.credentials import api_key, token
from support.model_server import calls, says

SECRETS = {
    it: f"SECRET-{it}"
    for it in ("whisper", "note", "variable", "label", "arguments", "result", "thought", "approval")
}
AUTH = {"api_keys": True, "jwt": {"secret_env": "JWT_SECRET"}}


def look_up(query: str):
    """Look something up."""
    return Reply(SECRETS["result"], variables={"plan": SECRETS["variable"] + " again"})


def pay(account: str):
    """Pay."""
    return "Paid."


GRAPH = graph_of(
    {
        "me": human(),
        "coach": {"audience": ["bot"]},
        "bot": {"tools": ["look_up", "pay"], "sets": ["plan"]},
        "boss": human(),
    },
    transitions={"me": "coach", "coach": "bot", "bot": "me"},
    variables={"plan": ""},
    tools={"look_up": look_up, "pay": {"call": pay, "approve": {"by": "boss"}}},
)


def one_round(model, *, asks_approval):
    model.will_as("coach", says("Mind ", SECRETS["whisper"]))
    model.will_as("bot", calls(("look_up", {"query": SECRETS["arguments"]})))
    if asks_approval:
        model.will_as("bot", calls(("pay", {"account": SECRETS["approval"]})))
    model.will_as("bot", says(f"<think>{SECRETS['thought']}</think>", "Public words."))


def a2a(method, version="1.0", **params):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return "/a2a/test", body, {"A2A-Version": version}


def ways_to_speak(name):
    chat = {"model": "test", "messages": [{"role": "user", "content": name}]}
    message = {"messageId": name, "taskId": "c", "role": "ROLE_USER", "parts": [{"text": name}]}
    old = {**message, "role": "user", "kind": "message", "parts": [{"kind": "text", "text": name}]}
    run = {"threadId": "c", "runId": name, "messages": [{"id": name, **chat["messages"][0]}]}
    run |= {"state": {}, "tools": [], "context": [], "forwardedProps": {}}
    return [
        ("/v1/chat/completions", chat, {"X-Conversation-Id": "c"}),
        ("/v1/chat/completions", {**chat, "stream": True}, {"X-Conversation-Id": "c"}),
        a2a("SendMessage", message=message),
        a2a("SendStreamingMessage", message=message),
        a2a("message/stream", "0.3", message=old),
        ("/ag-ui/test", run, {}),
    ]


@pytest.mark.parametrize("caller", ["anyone", "admin", "back end", "staff", "customer"])
async def test_no_door_shows_what_the_seat_does_not_hear(front, model, store, caller):
    server = await front(GRAPH, **({} if caller == "anyone" else {"auth": AUTH}))
    engine = server.engine.for_tenant("default" if caller == "anyone" else "acme")
    secret = {
        "anyone": "none",
        "admin": await api_key(store, admin=True),
        "back end": await api_key(store),
        "staff": token(staff=True, conversations="*"),
        "customer": token(conversations="*"),
    }[caller]
    planted = {"variables": {"plan": SECRETS["variable"]}, "labels": {"vip": SECRETS["label"]}}
    await engine.create("test", conversation_id="c", **planted)
    await engine.post("c", SECRETS["note"], speaker="boss", audience=["bot"])
    numbers = count()

    async def check(request, expected):
        path, body, headers = request
        answer = await (await http.post(path, json=body, headers=headers)).text()
        assert expected in answer, (request, answer)
        assert "SECRET" not in answer, (request, answer)

    bearer = {"Authorization": f"Bearer {secret}"}
    async with aiohttp.ClientSession(server.url, headers=bearer) as http:
        for way in range(len(ways_to_speak(""))):
            one_round(model, asks_approval=False)
            await check(ways_to_speak(f"m{next(numbers)}")[way], "Public words.")

            one_round(model, asks_approval=True)
            await check(request := ways_to_speak(f"m{next(numbers)}")[way], "boss")
            await check(a2a("GetTask", id="c"), "boss")
            await engine.decide_approval("c", (await engine.get("c")).waiting.approval.id, True)
            await settle(engine)
            await check(request, "Public words.")
        await check(a2a("SubscribeToTask", id="c"), "Public words.")
        await check(a2a("ListTasks", includeArtifacts=True), "Public words.")
        for path in ("/v1/models", "/v1/models/test", "/a2a/test/.well-known/agent-card.json"):
            assert "SECRET" not in await (await http.get(path)).text()

    log = json.dumps([repr(event) async for event in engine.watch("c")])
    assert [name for name, it in SECRETS.items() if it not in log] == []
