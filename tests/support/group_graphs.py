"""Writing graphs that have groups, and reading what the compiler says of them."""

from nextspeaker import Graph, GraphError
from nextspeaker.authoring.graph import compiled_of
from support.conversations import graph_of, yaml_of

VOTER = {"output": {"ok": "boolean"}}
ALL_AGREE = "replies.all(r, r.data.ok)"
ONE_OBJECTS = "replies.exists(r, !r.data.ok)"


def group(*members, **keys):
    return {"kind": "parallel", "speakers": list(members), **keys}


def plan_of(speakers, **keys):
    return compiled_of(graph_of(speakers, **keys)).plan


def problems_in(yaml):
    """Errors and warnings alike."""
    try:
        return list(Graph.parse(yaml).warnings)
    except GraphError as error:
        return list(error.problems)


def problems_of(speakers, **keys):
    return problems_in(yaml_of(speakers, **keys))


def codes_of(speakers, **keys):
    return [problem.code for problem in problems_of(speakers, **keys)]
