"""Graphs around one remote speaker, whose name is "r"."""

from support.conversations import graph_of


def alone(speaker, **keys):
    return graph_of({"r": speaker}, **keys)


def with_choice(speaker, **keys):
    speakers = {"r": speaker, "a": ["A."], "b": ["B."], "c": ["C."]}
    routing = {"on_illegal": "stop", "on_missing": "stop"}
    return graph_of(speakers, transitions={"r": ["a", "b"], "a": "c"}, routing=routing, **keys)
