"""The graph, and the model, remote speakers, tool and receiver that it is served with."""

import asyncio
import json
import time
from itertools import count
from urllib.parse import urlsplit

from aiohttp import web

from support.conversations import human, yaml_of
from support.guarantees.record import COMMON_WORD, Change, RemoteCall, ToolRun, marks_in
from support.model_server import CUT, Gate, ModelServer, calls, says
from support.receiver import Receiver
from support.remotes import HttpService

STALL_SECONDS = 1
RAMBLING = "um"  # such a reply takes long enough to cut in on, even on a slow machine
SPEAKERS = {
    "me": human(when_busy="interrupt"),
    "you": human(when_busy="queue"),
    "boss": human(),
    "clerk": {"tools": ["refund"]},
    "pricing": {"kind": "remote", "call": "quotes"},
    "panel": {"kind": "parallel", "speakers": ["left", "right", "auditor"], "join": 2},
    "left": {"tools": ["refund"]},
    "right": {},
    "auditor": {"kind": "remote", "call": "quotes"},
}
# The graph's two versions. Each has edges that the other lacks.
VERSIONS = [
    {
        "me": ["clerk", "panel"],
        "clerk": ["pricing", "me", "panel"],
        "pricing": ["clerk", "you"],
        "panel": ["clerk", "me"],
        "you": ["clerk"],
    },
    {
        "me": ["clerk", "pricing"],
        "clerk": ["you", "panel"],
        "pricing": ["me", "panel", "clerk"],
        "panel": ["pricing", "you", "clerk"],
        "you": ["clerk", "me"],
    },
]


def graph_with(transitions):
    routing = dict.fromkeys(["on_illegal", "on_missing"], "random")
    return yaml_of(SPEAKERS, transitions=transitions, routing=routing, limits={"max_turns": 16})


def config_with(model_port, service_port, receiver_port):
    quickly = {"retries": 2, "retry_delay": "20ms"}
    model, service = f"http://127.0.0.1:{model_port}/v1", f"http://127.0.0.1:{service_port}"
    refund = {
        "parameters": {"order": "string"},
        "http": {"method": "PUT", "url": f"{service}/refund", **quickly},
        "approve": {"by": "boss"},
    }
    hook = f"http://127.0.0.1:{receiver_port}/hook"
    return {
        "providers": {
            "default": {"base_url": model, "model": "mock", "read_timeout": 1, **quickly}
        },
        "remotes": {"quotes": {"url": f"{service}/turn", "timeout": 1, **quickly}},
        "tools": {"refund": refund},
        "webhooks": [{"name": "crm", "url": hook, "secret_env": "HOOK_SECRET", "timeout": 1}],
        "replica": {"stall_timeout": STALL_SECONDS, "connections": 4},
    }


class _Pause(Gate):
    def __init__(self, seconds):
        self._seconds = seconds

    async def hold(self):
        await asyncio.sleep(self._seconds)


class World:
    """Each service takes a while, so that faults land inside calls, and now and then fails."""

    def __init__(self, record, chance):
        self._record, self._chance, self._numbers = record, chance, count()
        self.model, self.service, self.receiver = ModelServer(), HttpService(), Receiver()
        self.model.otherwise = self._reply
        self.service.will(self._serve)
        self.receiver.answer = self._take_webhook

    async def start(self, stack):
        """Gives the ports that `config_with` takes."""
        await stack.enter_async_context(self.model)
        await stack.enter_async_context(self.service)
        await self.receiver.start()
        stack.push_async_callback(self.receiver.stop)
        urls = self.model.url, self.service.url, self.receiver.url
        return [urlsplit(url).port for url in urls]

    def _delay(self):
        return self._chance.choice([0.01, 0.05, 0.1, 0.2, 0.3])

    def _reply(self, body):
        chance, number, messages = self._chance, next(self._numbers), body["messages"]
        if body.get("tools") and messages[-1]["role"] != "tool" and chance.random() < 0.35:
            # Two calls with the same arguments still need an approval each.
            return calls(*[("refund", {"order": f"order{number}"})] * chance.randint(1, 2))
        mark = f"reply{number}"
        self._record.heard[mark] = set(marks_in(" ".join(str(it["content"]) for it in messages)))
        start = f"{COMMON_WORD} {mark} is "
        if chance.random() < 0.03:
            return [start, CUT]
        end = f"done. NEXT: {chance.choice([*SPEAKERS, 'nobody'])}"
        if messages[0]["content"].startswith("Your name is clerk.") and chance.random() < 0.3:
            return says(start, *[f"{RAMBLING} ", _Pause(0.4)] * 8, end)
        return says(start, _Pause(self._delay()), end)

    async def _serve(self, request):
        body, key, number = await request.json(), request.headers["Idempotency-Key"], self._numbers
        if request.path == "/refund":
            mark = f"receipt{next(number)}"
            self._record.tool_runs.append(ToolRun(key, json.dumps(body), time.monotonic(), mark))
            answer = web.Response(text=mark)
        else:
            mark, turn = f"quote{next(number)}", (body["conversation_id"], body["number"])
            self._record.remote_calls.append(RemoteCall(*turn, body["speaker"], key, mark))
            answer = web.json_response({"text": f"{COMMON_WORD} {mark}"})
        await asyncio.sleep(self._delay())
        return web.Response(status=503) if self._chance.random() < 0.15 else answer

    async def _take_webhook(self, payload):
        if self._chance.random() < 0.02:
            return 503
        item = payload["data"]
        change = Change(int(item["cursor"]), item["conversation_id"], item["seq"], item["change"])
        self._record.webhooks.append(change)
        return 204
