"""The ids of children.

A child's is PARENT/TURN. A member's is PARENT/TURN.PLACE, by its place among the graph's speakers.
Clients cannot put a slash in an id.
"""

SEPARATOR = "/"
_BEFORE_PLACE = "."


def child_id(parent_id: str, turn: int, place: int = 0) -> str:
    return f"{parent_id}{SEPARATOR}{turn}" + (f"{_BEFORE_PLACE}{place}" if place else "")


def root_id(conversation_id: str) -> str:
    """The id of the outermost conversation that this one is part of."""
    return conversation_id.partition(SEPARATOR)[0]


def is_within_group(conversation_id: str) -> bool:
    return _BEFORE_PLACE in conversation_id.partition(SEPARATOR)[2]


def are_fellows(one_id: str, other_id: str) -> bool:
    """Whether two conversations are within different members of one group's turn."""
    if root_id(one_id) != root_id(other_id):
        return False
    for one, other in zip(one_id.split(SEPARATOR), other_id.split(SEPARATOR), strict=False):
        if one != other:
            return one.partition(_BEFORE_PLACE)[0] == other.partition(_BEFORE_PLACE)[0]
    return False
