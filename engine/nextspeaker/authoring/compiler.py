"""From a graph's keys to its plan, with every problem reported in one run.

There are two halves, so that a caller can fetch a graph's children between them in whatever way it
likes: `read_spec` holds the keys to their schema, and `compile_graph` does the rest.
"""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from nextspeaker.authoring.approvals import check_children_tools
from nextspeaker.authoring.checks import check_graph, check_prices, check_size, check_timeouts
from nextspeaker.authoring.children import FindChild, find_children
from nextspeaker.authoring.compiled import CompiledGraph, Function
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.validation import validate
from nextspeaker.authoring.documents.yaml_reader import read_yaml
from nextspeaker.authoring.edges import expand_edges
from nextspeaker.authoring.group_checks import check_groups, check_opening
from nextspeaker.authoring.group_guards import check_group_guards
from nextspeaker.authoring.groups import Groups
from nextspeaker.authoring.lint import lint
from nextspeaker.authoring.outputs import read_outputs
from nextspeaker.authoring.resolve import resolve, start_of
from nextspeaker.authoring.rules import prove_rules, prove_tool_rules
from nextspeaker.authoring.spec import GraphSpec
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.errors import GraphError, InvalidInputError, Problem
from nextspeaker.plan import format_1
from nextspeaker.plan.codec import encode_plan
from nextspeaker.plan.names import Roster
from nextspeaker.plan.plan import Plan

_CHILD_VERSIONS = "$children"  # a key that the compiler adds to a definition


def read_document(
    yaml: str, report: Report, limits: InputLimits, default_name: str = ""
) -> dict[str, Any]:
    if not isinstance(yaml, str):
        message = f"yaml must be the text of a graph, not {type(yaml).__name__}"
        raise InvalidInputError(message, "BAD_REQUEST")
    document = read_yaml(
        yaml, report, GraphSpec, max_bytes=limits.graph_bytes, max_depth=limits.graph_depth
    )
    if document is None:
        raise GraphError(report.problems)
    if document.get("name") is None:
        document["name"] = default_name
        document.lines.setdefault("name", 1)
    return document


def read_spec(document: dict[str, Any], report: Report) -> GraphSpec:
    """As much of the document as fits the schema. What does not is in the report."""
    if document.get("transitions", {}) is None:
        advice = "list the edges, or remove the key to allow every handoff"
        report.error(("transitions",), "bad_value", "transitions is empty", advice)
    if (spec := validate(GraphSpec, document, report)) is None:
        raise GraphError(report.problems)
    return spec


def compile_graph(
    spec: GraphSpec,
    report: Report,
    limits: InputLimits,
    find_child: FindChild,
    *,
    yaml: str = "",
    folder: str = "",
    functions: Mapping[str, Function] | None = None,
) -> CompiledGraph:
    """Raises GraphError if the report has any error, from here or from before."""
    members = {name: it.speakers for name, it in spec.speakers.items()}
    roster = Roster(spec.speakers, spec.teams, members)
    groups = Groups(spec, roster)
    outputs = read_outputs(spec, report)
    check_graph(spec, roster, groups, outputs, report, limits)
    if not 0 < len(spec.speakers) <= limits.speakers:
        raise GraphError(report.problems)
    start = start_of(spec, roster, groups)
    check_groups(spec, roster, groups, report)
    check_opening(spec, groups, start, report)
    edges = expand_edges(spec, roster, groups, report, limits.edges)
    check_timeouts(spec, roster, edges, report)
    proof = prove_rules(spec, roster, edges, start, report)
    children = find_children(spec, find_child, report, limits.child_depth)
    child_plans = {name: it.plan for name, it in children.items()}
    plan = resolve(spec, roster, groups, edges, proof, outputs, child_plans)
    check_group_guards(spec, plan, report)
    check_children_tools(spec, plan.children, report)
    prove_tool_rules(spec, plan, report)
    check_prices(plan, report)
    check_size(plan, report, limits)
    lint(spec, plan, report)
    if report.failed:
        raise GraphError(report.problems)
    definition = _definition_of(spec, plan)
    return CompiledGraph(
        plan=replace(plan, version=_version_of(plan, definition)),
        children=children,
        definition=definition,
        yaml=yaml,
        folder=folder,
        functions=functions or {},
        warnings=tuple(report.problems),
    )


def document_of(graph: CompiledGraph) -> dict[str, Any]:
    """A fresh copy of the keys that a graph was compiled from."""
    document: dict[str, Any] = msgspec.json.decode(graph.definition)
    document.pop(_CHILD_VERSIONS, None)
    return document


def warnings_about(graph: CompiledGraph) -> tuple[Problem, ...]:
    """Today's advice on a stored graph. If today's schema refuses its keys, there is none."""
    report, plan = Report("<stored>"), graph.plan
    spec = validate(GraphSpec, document_of(graph), report)
    if spec is None or report.failed:
        return ()
    prove_rules(spec, plan.roster, plan.edges, plan.start, report)
    lint(spec, plan, report)
    return tuple(problem for problem in report.problems if problem.severity == "warning")


def _definition_of(spec: GraphSpec, plan: Plan) -> bytes:
    keys = spec.model_dump(exclude_defaults=True, by_alias=True)
    if plan.children:
        keys[_CHILD_VERSIONS] = {name: child.version for name, child in plan.children.items()}
    return msgspec.json.encode(keys)


def _version_of(plan: Plan, definition: bytes) -> str:
    """One version always stands for one plan.

    Format 1 hashed the definition. A graph that still means exactly what its keys meant then keeps
    that hash, so an upgrade changes no version. Any other graph hashes its plan.
    """
    hashed = encode_plan(plan)
    with suppress(msgspec.ValidationError, TypeError, LookupError):
        if encode_plan(format_1.upgrade(definition)) == hashed:
            hashed = definition
    return hashlib.sha256(hashed).hexdigest()[:32]
