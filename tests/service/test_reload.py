"""`serve --reload`."""

import os
from functools import partial

import pytest
from structlog.testing import capture_logs

from nextspeaker import Engine, NotFoundError
from nextspeaker.api.hosting.serving import Host
from nextspeaker_service.cli.settings import Settings
from nextspeaker_service.server.reloading import Reloader
from support.conversations import bodies, human, outline, play, settle, until, yaml_of
from support.model_server import Gate, says
from support.processes import nextspeaker


def saying(text, name="test"):
    return yaml_of({"a": [text]}, name=name, transitions={"a": "END"})


class Served:
    """A folder and its engine. The test decides when the files are looked at."""

    def __init__(self, engine, reloader):
        self.engine, self.look = engine, reloader.look

    async def news(self):
        with capture_logs() as logs:
            for _ in range(4):  # a file that is named for the first time takes a second load
                await self.look()
        return [line for line in logs if line["event"].startswith("graph")]

    async def events(self):
        return [line["event"] for line in await self.news()]

    async def said(self, graph="test"):
        return bodies(await play(self.engine, graph, conversation_id=""), "message")[-1].text


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "graphs").mkdir()
    (folder / "test.yaml").write_text(saying("One."))
    return folder


@pytest.fixture
async def served(folder, store, model):
    settings = Settings(None)
    listing = partial(settings.graph_files, [str(folder)])
    graphs = {path: settings.load_graph(path) for path in listing()}
    async with Engine(store, graphs=graphs.values()) as engine:
        served = Served(engine, Reloader(Host(engine), listing, graphs))
        assert await served.news() == []
        yield served


async def test_a_server_follows_an_edit_while_a_conversation_keeps_its_version(
    servers, model, folder
):
    file = folder / "test.yaml"
    file.write_text(yaml_of({"a": {}, "b": ["Old."]}, transitions={"a": "b", "b": "END"}))
    model.will(says("Hi.", gate := Gate()), "Hi.")
    server = await servers.start("--graphs", folder, "--reload")
    await server.client.create("test", conversation_id="c")
    await gate.reached.wait()

    file.write_text(file.read_text().replace("Old", "New"))
    await until(lambda: any(line["event"] == "graph loaded" for line in server.logs))
    gate.open()

    assert "b: Old." in outline(await settle(server.client))
    assert "b: New." in outline(await play(server.client, "test", conversation_id="d"))


async def test_a_broken_edit_is_logged_once_and_holds_up_no_other_file(served, folder):
    version = (await served.engine.get_graph("test")).version
    (folder / "test.yaml").write_text("speakers:\n  a: {}\ntransitions:\n  a: nobody\n")
    (folder / "more.yaml").write_text(saying("More.", "more"))

    broken, loaded = await served.news()
    assert (broken["event"], broken["kept_version"]) == ("graph not loaded", version)
    assert "test.yaml:4" in broken["cause"]
    assert "nobody" in broken["cause"]
    assert (loaded["event"], loaded["graph"]) == ("graph loaded", "more")
    (folder / "test.yaml").touch()
    assert await served.news() == []
    assert [await served.said(), await served.said("more")] == ["One.", "More."]

    (folder / "test.yaml").write_text(saying("One."))
    assert await served.events() == ["graph loaded"]


@pytest.mark.parametrize("way", ["rename over", "truncate", "move aside", "same size and time"])
async def test_a_save_in_steps_is_seen_only_when_it_is_whole(served, folder, way):
    file, text = folder / "test.yaml", saying("Two.")
    before = file.stat()
    (folder / ".test.yaml.swp").write_bytes(b"\0swap")
    (folder / ".#test.yaml").symlink_to("someone@somewhere")
    if way == "rename over":
        (folder / "test.yaml.tmp").write_text(text)
    elif way == "truncate":
        file.write_text("")
    elif way == "move aside":
        file.rename(folder / "test.yaml~")
    with capture_logs() as logs:
        await served.look()
    assert (logs, await served.said()) == ([], "One.")

    if way == "rename over":
        (folder / "test.yaml.tmp").replace(file)
    else:
        file.write_text(text)
    if way == "same size and time":
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (await served.events(), await served.said()) == (["graph loaded"], "Two.")


async def test_instruction_files_and_children_are_followed_outside_the_folder(
    served, folder, tmp_path, model
):
    child = {"m": {"instructions": [{"file": "tone.md"}]}}
    (tmp_path / "child.yaml").write_text(yaml_of(child, name="child", transitions={"m": "END"}))
    parent = {"a": {"kind": "graph", "graph": "../child.yaml"}}
    (folder / "test.yaml").write_text(yaml_of(parent, transitions={"a": "END"}))
    [missing] = await served.news()
    assert "tone.md" in missing["cause"]

    for tone in ("Be curt.", "Be warm."):
        (tmp_path / "tone.md").write_text(tone)
        assert await served.events() == ["graph loaded"]
        model.will("Hi.")
        await served.said()
        assert tone in str(model.requests[-1])


async def test_a_removed_graph_starts_nothing_and_its_conversations_go_on(served, folder):
    desk = yaml_of({"you": human(), "a": ["Bye."]}, transitions={"you": "a", "a": "END"})
    (folder / "test.yaml").write_text(desk)
    await served.news()
    await play(served.engine, "test")
    (folder / "test.yaml").unlink()

    assert await served.events() == ["graph removed"]
    with pytest.raises(NotFoundError):
        await served.said()
    await served.engine.post("c", "Hi.")
    assert "a: Bye." in outline(await settle(served.engine))


async def test_a_second_file_gets_a_name_only_when_the_first_gives_it_up(served, folder):
    (folder / "a_copy.yaml").write_text(saying("Copy."))
    [refused] = await served.news()
    assert "two graphs are named 'test'" in refused["cause"]
    assert await served.said() == "One."

    (folder / "test.yaml").unlink()
    assert await served.events() == ["graph removed", "graph loaded"]
    assert await served.said() == "Copy."


@pytest.mark.parametrize(
    ("speaker", "cause"),
    [
        ({"kind": "function", "call": "no_such_module:speak"}, "no_such_module"),
        ({"model": {"provider": "elsewhere", "name": "m"}}, "elsewhere"),
    ],
)
async def test_what_would_stop_a_server_from_starting_is_not_served(served, folder, speaker, cause):
    (folder / "test.yaml").write_text(yaml_of({"a": speaker}, transitions={"a": "END"}))
    [refused] = await served.news()
    assert cause in refused["cause"]
    assert await served.said() == "One."


async def test_reloading_needs_files():
    result = await nextspeaker("serve", "--reload", "--listen", "127.0.0.1:0")
    assert (result.code, "give --graphs" in result.err) == (2, True)
