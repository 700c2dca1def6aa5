"""Many conversations whose model, remote speaker or tool is failing back off as one."""

import asyncio
from collections import Counter

import pytest

from nextspeaker import Engine
from support.conversations import graph_of, models, outline, settle, until
from support.model_server import Gate, Refusal, calls, says
from support.remotes import HttpService, status

CROWD = 60
SOLO = graph_of(models("a"))
PAUSED = "paused (provider_unavailable)"


def provider(**keys):
    return {"providers": {"default": {"retries": 2, "retry_delay": "50ms", **keys}}}


async def start(engine, count=CROWD, graph=SOLO, task="Go", prefix="c"):
    names = [f"{prefix}{n}" for n in range(count)]
    await asyncio.gather(*(engine.create(graph, conversation_id=it, task=task) for it in names))
    return names


async def last_lines(engine, names):
    return Counter([outline(await settle(engine, it))[-1] for it in names])


def asked(model, words):
    return sum(words in model.prompt(n) for n in range(len(model.requests)))


def refusing(words, refusal):
    return lambda body: refusal if words in str(body) else None


@pytest.mark.parametrize("code", [429, 503, 401])
async def test_a_crowd_sends_a_few_probes_and_so_does_its_resumption(model, store, code):
    model.otherwise = lambda body: Refusal(code)
    async with Engine(store, config=provider(max_concurrent=4)) as engine:
        names = await start(engine)
        assert await last_lines(engine, names) == {PAUSED: CROWD}
        await asyncio.gather(*map(engine.resume, names))
        assert await last_lines(engine, names) == {PAUSED: CROWD}
        assert len(model.requests) < CROWD  # each by itself, they made up to six

        model.otherwise = lambda body: "Back."
        await asyncio.gather(*map(engine.resume, names))
        assert await last_lines(engine, names) == {"ended (completed)": CROWD}


async def test_retry_after_holds_for_those_who_were_not_told(model, store):
    model.otherwise = lambda body: Refusal(429, "about SECRET", {"Retry-After": "3600"})
    async with Engine(store, config=provider()) as engine:
        await last_lines(engine, await start(engine, 3))
        [name] = await start(engine, 1, prefix="late")
        *_, last = await settle(engine, name)
    assert len(model.requests) == 3
    assert round((last.paused.retry_time - last.time).total_seconds() / 3600) == 1
    assert last.paused.detail.endswith("other calls (HTTP 429), so this one was not sent")
    assert not last.paused.usage.model_calls


async def test_another_model_goes_on_and_a_fallback_does_not_wait(model, store):
    model.quirks = [refusing("'mock'", Refusal(429, headers={"Retry-After": "59"}))]
    model.otherwise = lambda body: body["model"]
    async with Engine(store, config=provider(retries=0)) as engine:
        await last_lines(engine, await start(engine, 3))
        for keys in ({"name": "spare"}, {"fallback": {"name": "spare"}}):
            assert (await engine.ask(graph_of(models("a"), model=keys), "Go")).text == "spare"
    assert [it["model"] for it in model.requests] == ["mock"] * 3 + ["spare"] * 2


@pytest.mark.parametrize("refusal", [Refusal(500), Refusal(429, headers={"Retry-After": "3600"})])
async def test_requests_that_are_the_cause_hold_up_nobody(model, store, refusal):
    model.quirks, model.otherwise = [refusing("Poison", refusal)], lambda body: "Fine."
    async with Engine(store, config=provider(retries=0)) as engine:
        poisoned = await start(engine, 2, task="Poison")
        for _ in range(3):
            assert await last_lines(engine, poisoned) == {PAUSED: 2}
            await asyncio.gather(*map(engine.resume, poisoned))
        await last_lines(engine, poisoned)
        assert (await engine.ask(SOLO, "Go")).text == "Fine."
    assert asked(model, "Poison") == 8


async def test_one_tenants_failures_hold_up_no_other_until_several_have_them(model, store):
    model.quirks = [refusing("Poison", Refusal(500, headers={"Retry-After": "3600"}))]
    model.otherwise = lambda body: "Fine."
    async with Engine(store, config=provider()) as engine:
        for tenant, count in {"one": 9, "two": 1, "three": 1}.items():
            assert (await engine.ask(SOLO, "Go")).text == "Fine."
            other = engine.for_tenant(tenant)
            await last_lines(other, await start(other, count, task="Poison"))
        assert await last_lines(engine, await start(engine, 1)) == {PAUSED: 1}


async def test_the_first_words_of_a_probe_bring_the_rest_back(model, store):
    model.will(*[Refusal(503)] * 3)
    model.otherwise = lambda body: says("So", gate)
    gate = Gate()
    async with Engine(store, config=provider(retries=0, retry_delay="1s")) as engine:
        await last_lines(engine, await start(engine, 3, prefix="failed"))
        names = await start(engine, 130)  # as probes, they would take over two minutes
        await until(lambda: len(model.requests) == 133)
        gate.open()
        assert await last_lines(engine, names) == {"ended (completed)": 130}


@pytest.mark.parametrize("kind", ["speaker", "tool"])
async def test_remotes_and_tools_back_off_in_the_same_way(engine, model, kind):
    model.otherwise = lambda body: calls(("look", {}))
    async with HttpService() as service:
        service.will(status(503, "SECRET", **{"Retry-After": "3600"}))
        tools = {"look": {"http": {"method": "GET", "url": service.url}}}
        graph = graph_of({"a": {"tools": "look"}}, tools=tools)
        if kind == "speaker":
            graph = graph_of({"a": service.speaker()})
        assert await last_lines(engine, await start(engine, 3, graph)) == {PAUSED: 3}
        late = await start(engine, 9, graph, prefix="late")
        assert await last_lines(engine, late) == {PAUSED: 9}
        assert len(service.received) == 3
        assert "SECRET" not in (await engine.get(late[0])).paused.detail
