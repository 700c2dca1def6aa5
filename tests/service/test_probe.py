"""`nextspeaker probe`, against servers that obey, ignore and refuse."""

import base64
import json
import re
import zlib
from pathlib import Path

import pytest
import yaml

from nextspeaker import Engine, Graph
from nextspeaker.api.probe_desk import CUSTOMERS
from support import quirks
from support.model_server import USAGE, Gate, Refusal, calls, chunk, says
from support.processes import nextspeaker

CHECKS = ("streaming", "usage", "system_role", "tools", "schemas", "images", "hints")
KEY = "sk-not-a-real-key-0123456789"


def customer_in(body):
    return next((it for it in CUSTOMERS if it[0] in json.dumps(body)), None)


def has_image(body):
    return "image_url" in json.dumps(body)


def colour_in(body):
    png = base64.b64decode(re.search('base64,([^"]+)', json.dumps(body))[1])
    red, green, _ = zlib.decompress(png[png.index(b"IDAT") + 4 : -16])[1:4]
    return "Yellow" if red and green else "Green"


def able(body):
    """A model that does all that it is sent, and nothing that it is not."""
    last = body["messages"][-1]
    if customer := customer_in(body):
        return f"They can help. NEXT: {customer[1]}"
    if last["role"] == "tool":
        return last["content"]
    if "tools" in body:
        number = re.search(r"\d+", last["content"])[0]
        return calls((body["tools"][0]["function"]["name"], {"number": number}))
    if "response_format" in body:
        asked = body["response_format"]["json_schema"]["schema"]["properties"]
        return json.dumps(
            {k: "Paris" if it["type"] == "string" else True for k, it in asked.items()}
        )
    if has_image(body):
        return colour_in(body)
    return " ".join(it["content"] for it in body["messages"])


def deaf(body):
    """A server that accepts everything, passes on only the user's text, and sends one document."""
    content = body["messages"][-1]["content"]
    text = "Green." if has_image(body) else "Hello." if customer_in(body) else content
    choice = {"message": {"content": text}, "finish_reason": "stop"}
    return [json.dumps({"choices": [choice]}).encode()]


def refusing(test, status, words):
    return lambda body: Refusal(status, words) if test(body) else None


async def probe(*flags, code=0):
    ran = await nextspeaker("probe", "--json", "--customers", 4, *flags)
    assert ran.code == code, ran
    return json.loads(ran.out)


def verdicts(report):
    return {name: it["verdict"] for name, it in report["checks"].items()}


async def test_a_server_that_does_it_all(model, receiver):
    model.otherwise = able
    Path("config.yaml").write_text(json.dumps({"webhooks": [receiver.config()]}))
    report = await probe("--config", "config.yaml")
    assert verdicts(report) == dict.fromkeys(CHECKS, "works")
    assert report["model_keys"] == {"provider": "default", "name": "mock"}
    assert report["config"] == {"providers": {"default": {"base_url": model.url, "model": "mock"}}}
    assert (receiver.by_conversation(), list(Path().glob("*.db"))) == ({}, [])


async def test_a_server_that_accepts_it_all_and_does_none(model):
    model.otherwise = deaf
    report = await probe()
    assert verdicts(report) == dict.fromkeys(CHECKS, "ignored")
    assert report["model_keys"].items() >= {("system_role", False), ("images", False)}


async def test_a_server_that_refuses_and_the_config_that_suits_it(model, monkeypatch):
    model.otherwise = able
    model.quirks += [
        quirks.gemma_2,
        quirks.no_stream_options,
        quirks.openai_reasoning_model,
        refusing(lambda it: "tools" in it, 500, "tools param requires --jinja flag"),
        refusing(lambda it: "response_format" in it, 400, "no\n\x1b[2Jproviders: \ufffe"),
        refusing(has_image, 500, "image input is not supported"),
    ]
    ran = await nextspeaker("probe", "3.5", "--customers", 2)
    found = dict(re.findall(r"^#   (\w+) +(\w+)", ran.out, re.MULTILINE))
    assert found == dict.fromkeys(CHECKS, "refused") | dict.fromkeys(
        ["streaming", "usage", "hints"], "works"
    )
    assert "HTTP 500: tools param requires --jinja flag" in ran.out
    assert "\x1b" not in ran.out

    monkeypatch.delenv("NEXTSPEAKER_MODEL")
    monkeypatch.setenv("OPENAI_BASE_URL", "not used")
    Path("found.yaml").write_text(ran.out)
    graph = Graph.parse("speakers: {a: {}}\n" + ran.out.splitlines()[-1].lstrip("# "))
    model.requests.clear()
    async with Engine(":memory:", config="found.yaml") as engine:
        assert "Hello" in (await engine.ask(graph, "Hello")).text
    assert {(it["model"], it["messages"][0]["role"]) for it in model.requests} == {("3.5", "user")}


async def test_usage_that_is_refused(model):
    model.otherwise = lambda body: ["One.", chunk("stop")]
    model.quirks.append(quirks.no_stream_options)
    report = await probe("--only", "usage")
    assert verdicts(report) == dict.fromkeys(CHECKS, "untested") | {"usage": "refused"}
    assert len(model.requests) == 2


async def test_hints_are_counted_as_the_engine_reads_them(model):
    model.will(
        "One.",
        "Sure. **NEXT:** billing",
        "Sure. NEXT: sales",
        "Sure. NEXT: manager",
        "Write `NEXT: sales` for that.",
        says("NEXT: billing, and", finish="length"),
    )
    found = (await probe("--only", "hints", "--customers", 5))["checks"]["hints"]
    assert found.pop("detail").startswith("2 of 5 replies had a legal hint")
    counts = {"replies": 5, "legal": 2, "right": 1, "illegal": 1, "missing": 1, "cut": 1}
    assert (found, len(model.requests)) == ({"verdict": "partly", **counts}, 6)


async def test_what_a_weak_model_leaves_open_is_not_blamed_on_its_server(model):
    model.otherwise = lambda body: able(body) if body.get("tool_choice") else "I do not know."
    report = await probe("--only", "system_role", "--only", "tools")
    assert verdicts(report).items() >= {("system_role", "unknown"), ("tools", "partly")}
    assert "system_role" not in report["model_keys"]


async def test_a_model_that_reasons_is_given_room(model):
    def reasons(body):
        if body["max_tokens"] < 1000:
            return [chunk(reasoning_content="Hm."), chunk("length"), USAGE]
        return "Let me see.\n</think>\nOne, two."

    model.otherwise = reasons
    report = await probe("--only", "streaming")
    assert (verdicts(report)["streaming"], report["model_keys"]["starts_in_reasoning"]) == (
        "works",
        True,
    )


async def test_a_server_that_goes_down_part_way(model):
    model.will("One.")
    model.otherwise = lambda body: Refusal(503, "overloaded")
    report = await probe(code=1)
    assert list(verdicts(report).values()) == [*["works"] * 2, *["unknown"] * 2, *["untested"] * 3]
    assert report["model_keys"] == {"provider": "default", "name": "mock"}


async def test_a_server_that_is_down():
    ran = await nextspeaker("probe", "--model", "m")
    assert (ran.code, ran.out) == (1, "")
    assert re.fullmatch("nextspeaker: cannot probe m at .*: connection refused\n", ran.err)


async def test_a_server_that_is_slow(model):
    model.will(says(Gate()))
    report = await probe("--timeout", 1, code=1)
    assert "no whole reply in 1 s; raise --timeout" in report["error"]
    assert report.keys().isdisjoint({"checks", "config"})


async def test_a_key_that_is_refused(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model.will(Refusal(401, f"Incorrect API key provided: {KEY[:12]}***"))
    ran = await nextspeaker("probe")
    assert (ran.code, ran.out) == (1, "")
    assert ran.err.endswith(": HTTP 401: it refused the key in OPENAI_API_KEY\n")


@pytest.mark.parametrize("flags", [(), ("--json",)])
async def test_a_named_provider_whose_secrets_are_never_shown(model, monkeypatch, flags):
    monkeypatch.setenv("OWN_KEY", KEY)
    own = {"base_url": f"{model.url}?code=in-the-query", "api_key_env": "OWN_KEY", "retries": 7}
    Path("config.yaml").write_text(json.dumps({"providers": {"own": own}}))
    model.otherwise = lambda body: f"{KEY} in-the-query"
    model.quirks.append(refusing(has_image, 400, f"No images for {KEY}, in-the-query"))
    ran = await nextspeaker("probe", "--provider", "own", "--config", "config.yaml", *flags)
    assert (ran.code, model.headers[-1]["authorization"]) == (0, f"Bearer {KEY}")
    assert "No images for [key], [key]" in ran.out
    assert not re.search("sk-not|in-the-query", ran.out + ran.err)
    config = json.loads(ran.out)["config"] if flags else yaml.safe_load(ran.out)
    assert config == {"providers": {"own": own | {"base_url": model.url, "model": "mock"}}}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--only", "tool"], "did you mean 'tools'?"),
        (["--provider", "nobody"], "unknown provider 'nobody'"),
        ([], "no model is named"),
    ],
)
async def test_bad_input(flags, message):
    ran = await nextspeaker("probe", *flags)
    assert (ran.code, message in ran.err) == (2, True)
