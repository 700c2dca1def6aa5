"""What a guard reads and does, from CEL's syntax tree.

The CEL library gives its tree only as a serialized `cel.expr.CheckedExpr`, and ships no classes
for that message. So protobuf splits the bytes into numbered fields, and the numbers here are those
of cel-spec's checked.proto and syntax.proto.
"""

from dataclasses import dataclass, field
from typing import Any

# The kinds of `Expr`.
_CONSTANT, _IDENT, _SELECT, _CALL, _LIST, _STRUCT, _COMPREHENSION = range(3, 10)
_INDEX = "_[_]"
_TABLES = ("vars", "visits", "data")


@dataclass(slots=True)
class GuardSyntax:
    # Each is "text", "turns", "vars.x", "visits.x" or "data.x"; or just "vars" if it may read any.
    reads: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    loops: int = 0  # macros such as `all` and `map` expand to loops


class _Message:
    """A protobuf message whose fields are known by number. A missing one reads as empty."""

    def __init__(self, data: bytes) -> None:
        from google.protobuf import empty_pb2, unknown_fields  # most graphs have no guard

        self._fields: dict[int, list[Any]] = {}
        fields: Any = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(data))
        for one in fields:
            self._fields.setdefault(one.field_number, []).append(one.data)

    def has(self, number: int) -> bool:
        return number in self._fields

    def text(self, number: int) -> str:
        return str(self._fields.get(number, [b""])[0].decode())

    def message(self, number: int) -> "_Message":
        return _Message(self._fields.get(number, [b""])[0])

    def messages(self, *numbers: int) -> list["_Message"]:
        return [_Message(data) for number in numbers for data in self._fields.get(number, ())]


def read_syntax(serialized: bytes) -> GuardSyntax:
    checked = _Message(serialized).message(2)  # the `value` of a google.protobuf.Any
    syntax = GuardSyntax()
    # Each expression that is still to be read, with the names that loops around it have bound.
    pending = [(checked.message(4), frozenset[str]())]
    while pending:
        pending += _read(*pending.pop(), syntax)
    return syntax


def _read(
    expression: _Message, bound: frozenset[str], syntax: GuardSyntax
) -> list[tuple[_Message, frozenset[str]]]:
    """Note what one expression does, and give those inside it."""
    inside: list[_Message] = []
    if name := _free_name(expression, bound):
        syntax.reads.add(name)
    elif entry := _table_entry(expression, bound):
        syntax.reads.add(entry)
    elif expression.has(_SELECT):
        inside = expression.message(_SELECT).messages(1)  # operand
    elif expression.has(_CALL):
        call = expression.message(_CALL)
        syntax.calls.add(call.text(2))
        inside = call.messages(1, 3)  # target and args
    elif expression.has(_LIST):
        inside = expression.message(_LIST).messages(1)  # elements
    elif expression.has(_STRUCT):
        entries = expression.message(_STRUCT).messages(2)
        inside = [part for one in entries for part in one.messages(3, 4)]  # map_key and value
    elif expression.has(_COMPREHENSION):
        loop = expression.message(_COMPREHENSION)
        syntax.loops += 1
        within = bound | {loop.text(1), loop.text(8), loop.text(3)}  # iter_vars and accu_var
        before = [(part, bound) for part in loop.messages(2, 4)]  # iter_range and accu_init
        return before + [(part, within) for part in loop.messages(5, 6, 7)]
    return [(part, bound) for part in inside]


def _free_name(expression: _Message, bound: frozenset[str]) -> str:
    """The name, if the expression is only a name, and not a loop's own. `.x` is never a loop's."""
    name = expression.message(_IDENT).text(1)
    return "" if name in bound else name.removeprefix(".")


def _table_entry(expression: _Message, bound: frozenset[str]) -> str:
    """Gives "vars.x" for `vars.x` and for `vars["x"]`."""
    select, call = expression.message(_SELECT), expression.message(_CALL)
    table, key = select.message(1), select.text(2)
    if call.text(2) == _INDEX:
        table, index = call.messages(3)
        key = index.message(_CONSTANT).text(6)  # string_value
    name = _free_name(table, bound)
    return f"{name}.{key}" if key and name in _TABLES else ""
