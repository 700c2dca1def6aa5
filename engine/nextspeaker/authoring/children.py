"""Graphs that are speakers in other graphs."""

from collections.abc import Callable

from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.spec import GraphSpec
from nextspeaker.base.text import quoted
from nextspeaker.errors import GraphError, NextspeakerError
from nextspeaker.plan.plan import Plan
from nextspeaker.plan.variables import same_type

# Takes a speaker's name and its `graph` key. Raises NextspeakerError if there is no such graph.
FindChild = Callable[[str, str], CompiledGraph]


def find_children(
    spec: GraphSpec, find: FindChild, report: Report, max_depth: int
) -> dict[str, CompiledGraph]:
    children = {}
    for name, speaker in spec.speakers.items():
        if speaker.kind != "graph" or not speaker.graph or report.gave_up:
            continue
        where = ("speakers", name, "graph")
        try:
            if (child := find(name, speaker.graph)).plan.depth >= max_depth:
                raise too_deep(max_depth)
        except GraphError as error:
            report.include(error.problems)
            message = f"the graph {quoted(speaker.graph)} does not load"
            report.error(where, "bad_child", message, "mend it first")
        except NextspeakerError as error:
            cause, _, advice = str(error).partition("; ")
            report.error(where, error.reason.lower(), cause, advice)
        else:
            children[name] = child
            _check_variables(spec, child.plan, where, report)
    return children


def includes_itself(name: str) -> NextspeakerError:
    message = f"the graph {quoted(name)} includes itself; to repeat a speaker, use a self-edge"
    return NextspeakerError(message, "INCLUDES_ITSELF")


def too_deep(limit: int) -> NextspeakerError:
    message = f"graphs nest deeper than input_limits.child_depth ({limit}); flatten them"
    return NextspeakerError(message, "TOO_DEEP")


def _check_variables(spec: GraphSpec, child: Plan, where: Where, report: Report) -> None:
    for name, default in child.variables.items():
        if not same_type(spec.variables.get(name, default), default):
            message = f"variable {quoted(name)} has another type in {quoted(child.name)}"
            report.error(where, "bad_value", message, "give both defaults one type, or rename one")
