"""A quiet tenant's time to the first token, on an idle server and beside a tenant at its caps."""

import asyncio
import json
import time
from contextlib import suppress
from statistics import median, quantiles

import grpc
from rig import Mock, Server, game_graph, mock_model, running, scratch, serving, signed

from nextspeaker.stores import open_store
from nextspeaker_protos.v1 import conversations_pb2 as pb
from nextspeaker_service.access.keys import new_key

CAPS = {
    "Small caps": {"max_running": 50, "max_watchers": 100, "requests_per_second": 50},
    "The default caps": {"max_running": 1000, "max_watchers": 10_000, "requests_per_second": 500},
}
FIRST_CHUNK_MS = (20, 300)  # of the quiet tenant's two models
_IDLE_SECONDS, _SETTLING_SECONDS, _BUSY_SECONDS = 12, 4, 16
_SECONDS_APART = 0.2
_GIVE_UP_SECONDS = 60


async def measure(mock: Mock) -> None:
    for name, caps in CAPS.items():
        print(f"{name} ({', '.join(f'{key} {value:,}' for key, value in caps.items())}):")
        await _beside(mock, caps)


async def _beside(mock: Mock, caps: dict[str, int]) -> None:
    # The busy tenant has a model of its own, so that only the server is shared.
    with scratch() as folder, mock_model() as busy_model:
        urls = {f"in{it}": mock.url(it) for it in FIRST_CHUNK_MS} | {
            "paced": busy_model.url(300, 20)
        }
        providers = {name: {"base_url": url} for name, url in urls.items()}
        keys = {"auth": {"api_keys": True}, "tenants": {"busy": caps}, "providers": providers}
        (config := folder / "config.yaml").write_text(json.dumps(keys))
        graphs = [game_graph(f"in{it}", 1, model={"provider": f"in{it}"}) for it in FIRST_CHUNK_MS]
        graphs.append(game_graph("game", 9999, model={"provider": "paced"}))
        store = str(folder / "store.db")
        quiet, busy = await _key(store, "quiet"), await _key(store, "busy")
        async with serving(
            mock.url(), *graphs, store=store, config=str(config), key=quiet
        ) as server:
            await _first_tokens(server, quiet, 0.5)
            idle = await _first_tokens(server, quiet, _IDLE_SECONDS)
            with running("busy_tenant.py", server.address, busy, json.dumps(caps)) as line:
                assert line == "busy"
                await _first_tokens(server, quiet, _SETTLING_SECONDS)
                calls, cpu_ms, start = busy_model.calls, server.cpu_ms, time.monotonic()
                beside = await _first_tokens(server, quiet, _BUSY_SECONDS)
                seconds = time.monotonic() - start
                turns, cores = busy_model.calls - calls, (server.cpu_ms - cpu_ms) / 1000 / seconds
    for first_ms, alone, crowded in zip(FIRST_CHUNK_MS, idle, beside, strict=True):
        p99s = [quantiles(it, n=100, method="inclusive")[98] for it in (alone, crowded)]
        print(
            f"  a model that takes {first_ms} ms: p50 {median(alone):.0f} ms idle and "
            f"{median(crowded):.0f} beside; p99 {p99s[0]:.0f} and {p99s[1]:.0f} "
            f"({p99s[1] / p99s[0]:.1f}x)"
        )
    print(f"  the busy tenant took {turns / seconds:.0f} turns a second, on {cores:.2f} cores")


async def _key(store: str, tenant: str) -> str:
    secret, key = new_key(tenant, "benchmark", admin=True)
    await (opened := await open_store(store)).add_key(key)
    await opened.close()
    return secret


async def _first_tokens(server: Server, key: str, seconds: float) -> list[list[float]]:
    """Milliseconds, for each model. Calls start on time, however slow the earlier ones are."""

    async def first_token(number: int) -> float:
        await asyncio.sleep(number * _SECONDS_APART / kinds)
        request = pb.RunConversationRequest(graph=f"in{FIRST_CHUNK_MS[number % kinds]}")
        start, times = time.perf_counter(), []
        while not times:
            with suppress(grpc.aio.AioRpcError):  # the time of a call that is dropped counts too
                async for event in server.stub.RunConversation(request, metadata=signed(key)):
                    times += [time.perf_counter()] * event.HasField("delta")
            assert times or time.perf_counter() - start < _GIVE_UP_SECONDS, "no first token"
        return (times[0] - start) * 1000

    kinds = len(FIRST_CHUNK_MS)
    times = await asyncio.gather(*map(first_token, range(int(seconds / _SECONDS_APART) * kinds)))
    return [times[kind::kinds] for kind in range(kinds)]
