"""SyncEngine and SyncClient have the async classes' methods, and tools can see that."""

import inspect
import os
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import pytest

from nextspeaker import Engine, SyncEngine
from nextspeaker_service import Client, SyncClient
from support.conversations import EXAMPLES
from support.scripts import run_script

both = pytest.mark.parametrize(("plain", "awaited"), [(SyncEngine, Engine), (SyncClient, Client)])


def methods_of(kind):
    return {name: getattr(kind, name) for name in dir(kind) if not name.startswith("_")}


@both
def test_every_method_is_there_with_its_signature(plain, awaited):
    ours, theirs = methods_of(plain), methods_of(awaited)
    assert ours.keys() == theirs.keys(), "list a new method in api/sync/facade.py"
    for name, method in ours.items():
        wanted = str(inspect.signature(theirs[name]))
        wanted = re.sub(r"AsyncGenerator\[(.*)\]$", r"Generator[\1, None]", wanted)
        assert (method.__name__, str(inspect.signature(method))) == (name, wanted)
        assert not inspect.iscoroutinefunction(method)
        assert (method.__doc__ or "").startswith(theirs[name].__doc__ or "")


@both
def test_they_are_made_with_the_same_arguments(plain, awaited):
    wanted = str(inspect.signature(awaited))
    assert str(inspect.signature(plain)) == re.sub(r" \| grpc[\w.]+Channel", "", wanted)


def test_help_shows_the_arguments_and_the_docstring():
    shown = pydoc.render_doc(SyncEngine.ask, renderer=pydoc.plaintext)
    assert "conversation_id: str = ''" in shown
    assert "Text in, and once the conversation waits or ends" in shown
    assert "async" not in shown


def test_mypy_knows_results_and_refuses_wrong_arguments():
    """An `ignore` that is not needed is an error, as is a wrong `assert_type`."""
    Path("use.py").write_text("""
from typing import assert_type
from nextspeaker import Conversation, Event, FeedItem, Message, Page, SyncEngine
from nextspeaker_service import SyncClient

with SyncEngine() as engine, SyncClient() as client:
    assert_type(engine.ask("desk", "Hi", conversation_id="c"), Message)
    assert_type(next(engine.run("desk")), Event)
    assert_type(engine.for_tenant("acme").list_conversations(), Page[Conversation])
    assert_type(client.get(conversation_id="c"), Conversation)
    assert_type(list(client.watch_feed()), list[FeedItem])
    engine.ask("desk", 1)  # type: ignore[arg-type]
    engine.watch("c", folow=True)  # type: ignore[call-arg]
    client.get()  # type: ignore[call-arg]
    client.ping()  # type: ignore[attr-defined]
""")
    use = Path("use.py").resolve()
    config = Path("mypy.toml").resolve()  # the project's, so that `make lint`'s cache serves
    settings = (EXAMPLES.parent / "pyproject.toml").read_text()
    config.write_text(re.sub(r'(?m)^packages = \["nextspeaker", .*', "", settings))
    command = [sys.executable, "-m", "mypy", "--config-file", config, use]
    environment = {name: it for name, it in os.environ.items() if name != "PYTHONPATH"}
    checked = subprocess.run(
        command, cwd=EXAMPLES.parent, env=environment, capture_output=True, text=True
    )
    assert checked.stdout.startswith("Success"), checked.stdout + checked.stderr


async def test_whoever_does_not_use_them_imports_none_of_it():
    assert await run_script("""
        import sys
        import nextspeaker, nextspeaker_service
        print("asyncio" in sys.modules)
        nextspeaker.Engine, nextspeaker_service.Client
        print("nextspeaker.api.sync" in sys.modules)
        nextspeaker.SyncEngine
        print("nextspeaker.api.sync" in sys.modules)
    """) == ["False", "False", "True"]
