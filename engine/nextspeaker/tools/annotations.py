"""Reading a parameter's annotation: the type that it names, and the note that it carries."""

import ast
import inspect
import sys
from collections.abc import Iterator
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from nextspeaker.conversation.turn import Turn


def evaluated(parameter: inspect.Parameter, owner: object) -> Any:
    """One at a time, since the types of the result and of bound parameters need not exist."""
    if parameter.annotation is parameter.empty:
        return Any
    module = sys.modules.get(getattr(owner, "__module__", None) or "")
    namespace = getattr(owner, "__globals__", None) or getattr(module, "__dict__", {})
    holder = SimpleNamespace(__annotations__={"it": parameter.annotation})
    late = {it.__name__: it for it in getattr(owner, "__type_params__", ())}
    while True:
        try:
            return get_type_hints(holder, namespace, late, include_extras=True)["it"]
        except NameError as error:
            if not error.name or error.name in late:
                raise
            found = _imported_for_type_checkers(error.name, namespace)
            if found is None and error.name != Turn.__name__:  # whose source may not be at hand
                raise
            late[error.name] = Turn if found is None else found


def is_turn(kind: Any) -> bool:
    if get_origin(kind) is Annotated:
        return is_turn(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return all(is_turn(member) for member in get_args(kind) if member is not NoneType)
    return kind is Turn


def note_of(kind: Any) -> str:
    """The text in `Annotated[int, "in cents"]`, also where that is optional or a list's item."""
    members, notes = get_args(kind), []
    if get_origin(kind) is Annotated:
        # PEP 727's `Doc` keeps its text in `documentation`.
        notes = [getattr(it, "documentation", it) for it in members[1:]]
        members = members[:1]
    notes += map(note_of, members)
    return "; ".join(dict.fromkeys(note for note in notes if isinstance(note, str) and note))


def _imported_for_type_checkers(name: str, namespace: dict[str, Any]) -> Any:
    """Runs only the import that gives this name: the others may be of things not installed."""
    try:
        tree = ast.parse(inspect.getsource(sys.modules[namespace["__name__"]]))
    except (KeyError, OSError, SyntaxError, TypeError):
        return None
    scope = {key: namespace.get(key) for key in ("__name__", "__package__", "__spec__")}
    for statement in _guarded_imports(tree):
        statement.names = [
            alias
            for alias in statement.names
            if (alias.asname or alias.name).partition(".")[0] == name
        ]
        if statement.names:
            exec(compile(ast.Module([statement], []), "<annotation>", "exec"), scope)
    return scope.get(name)


def _guarded_imports(tree: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            yield from (it for it in node.body if isinstance(it, ast.Import | ast.ImportFrom))
