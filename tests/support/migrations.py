"""Starting a conversation on one version of a graph, and moving it to another."""

import pytest

from nextspeaker import RefusedError
from support.conversations import play, settle, yaml_of


async def start(engine, speakers, **keys):
    await engine.put_graph(yaml_of(speakers, **keys))
    return await play(engine, "test")


async def say(engine, text, **options):
    await engine.post("c", text, **options)
    return await settle(engine)


async def move(engine, speakers, renames=None, **keys):
    await engine.put_graph(yaml_of(speakers, **keys))
    return await engine.migrate("c", renames)


async def refusal(engine, speakers, renames=None, **keys):
    """A dry run is refused in the same way, and neither changes anything."""
    await engine.put_graph(yaml_of(speakers, **keys))
    before, errors = await engine.get("c"), []
    for dry_run in (True, False):
        with pytest.raises(RefusedError) as raised:
            await engine.migrate("c", renames, dry_run=dry_run)
        errors.append(f"{raised.value.reason}: {raised.value}")
    assert errors[0] == errors[1]
    assert await engine.get("c") == before
    return errors[0]
