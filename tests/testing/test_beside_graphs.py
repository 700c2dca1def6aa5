"""Test files may lie among the graphs."""

from pathlib import Path

import pytest

from nextspeaker import Graph, GraphError
from support.processes import nextspeaker

GRAPH = "speakers: {a: {kind: script, replies: [Hi]}}\n"


@pytest.fixture
def folder():
    Path("desk.yaml").write_text(GRAPH)
    Path("ab.test.yaml").write_text(GRAPH)
    Path("desk.test.yaml").write_text("cases: [{name: a, expect: {path: [a]}}]\n", "utf-16")
    Path("unfinished.test.yml").write_text("graph: desk.yaml\ncases:\n  - {name: [\n")
    return Path.cwd()


async def test_check_leaves_them_out_of_a_folder_and_of_a_list(folder):
    for paths in (["."], sorted(it.name for it in folder.iterdir())):
        code, out, _ = await nextspeaker("check", *paths)
        checked = [line.partition(":")[0] for line in out.splitlines()]
        assert (code, checked) == (0, ["ab.test.yaml", "desk.yaml"])


async def test_serve_leaves_them_out(folder, servers):
    client = (await servers.start("--graphs", folder)).client
    assert [it.name for it in await client.list_graphs()] == ["ab.test", "desk"]


async def test_one_that_is_taken_for_a_graph_says_what_it_is(folder):
    with pytest.raises(GraphError, match="holds test cases"):
        Graph.load("desk.test.yaml")
    code, _, err = await nextspeaker("check", "desk.test.yaml")
    assert (code, "`nextspeaker test`" in err) == (2, True)
