"""A stored plan is only decoded, and format 1's definitions mean what they meant in its release.

The golden plans pin every default. If one fails because a default was changed on purpose, then old
conversations are safe, but that graph's version changes, and only the compiled plan may differ.
"""

import json
from pathlib import Path

import pytest
from hypothesis import given
from msgspec.structs import replace

from nextspeaker import Graph, GraphError, UnavailableError
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker.authoring import resolve
from nextspeaker.authoring.graph import compiled_of
from nextspeaker.plan import format_1
from nextspeaker.plan.codec import decode_plan, encode_plan
from support.conversations import EXAMPLE_GRAPHS, graph_of, models
from support.random_graphs import graph_keys
from support.releases import GRAPHS, recorded_json

RELEASED = recorded_json("definitions")


def golden(name):
    return json.loads(Path(__file__).with_name("golden").joinpath(f"{name}.json").read_bytes())


def as_json(plan):
    return json.loads(encode_plan(plan))


def assert_survives_the_store(graph, *, in_format_1=True):
    """Encodings are compared as well as values, since the order of speakers and edges matters."""
    plan, stored = plan_of(graph), encode_plan(plan_of(graph))
    assert replace(decode_plan(stored), version=plan.version, children=plan.children) == plan
    assert encode_plan(decode_plan(stored)) == stored
    if in_format_1:
        assert encode_plan(format_1.upgrade(compiled_of(graph).definition)) == stored


@pytest.mark.parametrize("name", RELEASED)
def test_a_file_compiles_to_its_golden_plan(name):
    assert as_json(plan_of(Graph.load(GRAPHS / f"{name}.yaml"))) == golden(name)


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_definition_upgrades_to_its_golden_plan(name):
    assert as_json(format_1.upgrade(RELEASED[name]["definition"].encode())) == golden(name)


@given(graph_keys())
def test_any_graph_survives_the_store_in_both_formats(keys):
    assert_survives_the_store(Graph(**keys))


@pytest.mark.parametrize("path", EXAMPLE_GRAPHS, ids=lambda path: path.stem)
def test_the_examples_survive_the_store_in_both_formats(path):
    has_new_keys = path.stem in ("help_desk", "panel", "review", "signers", "support_desk")
    assert_survives_the_store(Graph.load(path), in_format_1=not has_new_keys)


def test_the_same_keys_get_another_version_once_they_mean_something_else(monkeypatch):
    before, explicit = graph_of(models("a")), graph_of(models("a"), limits={"max_turns": 3})
    monkeypatch.setattr(resolve, "_DEFAULT_UNATTENDED_TURNS", 7)
    assert graph_of(models("a")).version != before.version
    assert graph_of(models("a"), limits={"max_turns": 3}).version == explicit.version


@pytest.mark.parametrize("where", [[], ["speakers", "model"], ["edges", "model", "END", 0]])
def test_a_plan_with_a_feature_from_a_later_version_is_not_run_without_it(where):
    part = plan = golden("defaults")
    for key in where:
        part = part[key]
    part["approve"] = "boss"
    with pytest.raises(UnavailableError, match="a newer nextspeaker wrote this graph"):
        decode_plan(json.dumps(plan).encode())


def test_a_graph_cannot_be_changed():
    graph = graph_of(models("a"))
    with pytest.raises(AttributeError):
        graph.name = "other"
    with pytest.raises(AttributeError):
        plan_of(graph).start = "other"


def test_a_small_file_cannot_make_a_huge_plan():
    with pytest.raises(GraphError, match=r"over 64 times input_limits\.graph_bytes"):
        graph_of(models(*(f"s{n}" for n in range(200))), model="m" * 400_000)
