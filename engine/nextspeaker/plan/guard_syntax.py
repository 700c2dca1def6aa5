"""What a guard reads and does, from CEL's syntax tree.

The CEL library gives its tree only as a serialized `cel.expr.CheckedExpr`, and ships no classes
for that message. So protobuf splits the bytes into numbered fields, and the numbers here are those
of cel-spec's checked.proto and syntax.proto.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

# The kinds of `Expr`.
_CONSTANT, _IDENT, _SELECT, _CALL, _LIST, _STRUCT, _COMPREHENSION = range(3, 10)
_INDEX = "_[_]"
_TABLES = ("vars", "visits", "data")
_COMPARISONS = ("_==_", "_!=_")


@dataclass(slots=True)
class GuardSyntax:
    # Each is "text", "turns", "replies", "vars.x", "visits.x" or "data.x"; or just "vars" if it may
    # read any.
    reads: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    loops: int = 0  # macros such as `all` and `map` expand to loops
    # The calls within a loop that are given a value from outside it, such as `vars.x`.
    repeated_calls: set[str] = field(default_factory=set)

    # The rest is about loops straight over `replies`, such as `replies.all(r, r.data.ok)`.
    reply_loops: int = 0
    reply_reads: set[str] = field(default_factory=set)  # such as "speaker", "data" or "data.ok"
    reply_speakers: set[str] = field(default_factory=set)  # what `r.speaker` is compared with
    tests_reply_fields: bool = False  # as in `has(r.data.ok)`


class _Scope(NamedTuple):
    """What the loops around an expression mean for it."""

    bound: frozenset[str] = frozenset()  # the names that they have bound
    replies: frozenset[str] = frozenset()  # those of them that stand for one reply
    calls: frozenset[str] = frozenset()  # those in the nearest loop that are given its value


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
    pending = [(checked.message(4), _Scope())]
    while pending:
        pending += _read(*pending.pop(), syntax)
    return syntax


def _read(
    expression: _Message, scope: _Scope, syntax: GuardSyntax
) -> list[tuple[_Message, _Scope]]:
    """Note what one expression does, and give those inside it."""
    inside: list[_Message] = []
    if name := _free_name(expression, scope.bound) or _table_entry(expression, scope.bound):
        syntax.reads.add(name)
        syntax.repeated_calls |= scope.calls
    elif entry := _reply_entry(expression, scope):
        syntax.reply_reads.add(entry)
        syntax.tests_reply_fields |= expression.message(_SELECT).has(3)  # test_only
    elif expression.has(_SELECT):
        inside = expression.message(_SELECT).messages(1)  # operand
    elif expression.has(_CALL):
        call = expression.message(_CALL)
        syntax.calls.add(call.text(2))
        inside = call.messages(1, 3)  # target and args
        if call.text(2) in _COMPARISONS and "speaker" in (_reply_entry(it, scope) for it in inside):
            syntax.reply_speakers.update(filter(None, map(_string, inside)))
        if scope.bound and not _is_accumulator(inside):
            scope = scope._replace(calls=scope.calls | {call.text(2)})
    elif expression.has(_LIST):
        inside = expression.message(_LIST).messages(1)  # elements
    elif expression.has(_STRUCT):
        entries = expression.message(_STRUCT).messages(2)
        inside = [part for one in entries for part in one.messages(3, 4)]  # map_key and value
    elif expression.has(_COMPREHENSION):
        return _read_loop(expression.message(_COMPREHENSION), scope, syntax)
    return [(part, scope) for part in inside]


def _read_loop(loop: _Message, scope: _Scope, syntax: GuardSyntax) -> list[tuple[_Message, _Scope]]:
    syntax.loops += 1
    names = {loop.text(1), loop.text(8), loop.text(3)}  # iter_vars and accu_var
    replies = scope.replies - names
    if _free_name(loop.message(2), scope.bound) == "replies":  # iter_range
        syntax.reply_loops += 1
        replies |= {loop.text(1)}
    within = _Scope(scope.bound | names, replies)
    before = [(part, scope) for part in loop.messages(2, 4)]  # iter_range and accu_init
    return before + [(part, within) for part in loop.messages(5, 6, 7)]


def _is_accumulator(arguments: list[_Message]) -> bool:
    """Whether a call is a macro's own, which adds to its result. No author can write that name."""
    return bool(arguments) and arguments[0].message(_IDENT).text(1) == "@result"


def _free_name(expression: _Message, bound: frozenset[str]) -> str:
    """The name, if the expression is only a name, and not a loop's own. `.x` is never a loop's."""
    name = expression.message(_IDENT).text(1)
    return "" if name in bound else name.removeprefix(".")


def _table_entry(expression: _Message, bound: frozenset[str]) -> str:
    """Gives "vars.x" for `vars.x` and for `vars["x"]`."""
    table, key = _lookup(expression)
    name = _free_name(table, bound)
    return f"{name}.{key}" if key and name in _TABLES else ""


def _reply_entry(expression: _Message, scope: _Scope) -> str:
    """Where `r` is a reply, gives "text" for `r.text`, and "data.x" for `r.data.x`."""
    if not scope.replies:
        return ""
    table, key = _lookup(expression)
    if table.message(_IDENT).text(1) in scope.replies:
        return key
    reply, outer_key = _lookup(table)
    is_field = key and outer_key == "data" and reply.message(_IDENT).text(1) in scope.replies
    return f"data.{key}" if is_field else ""


def _lookup(expression: _Message) -> tuple[_Message, str]:
    """The `a` and the "b" of `a.b` or of `a["b"]`. For anything else, the key is empty."""
    select, call = expression.message(_SELECT), expression.message(_CALL)
    if call.text(2) == _INDEX:
        table, index = call.messages(3)
        return table, _string(index)
    return select.message(1), select.text(2)


def _string(expression: _Message) -> str:
    return expression.message(_CONSTANT).text(6)  # string_value
