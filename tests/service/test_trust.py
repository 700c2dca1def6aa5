"""What a graph that is sent over the wire may name."""

import pytest

from nextspeaker import Engine, GraphError
from support.conversations import bodies, play, yaml_of
from support.model_server import calls


@pytest.mark.parametrize(
    ("speaker", "keys"),
    [
        ({"kind": "function", "call": "planted:speak"}, {}),
        ({"kind": "function", "call": "unoffered"}, {}),
        ({"kind": "graph", "graph": "child.yaml"}, {}),
        ({"kind": "graph", "graph": "test"}, {}),
        ({"model": {"provider": "http://127.0.0.1:1/v1"}}, {}),
        ({"model": {"base_url": "http://127.0.0.1:1/v1"}}, {}),
        ({}, {"transitions": {"a": {"to": "a", "when": "text.replace('a', text) == ''"}}}),
        ({"tools": "unoffered"}, {}),
        ({"tools": "t"}, {"tools": {"t": "planted:speak"}}),
        ({"tools": "t"}, {"tools": {"t": {"mcp": {"command": "true"}}}}),
        ({"tools": "t"}, {"tools": {"t": {"mcp": {"url": "http://127.0.0.1:1/mcp"}}}}),
    ],
)
async def test_code_paths_and_urls_are_refused(client, tmp_path, speaker, keys):
    (tmp_path / "child.yaml").write_text(yaml_of({"x": ["x"]}))
    with pytest.raises(GraphError):
        await client.put_graph(yaml_of({"a": speaker}, **keys))
    assert await client.list_graphs() == []


async def test_what_the_config_offers_can_be_named(model, store, tmp_path):
    (tmp_path / "offers.py").write_text("def stock(): return 3\ndef hello(turn): return 'Hello.'")
    (tmp_path / "config.yaml").write_text(
        "functions: {greeter: 'offers:hello'}\ntools: {stock: 'offers:stock'}"
    )
    model.will(calls(("stock", {})), "Three.")
    async with Engine(store, config="config.yaml") as engine:
        await engine.put_graph(yaml_of({"x": {"kind": "function", "call": "greeter"}}, name="kid"))
        speakers = {"a": {"tools": "stock"}, "b": {"kind": "graph", "graph": "kid"}}
        await engine.put_graph(yaml_of(speakers, transitions={"a": "b"}))
        events = await play(engine, "test")
        with pytest.raises(GraphError, match="'kid' includes itself"):
            await engine.put_graph(yaml_of({"x": {"kind": "graph", "graph": "test"}}, name="kid"))
    assert bodies(events, "tool_returned")[0].result == "3"
    assert [it.text for it in bodies(events, "message")] == ["Three.", "Hello."]
