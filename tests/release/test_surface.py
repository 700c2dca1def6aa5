"""What a program could use in the release is still there, and means the same."""

import pytest

from nextspeaker import Graph
from support import surface
from support.releases import GRAPHS, as_far_as, recorded_json

PYTHON, COMMANDS = recorded_json("python"), recorded_json("commands")


def required(parameters):
    return {name for name, (_, default) in parameters.items() if default == "required"}


@pytest.mark.parametrize("name", PYTHON)
def test_a_public_name_keeps_its_members_and_their_signatures(name):
    known, found = PYTHON[name], surface.python_surface()[name]
    assert as_far_as(found, known) == known
    if "values" in known:  # the released Client fails on a value that it does not know
        assert found == known
    methods = [(it, found["members"][key]) for key, it in known.get("members", {}).items()]
    for was, now in [(known, found), *methods]:
        if "parameters" in was:
            assert required(now["parameters"]) == required(was["parameters"])


def test_a_graph_keeps_its_attributes():
    graph = Graph.load(GRAPHS / "team.yaml")
    found = graph.name, graph.start, graph.speakers, graph.warnings
    assert found == ("team", "boss", ("boss", "clerk"), ())


@pytest.mark.parametrize(("name", "known"), recorded_json("definitions").items())
def test_an_unchanged_graph_keeps_its_version(name, known):
    assert Graph.load(GRAPHS / f"{name}.yaml").version == known["version"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_keeps_its_flags(command):
    known, found = COMMANDS[command], surface.command_surface()[command]
    assert as_far_as(found, known) == known
    assert [name for name in found.keys() - known.keys() if found[name]["required"]] == []


def test_a_graph_file_keeps_its_keys():
    assert set(recorded_json("graph_keys")) <= set(surface.graph_keys())
