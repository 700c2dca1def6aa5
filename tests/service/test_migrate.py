"""Migration through the doors and the command line, and as the other commands show it."""

import asyncio
import json
from pathlib import Path

import pytest

from nextspeaker import Engine, Graph, PermissionDeniedError, RefusedError
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from support.conversations import bodies, collect, graph_of, human, outline, play, settle, yaml_of
from support.credentials import SECRET, api_key, token
from support.group_graphs import group
from support.http_client import HttpClient
from support.migrations import move, say, start
from support.processes import finish, nextspeaker
from support.releases import start_release
from support.stores import on_postgres, with_each_store

OLD = {"me": human(), "bot": ["Old."]}, {"transitions": {"me": "bot", "bot": "me"}}
NEW = {"me": human(), "aide": ["New."]}, {"transitions": {"me": "aide", "aide": ["me"]}}
RENAMES = {"bot": "aide"}
INNER = {"guest": "host", "host": "END"}


def written(name, graph):
    Path(name).write_text(yaml_of(graph[0], **graph[1]))
    return Graph.load(name)


@pytest.fixture
async def versions(engine):
    """Of "c", which took two turns on the first and four on the second."""
    await start(engine, OLD[0], **OLD[1])
    await say(engine, "One.")
    await move(engine, NEW[0], RENAMES, **NEW[1])
    await say(engine, "Two.")
    [changed] = bodies(await say(engine, "Three."), "graph_changed")
    return changed.previous_version, changed.graph_version


async def test_the_command_moves_what_it_can_and_says_why_not_the_rest(engine, store):
    old, new = written("old.yaml", OLD), written("new.yaml", NEW)
    for name in ("waits", "ended", "stuck"):
        await play(engine, old, conversation_id=name, labels={"who": name})
    await play(engine, new, conversation_id="fresh")
    await engine.ask(old, "Hi.", conversation_id="waits")
    await engine.cancel("ended")
    await engine.resume("stuck", turns=1)
    await engine.post("stuck", "Hi.")
    flags = ("migrate", "--store", store, "--graph", "new.yaml")
    versions = f"from {old.version[:8]} to {new.version[:8]}"

    trial = await nextspeaker(*flags, "--dry-run")
    assert (trial.code, trial.out.splitlines()) == (
        1,
        [
            f"fresh  already on {new.version[:8]}",
            f"waits  would move {versions}, which has no bot",
            "stuck  refused: 'bot' has the floor, and is not in the new version; "
            "say what it is renamed to",
            "Would move 1 conversation; 1 already current; 1 refused.",
        ],
    )
    done = await nextspeaker(*flags, "--rename", "bot=aide", "--label", "who=stuck", "--json")
    [result] = map(json.loads, done.out.splitlines())
    assert (done.code, result["conversation_id"], result["outcome"]) == (0, "stuck", "migrated")
    assert (await engine.get("waits")).graph_version == old.version
    await engine.resume("stuck")
    assert "aide: New." in outline(await settle(engine, "stuck"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "say which conversations"),
        (["c", "--rename", "bot"], "OLD=NEW"),
        (["--graph", "tset"], "unknown graph 'tset'"),
    ],
)
async def test_wrong_flags_are_one_line(versions, store, flags, cause):
    result = await nextspeaker("migrate", "--store", store, *flags)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err


@with_each_store
async def test_a_move_outlives_a_killed_server_and_the_graph_file(servers):
    written("test.yaml", OLD)
    server = await servers.start("--graphs", "test.yaml")
    await play(server.client, "test")
    await server.stop()
    written("test.yaml", NEW)
    server = await servers.start("--graphs", "test.yaml")
    result = await nextspeaker("migrate", "c", "--rename", "bot=aide", "--server", server.address)
    assert (result.code, result.out.splitlines()[-1]) == (0, "Moved 1 conversation.")
    await server.stop()

    server = await servers.start()
    assert "aide: New." in outline(await say(server.client, "Hi."))


@on_postgres
async def test_another_replica_and_its_watcher_take_up_the_new_version(servers, model):
    one, other = (it.client for it in await asyncio.gather(servers.start(), servers.start()))
    speakers, edges = {"me": human(), "bot": {}, "guest": human()}, {"me": "bot", "bot": "me"}
    model.will("Public.", "A canary.")
    await start(other, speakers, transitions=edges)
    await say(other, "One.")
    watch = other.watch("c", viewer="guest", follow=True)
    await anext(watch)
    speakers = {"me": human(), "aide": {"audience": "me"}, "guest": human()}
    await move(one, speakers, RENAMES, transitions={"me": "aide", "aide": "END"})

    assert "aide: A canary." in outline(await say(other, "Two."))
    heard = await collect(watch)
    assert ("canary" in str(heard), len(bodies(heard, "graph_changed"))) == (False, 1)


@pytest.mark.parametrize("door", ["grpc", "http"])
async def test_a_token_for_a_name_that_is_used_again_gains_nothing(store, monkeypatch, door):
    monkeypatch.setenv("JWT_SECRET", SECRET)
    engine = Engine(store, config={"auth": {"api_keys": True, "jwt": {"secret_env": "JWT_SECRET"}}})
    async with serving(engine, "127.0.0.1:0", http="127.0.0.1:0") as addresses:

        def connect(bearer):
            if door == "grpc":
                return Client(addresses.grpc, token=bearer)
            return HttpClient(addresses.http, bearer)

        own = engine.for_tenant("acme")
        form = human(output={"text": "string", "card": "string"})
        await start(own, {"me": form, "boss": human()}, transitions={"me": "boss", "boss": "me"})
        await own.post("c", data={"text": "Here.", "card": "canary"})
        async with (
            connect(await api_key(store, admin=True)) as admin,
            connect(token(seats=["me"])) as person,
        ):
            assert "canary" in str(await person.list_messages("c"))
            with pytest.raises(PermissionDeniedError):
                await person.migrate("c")
            with pytest.raises(RefusedError, match="has the floor"):
                await move(admin, {"chief": human()})
            await admin.migrate("c", {"boss": "chief"})
            await move(admin, {"chief": human(), "me": form})
            seen = [await person.list_messages("c"), await person.get_memory("c")]
            seen.append(await settle(person))
    assert [("Here." in str(it), "canary" in str(it)) for it in seen] == [(True, False)] * 3


async def test_the_released_client_skips_the_event(versions, address, release):
    program = f"""
import asyncio
from nextspeaker_service import Client
async def main():
    async with Client({address!r}) as client:
        print(*[it.message.text async for it in client.watch("c") if it.message])
asyncio.run(main())"""
    result = await finish(await start_release(release, "-c", program))
    assert result == (0, "One. Old. Two. New. Three. New.\n", "")


async def test_transcripts_and_drawings_show_it(versions, store):
    news = "the graph changed from version {:.8} to {:.8}; bot is now aide".format(*versions)
    for command in ("show", "export"):
        out = " ".join((await nextspeaker(command, "c", "--store", store)).out.split())
        assert out.index("Old") < out.index(news) < out.index("Two")
    drawing = (await nextspeaker("draw", "--conversation", "c", "--store", store)).out
    assert (drawing.count("×3"), "bot" in drawing) == (2, False)


async def test_a_test_case_is_made_only_of_what_came_before_the_move(versions, engine, store):
    flags = ("--format", "test", "--store", store)
    refused = await nextspeaker("export", "c", *flags)
    assert (refused.out, "was migrated at event 8" in refused.err) == ("", True)
    await engine.fork("c", 7, fork_id="f")
    written("test.yaml", OLD)
    Path("f.test.yaml").write_text((await nextspeaker("export", "f", *flags)).out)
    assert (await nextspeaker("test", "f.test.yaml")).code == 0


async def test_the_command_names_a_lost_speaker_as_an_earlier_move_renamed_it(
    versions, engine, store
):
    await engine.put_graph(yaml_of(OLD[0], **OLD[1]))
    await engine.fork("c", 8, fork_id="f")  # in which only "bot" has spoken, who is now "aide"
    result = await nextspeaker("migrate", "f", "--dry-run", "--json", "--store", store)
    assert json.loads(result.out)["unmatched"] == ["aide"]


async def test_replay_starts_at_the_move(versions, store):
    written("same.yaml", NEW)
    assert (await nextspeaker("replay", "same.yaml", "--store", store)).code == 0
    written("edited.yaml", (NEW[0], {"transitions": {"me": "aide", "aide": "END"}}))
    result = await nextspeaker("replay", "edited.yaml", "--store", store)
    assert "turn 4, aide: was: hands off to me; now: ends" in result.out


async def test_stats_count_each_turn_under_the_version_that_took_it(versions, engine, store):
    async def turns(*flags):
        out = (await nextspeaker("stats", "--store", store, "--json", *flags)).out
        return [
            (
                it.get("graph_version") or it.get("labels"),
                it["conversations"],
                {speaker["speaker"]: speaker["turns"] for speaker in it["speakers"]},
            )
            for it in map(json.loads, out.splitlines())
        ]

    await engine.fork("c", (await engine.get("c")).last_seq)
    await engine.ask("test", "Hi.", labels={"arm": "b"})
    old, new = versions
    assert await turns() == [(None, 3, {"me": 4, "bot": 1, "aide": 3})]
    assert await turns("--by", "version") == [
        (old, 1, {"me": 1, "bot": 1}),
        (new, 3, {"me": 3, "aide": 3}),
    ]
    assert await turns("--by", "label:arm") == [
        ({"arm": "b"}, 1, {"me": 1, "aide": 1}),
        ({"arm": None}, 2, {"me": 3, "bot": 1, "aide": 2}),
    ]
    assert await turns("--label", "arm=b") == [(None, 1, {"me": 1, "aide": 1})]

    table = await nextspeaker("stats", "--store", store, "--by", "version", "--by", "label:arm")
    rows = [" ".join(line.split()) for line in table.out.splitlines()]
    assert rows[2:6] == [
        f"version {old[:8]} {new[:8]} {new[:8]}",
        "label arm (none) b (none)",
        "conversations 1 1 2",
        "turns 2 (2.00 each) 2 (2.00 each) 4 (2.00 each)",
    ]
    wrong = await nextspeaker("stats", "--store", store, "--by", "arm")
    assert wrong == (2, "", "nextspeaker: --by takes version or label:NAME, not 'arm'\n")


@pytest.fixture
def panel():
    """A group with a person, a script and a child, before and after all three are renamed."""

    def version(vote, aide, team):
        inner = graph_of({"guest": human(), "host": ["Inside."]}, name="inner", transitions=INNER)
        members = {vote: human(), aide: ["Early."], team: {"kind": "graph", "graph": inner}}
        return graph_of({"all": group(*members), **members}, transitions={"all": "END"})

    renames = {"me": "you", "bot": "aide", "team": "crew"}
    return version(*renames), version(*renames.values()), renames


async def test_a_move_within_a_groups_turn_shows_each_reply_once_and_replays(store, panel):
    old, new, renames = panel
    async with Engine(store, graphs=[new]) as engine:
        await play(engine, old)
        await engine.migrate("c", renames)
        await engine.post("c", "Late.", speaker="you")
        await engine.post("c", "Knock.", speaker="guest")
        await settle(engine)
    for command, inside in {"show": 2, "export": 1}.items():  # `show` has the child's own too
        out = (await nextspeaker(command, "c", "--store", store)).out
        assert [out.count(it) for it in ("Late.", "Early.", "Inside.")] == [1, 1, inside], out
    written("edited.yaml", ({"all": human()}, {"transitions": {"all": "END"}}))
    result = await nextspeaker("replay", "edited.yaml", "--store", store)
    assert (result.code, result.err) == (0, "")
