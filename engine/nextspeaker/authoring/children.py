"""Graphs that are speakers in other graphs."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.spec import GraphSpec
from nextspeaker.base.text import quoted
from nextspeaker.errors import GraphError, NextspeakerError
from nextspeaker.plan.variables import same_type

if TYPE_CHECKING:
    from nextspeaker.authoring.graph import Graph

# From a speaker's name and its `graph` key. Raises NextspeakerError if there is no such graph.
FindChild = Callable[[str, str], "Graph"]


def find_children(spec: GraphSpec, find: FindChild, report: Report) -> dict[str, "Graph"]:
    children = {}
    for name, speaker in spec.speakers.items():
        if speaker.kind != "graph" or not speaker.graph or report.gave_up:
            continue
        where = ("speakers", name, "graph")
        try:
            children[name] = find(name, speaker.graph)
        except GraphError as error:
            report.include(error.problems)
            message = f"the graph {quoted(speaker.graph)} does not load"
            report.error(where, "bad_child", message, "mend it first")
        except NextspeakerError as error:
            cause, _, advice = str(error).partition("; ")
            report.error(where, error.reason.lower(), cause, advice)
        else:
            _check_variables(spec, children[name], where, report)
    return children


def includes_itself(name: str) -> NextspeakerError:
    message = f"the graph {quoted(name)} includes itself; to repeat a speaker, use a self-edge"
    return NextspeakerError(message, "INCLUDES_ITSELF")


def too_deep(limit: int) -> NextspeakerError:
    message = f"graphs nest deeper than input_limits.child_depth ({limit}); flatten them"
    return NextspeakerError(message, "TOO_DEEP")


def _check_variables(spec: GraphSpec, child: "Graph", where: Where, report: Report) -> None:
    for name, default in child.spec.variables.items():
        if not same_type(spec.variables.get(name, default), default):
            message = f"variable {quoted(name)} has another type in {quoted(child.name)}"
            report.error(where, "bad_value", message, "give both defaults one type, or rename one")
