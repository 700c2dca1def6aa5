"""`make test-live`: the examples, through `serve`, against a real model."""

import os

import pytest

from nextspeaker import Graph
from support.conversations import EXAMPLES, bodies, outline, play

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
    edges = Graph.load(path).edges
    assert all(it.next in edges[it.speaker] for it in bodies(events, "handoff"))
