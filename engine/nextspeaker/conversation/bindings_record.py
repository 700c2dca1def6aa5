"""What a conversation stores about where its code comes from. `runtime.bindings` reads it."""

from typing import Self

from msgspec import Struct
from msgspec.structs import replace


class BoundGraph(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    folder: str = ""
    # It was one of an engine's own `graphs`, so it is wherever an engine has that name today.
    follows_name: bool = False
    children: dict[str, int] = {}  # by graph speaker: the child's place in `BindingsRecord.graphs`
    # Calls that an import would answer with other code, such as a partial's bare function.
    object_only: tuple[str, ...] = ()


class BindingsRecord(
    Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    # The graph that was started comes last. A list, since many speakers may share one child.
    graphs: tuple[BoundGraph, ...]
    # The graph speakers that lead from the graph that was started to this conversation's own.
    path: tuple[str, ...] = ()
    # If the graph holds functions as objects: its key in the process that started it.
    objects_key: str = ""

    def of_child(self, speaker: str) -> Self:
        return replace(self, path=(*self.path, speaker))
