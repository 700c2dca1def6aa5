"""`make test-live`: the examples, through `serve`, against a real model."""

import os
import re
import shutil

import pytest

from nextspeaker import Graph
from nextspeaker.api.hosting.graphs import plan_of
from support.conversations import EXAMPLES, bodies, outline, play, settle, spoke, yaml_of

pytestmark = [pytest.mark.live, pytest.mark.timeout(1800)]


@pytest.mark.parametrize("name", ["hub_and_spoke", "debate"])
async def test_a_real_model_stays_on_the_graph(servers, tmp_path, name):
    assert os.environ.get("OPENAI_BASE_URL"), "set OPENAI_BASE_URL and NEXTSPEAKER_MODEL"
    path = tmp_path / f"{name}.yaml"
    path.write_text((EXAMPLES / path.name).read_text() + "model: {max_output_tokens: 150}\n")
    server = await servers.start("--graphs", path)
    events = await play(server.client, name)
    print("", *outline(events), sep="\n")

    assert events[-1].ended, events[-1]
    assert events[-1].ended.usage.output_tokens > 0
    assert bodies(events, "delta")
    edges = plan_of(Graph.load(path)).edges
    assert all(it.next in edges[it.speaker] for it in bodies(events, "handoff"))


async def test_fifteen_turns_with_a_history_too_long_for_a_small_model(servers):
    speakers = {
        "cook": {"instructions": "Suggest a dish in one sentence."},
        "critic": {"instructions": "Judge the dish in one sentence."},
        "waiter": {"instructions": "Name a price in one sentence."},
    }
    edges = {"cook": ["critic", "waiter"], "critic": "cook", "waiter": ["cook"], "never": "END"}
    keys = {"memory": "full", "model": {"max_output_tokens": 60}, "limits": {"max_turns": 16}}
    server = await servers.start()
    await server.client.put_graph(yaml_of({**speakers, "never": {}}, transitions=edges, **keys))
    pantry = " ".join(f"Shelf {n} holds {n % 9} onions." for n in range(600))
    events = await play(server.client, "test", task="Plan a dinner.", opening=pantry)
    print("", *outline(events)[1:], sep="\n")

    assert events[-1].ended.reason == "max_turns"
    assert all(it.next in edges[it.speaker] for it in bodies(events, "handoff"))
    labels = re.compile("(?:cook|critic|waiter): *[«‹]")
    assert not any(len(labels.findall(it.text)) > 2 for it in bodies(events, "message"))
    failures = [line for line in server.logs if line["event"] == "model call failed"]
    overflows = [line for line in server.logs if line["event"].startswith("prompt too long")]
    print(*failures, *overflows, sep="\n")
    refusals = [line for line in failures if line["status"]]  # an empty reply is only retried
    assert len(refusals) == len(overflows)


async def test_the_support_desk_looks_an_order_up_with_a_real_tool_call(servers, tmp_path):
    """It needs a model that can call tools."""
    shutil.copy(EXAMPLES / "shop.py", tmp_path)
    path, model = tmp_path / "desk.yaml", "model: {temperature: 0, max_output_tokens: 150}\n"
    path.write_text((EXAMPLES / "support_desk.yaml").read_text() + model)
    client = (await servers.start("--graphs", path)).client
    await play(client, "desk")
    await client.post("c", "Please look up my order. Its number is 77.", next="billing")
    events = await settle(client)
    print("", *outline(events), sep="\n")

    returned = bodies(events, "tool_returned")[0]
    assert (returned.tool, returned.result) == (
        "find_order",
        "Order 77: Espresso machine, 129.00 euros.",
    )
    conversation = await client.get("c")
    assert conversation.variables == {"order": "77", "amount": 129}
    assert "billing" in spoke(events)
    assert conversation.paused is None
