"""Plain data that remembers the lines it came from."""

import re
from typing import Any

# Keys and indexes, from the top of a document down to one value.
Where = tuple[str | int, ...]

_BOOLEANS = {"true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


class Unquoted(str):
    """A scalar without quotes. It stays text, so `no` and `007` can be names, until `typed`."""

    __slots__ = ()


class Table(dict[str, Any]):
    def __init__(self) -> None:
        self.lines: dict[str, int] = {}


class Items(list[Any]):
    def __init__(self) -> None:
        self.lines: list[int] = []


def typed(value: Any) -> Any:
    """Give unquoted scalars their YAML 1.2 types, where no schema says which is wanted."""
    match value:
        case dict():
            return {key: typed(item) for key, item in value.items()}
        case list() | tuple():
            return [typed(item) for item in value]
        case Unquoted() if _INTEGER.fullmatch(value):
            return int(value)
        case Unquoted() if _FLOAT.fullmatch(value):
            return float(value)
        case Unquoted():
            return None if value == "null" else _BOOLEANS.get(value.lower(), str(value))
    return value


def trail(root: Any, where: Where) -> list[tuple[Any, Any]]:
    """The (container, key) pairs along `where`, as far as the document has them.

    Parts that only the schema has, such as index 0 of a value that may stand for a list of one,
    are passed over.
    """
    steps, node = [], root
    for key in where:
        in_table = isinstance(node, dict) and key in node
        if in_table or (isinstance(node, list) and isinstance(key, int) and key < len(node)):
            steps.append((node, key))
            node = node[key]
        elif not isinstance(key, int):
            break
    return steps


def line_of(root: Any, where: Where) -> int:
    for container, key in reversed(trail(root, where)):
        if isinstance(container, Table | Items):
            return container.lines[key]
    return 1 if isinstance(root, Table) else 0
