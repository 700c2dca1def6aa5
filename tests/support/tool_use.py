"""Offering a model one tool, and seeing what it is told."""

from typing import NamedTuple

from support.conversations import bodies, graph_of, play
from support.model_server import calls


class Used(NamedTuple):
    function: dict
    results: list
    events: list

    @property
    def properties(self):
        return self.function["parameters"]["properties"]

    @property
    def notes(self):
        return {name: schema.get("description") for name, schema in self.properties.items()}


async def use(engine, model, tool, *arguments, name="t", **speaker):
    """The model calls the tool once for each of `arguments`."""
    if arguments:
        model.will(calls(*((name, given) for given in arguments)))
    model.will("Done.")
    graph = graph_of({"a": {"tools": "t", **speaker}}, tools={"t": tool}, variables={"n": 0})
    events = await play(engine, graph)
    results = [
        f"Error: {it.result}" if it.is_error else it.result
        for it in bodies(events, "tool_returned")
    ]
    offered = {it["function"]["name"]: it["function"] for it in model.requests[0]["tools"]}
    return Used(offered[name], results, events)
