"""`nextspeaker demo`: the chocolate game."""

import os
import random
import re
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from nextspeaker import Engine, Graph
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker_service.cli.commands.serve import stop_signal
from nextspeaker_service.cli.flags import JsonFlag, Logs
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import EXAMPLES, example_graphs
from nextspeaker_service.cli.terminal.standing import failure_of
from nextspeaker_service.cli.terminal.transcript import display_for
from nextspeaker_service.client.client import Client
from nextspeaker_service.server.lifetime import serving

_ANNOUNCEMENT = re.compile(r"total\b\D{0,40}(\d{1,6})", re.IGNORECASE)
_NO_MODEL = (
    "No model is configured, so rule-based players play. For models, set NEXTSPEAKER_MODEL, "
    "and OPENAI_API_KEY or OPENAI_BASE_URL."
)

app = typer.Typer()


@app.command()
@command
async def demo(
    web: Annotated[
        bool, Option("--web", help="Play it in the console, and serve every example.")
    ] = False,
    as_json: JsonFlag = False,
    log_level: Logs = None,
) -> int:
    """Play the chocolate game through a real server and client."""
    return await (_play_in_console() if web else _play(as_json=as_json))


async def _play(*, as_json: bool) -> int:
    display = display_for(as_json=as_json)
    graph, secrets, who_plays = _new_game()
    display.note(who_plays, "")

    with tempfile.TemporaryDirectory() as folder:
        engine = Engine(Path(folder, "demo.db"), graphs=[graph])
        async with (
            serving(engine, "127.0.0.1:0") as (address, _),
            Client(address) as client,
        ):
            display.note(f"Streaming over gRPC from {address}.")
            last_words = ""
            async for event in client.run(
                graph.name,
                conversation_id="demo",
                variables=secrets,
                skip_deltas=not display.wants_deltas,
            ):
                display.show(event)
                last_words = event.message.text if event.message else last_words
            conversation = await client.get("demo")

    display.close(conversation)
    if failure := failure_of(conversation):
        print(f"nextspeaker: {failure}", file=sys.stderr)
        return 1
    display.note(*_verdict(last_words, list(secrets.values())))
    return 0


async def _play_in_console() -> int:
    (game, secrets, who_plays), stop = _new_game(), stop_signal()
    graphs = [Graph.load(path) for path in example_graphs()]
    with tempfile.TemporaryDirectory() as folder:
        engine = Engine(Path(folder, "demo.db"), graphs=graphs, recover=True)
        async with serving(engine, "127.0.0.1:0", http="127.0.0.1:0") as addresses:
            # Rules answer at once, which leaves nothing to watch.
            pace = {"seconds_to_think": 1} if "seconds_to_think" in plan_of(game).variables else {}
            await engine.create(
                game.name, conversation_id="demo", variables=secrets | pace, paused=True
            )
            invitation = f"Open {addresses.http}/#/c/demo and press Resume. Ctrl-C stops."
            print(who_plays, invitation, sep="\n", flush=True)
            await stop.wait()
    return 0


def _new_game() -> tuple[Graph, dict[str, int], str]:
    """The graph, each player's secret, and a line on who plays."""
    model = os.environ.get("NEXTSPEAKER_MODEL", "").strip()
    graph = Graph.load(EXAMPLES / ("chocolate.yaml" if model else "chocolate_rules.yaml"))
    secrets = {name: random.randint(1, 5) for name in graph.speakers}
    return graph, secrets, f"Models play: {model}." if model else _NO_MODEL


def _verdict(last_words: str, secrets: list[int]) -> tuple[str, str]:
    truth = f"The true total is {sum(secrets)} ({' + '.join(map(str, secrets))})."
    if not (totals := _ANNOUNCEMENT.findall(last_words)):
        return f"No total was announced. {truth}", "yellow"
    if int(totals[-1]) == sum(secrets):
        return f"The announced total is {totals[-1]}. {truth} Correct!", "green"
    return f"The announced total is {totals[-1]}. {truth} Wrong.", "red"
