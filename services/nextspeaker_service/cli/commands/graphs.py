"""Commands for writing graphs."""

from typing import Annotated, Literal

import typer
from typer import Argument, Option

from nextspeaker_service.cli.commands.common import STORE, Config, Json, Store, exit_with, run_async

app = typer.Typer()


@app.command()
def init(
    path: Annotated[str, Argument(help="A file to create, or a folder to create it in.")] = ".",
    example: Annotated[str, Option(metavar="NAME", help="The example to start from.")] = "starter",
) -> None:
    """Write a graph file to start from."""
    from nextspeaker_service.cli.examples import copy_example

    exit_with(lambda: copy_example(example, path))


@app.command()
def check(
    graphs: Annotated[list[str], Argument(metavar="GRAPH.yaml...")],
    strict: Annotated[bool, Option("--strict", help="Fail on warnings too.")] = False,
    config: Config = None,
    json: Json = False,
) -> None:
    """Report every problem in graph files, and prove their rules. Exits with 1 on an error."""
    from nextspeaker_service.cli.check import check_files

    exit_with(lambda: check_files(graphs, config, strict=strict, as_json=json))


@app.command()
def draw(
    graph: Annotated[
        str, Argument(metavar="GRAPH.yaml", help="Not needed with --conversation.")
    ] = "",
    format_: Annotated[Literal["mermaid", "dot", "svg"], Option("--format")] = "mermaid",
    conversation: Annotated[str, Option(metavar="ID", help="Show its path and refusals.")] = "",
    store: Store = STORE,
    config: Config = None,
) -> None:
    """Print a drawing of a graph."""
    from nextspeaker_service.cli.draw import draw

    run_async(lambda: draw(graph, format_, conversation, store, config))


@app.command()
def replay(
    graph: Annotated[str, Argument(metavar="GRAPH.yaml")],
    store: Store = STORE,
    config: Config = None,
    json: Json = False,
) -> None:
    """Find the stored conversations that an edited graph would change. Exits with 1 on any."""
    from nextspeaker_service.cli.replay import replay

    run_async(lambda: replay(graph, store, config, as_json=json))


@app.command()
def stats(
    graph: Annotated[str, Argument(help="A graph's name or file. By default, all.")] = "",
    store: Store = STORE,
    json: Json = False,
) -> None:
    """Count handoffs, refusals, hints and tokens."""
    from nextspeaker_service.cli.stats import stats

    run_async(lambda: stats(graph, store, as_json=json))


@app.command()
def schema() -> None:
    """Print the JSON Schema of graph files."""
    from nextspeaker_service.cli.examples import schema_text

    print(schema_text(), end="")
