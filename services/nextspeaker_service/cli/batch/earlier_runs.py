"""Which results of earlier runs still stand."""

from enum import StrEnum, auto

from nextspeaker import RefusedError
from nextspeaker.api.hosting import counted
from nextspeaker_service.cli.batch.ledger import Ledger
from nextspeaker_service.cli.batch.output_file import OutputFile


class OnGraphChange(StrEnum):
    STOP = auto()
    KEEP = auto()
    REDO = auto()


def take_earlier_results(
    output: OutputFile,
    ledger: Ledger,
    graph_version: str,
    on_graph_change: OnGraphChange,
    *,
    retry_failed: bool,
) -> int:
    """Leaves in the output only those that stand, and gives how many it set aside."""
    stale = of_other_graphs = 0
    for result, line in output.earlier_results():
        is_of_other_graph = result.graph_version != graph_version
        if result.error and (is_of_other_graph or not result.conversation_id):
            continue  # the edit may have mended it, and a row that never started is free to try
        if not ledger.has_row(result.key) or (
            is_of_other_graph and on_graph_change is OnGraphChange.REDO
        ):
            ledger.add_stale(line)
            stale += 1
        else:
            ledger.keep(result, line, retry_failed=retry_failed)
            of_other_graphs += is_of_other_graph
    if of_other_graphs and on_graph_change is OnGraphChange.STOP:
        raise RefusedError(
            f"the graph has changed since {counted(of_other_graphs, 'result')} in {output.name}; "
            "pass --on-graph-change redo to run those rows again, --on-graph-change keep to run "
            "only the others, or name another output",
            "GRAPH_CHANGED",
        )
    if stale:
        output.set_aside(ledger.stale_lines())
    output.replace(ledger.lines())
    return stale
