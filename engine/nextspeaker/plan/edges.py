"""The handoffs that a plan allows."""

from msgspec import Struct


class Edge(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    when: str = ""
    max: int | None = None
    implied: bool = False  # an edge to END that the author did not write


# By source and then by target, both in the speakers' order with END last. A pair that was written
# more than once has several edges, and is open if any of them is.
Edges = dict[str, dict[str, tuple[Edge, ...]]]
