"""`nextspeaker batch`."""

import asyncio
from contextlib import AsyncExitStack, closing
from enum import StrEnum, auto
from typing import Annotated

import typer
from typer import Argument, Option

from nextspeaker import Engine
from nextspeaker.api.hosting import DEFAULT_STORE, counted
from nextspeaker_service.cli.batch import cells
from nextspeaker_service.cli.batch.conversations import Conversations
from nextspeaker_service.cli.batch.earlier_runs import OnGraphChange, take_earlier_results
from nextspeaker_service.cli.batch.input_file import rows_in
from nextspeaker_service.cli.batch.ledger import Ledger
from nextspeaker_service.cli.batch.output_file import OutputFile
from nextspeaker_service.cli.batch.results import Result, result_in
from nextspeaker_service.cli.batch.scheduler import Scheduler
from nextspeaker_service.cli.batch.summary import FailureLog, summary, tell
from nextspeaker_service.cli.batch.target import graph_in_file, graph_on_server
from nextspeaker_service.cli.flags import ConfigFlag, Logs, ServerFlag, StoreFlag
from nextspeaker_service.cli.process import INTERRUPTED, command
from nextspeaker_service.cli.settings import Settings
from nextspeaker_service.cli.sources import connect, tenant
from nextspeaker_service.cli.terminal.progress import progress_bar

app = typer.Typer()


class DecimalMark(StrEnum):
    POINT = auto()
    COMMA = auto()


_MARKS = {None: "", DecimalMark.POINT: cells.POINT, DecimalMark.COMMA: cells.COMMA}


@app.command()
@command
async def batch(
    graph: Annotated[
        str, Argument(metavar="GRAPH", help="A graph file, or with --server, a graph's name.")
    ],
    rows: Annotated[
        str, Argument(metavar="INPUT", help="JSON Lines or CSV: task, opening, variables, labels.")
    ],
    output: Annotated[
        str, Option("--output", "-o", metavar="OUT.jsonl", help="Gets one line for each row.")
    ],
    concurrency: Annotated[int, Option(min=1, metavar="N", help="Conversations at once.")] = 8,
    max_failures: Annotated[
        int, Option(min=0, metavar="N", help="Give up after so many in a row; 0 for never.")
    ] = 10,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Also go on with rows whose speaker failed.")
    ] = False,
    on_graph_change: Annotated[
        OnGraphChange, Option(help="What to do with results from another version of the graph.")
    ] = OnGraphChange.STOP,
    ignore: Annotated[
        list[str] | None, Option(metavar="NAME", help="Leave out a column or field. Repeatable.")
    ] = None,
    decimal: Annotated[
        DecimalMark | None, Option(help="The decimal mark, for a cell such as 1,234.")
    ] = None,
    encoding: Annotated[
        str, Option(metavar="NAME", help="The input's, such as utf-8 or shift-jis.")
    ] = "",
    store: StoreFlag = DEFAULT_STORE,
    server: ServerFlag = "",
    config: ConfigFlag = None,
    log_level: Logs = None,
) -> int:
    """Run one conversation for each row of a file. Run again, it skips what is done.

    Exits with 0 if every row has ended or waits for a person, 1 if a row failed or is left to do,
    2 if the batch could not start, and 130 after Ctrl-C.
    """
    settings = Settings(config)
    file = OutputFile(output, {"input": rows, "graph": graph, "config": config, "store": store})
    async with AsyncExitStack() as stack:
        if server:
            await stack.enter_async_context(source := connect(store, server))
            target = await graph_on_server(source, graph, settings)
        else:
            target = graph_in_file(graph, settings)
        ledger = stack.enter_context(closing(Ledger()))
        ledger.add_rows(rows_in(rows, target.variables, ignore or [], _MARKS[decimal], encoding))
        batch_id = stack.enter_context(file.claimed())
        if stale := take_earlier_results(
            file, ledger, target.version, on_graph_change, retry_failed=retry_failed
        ):
            moved = f"Moved {counted(stale, 'result')} to {file.stale_name}"
            tell(f"{moved}: the row has changed or is gone, or the graph has changed.")
        if not isinstance(target.graph, str):
            engine = Engine(store, graphs=[target.graph], config=settings.file)
            source = await stack.enter_async_context(engine.for_tenant(tenant()))
        conversations = Conversations(source, target.graph, target.version, batch_id)
        try:
            await _run(conversations, ledger, file, FailureLog(rows), concurrency, max_failures)
        except asyncio.CancelledError:
            return INTERRUPTED
        finally:
            if any(ledger.lines()):  # or it would only be in the way of the error that stopped it
                tell(summary(output, ledger.count_by_status(), ledger.lines()))
        return int(bool(ledger.count_by_status()["failed"] or ledger.count_due()))


async def _run(
    conversations: Conversations,
    ledger: Ledger,
    output: OutputFile,
    failures: FailureLog,
    concurrency: int,
    max_failures: int,
) -> None:
    for result in filter(None, map(result_in, ledger.lines())):
        if result.error and not result.conversation_id:  # so that it can be mended meanwhile
            failures.show(result.error)
    total = ledger.count_by_status().total()
    with progress_bar() as progress:
        bar = progress.add_task("Rows", total=total, completed=total - ledger.count_due())

        def on_result(result: Result) -> None:
            progress.advance(bar)
            if result.error:
                failures.show(result.error)

        scheduler = Scheduler(ledger, output, on_result)
        if await scheduler.run(conversations, concurrency, max_failures):
            tell(f"Gave up after {counted(max_failures, 'failure')} in a row (--max-failures).")
