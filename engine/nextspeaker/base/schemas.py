"""Reading JSON Schemas, and rewriting a tool's with the keywords that every model server reads.

OpenAI refuses an object with no `properties` and an array with no `items`. Ollama and most chat
templates do not follow `$ref`, so the model would have to guess what is behind one.
"""

from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

_HOLD_SCHEMAS_BY_NAME = {"properties", "patternProperties", "dependentSchemas"}
_HOLD_SCHEMAS = {
    *("additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "contentSchema"),
    *("else", "if", "items", "not", "oneOf", "prefixItems", "propertyNames", "then"),
    *("unevaluatedItems", "unevaluatedProperties"),
}
_APPLY_IN_PLACE = {"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
_APPLY_IN_PLACE |= {"dependentSchemas", "dependencies"}
# A discriminator maps tags to references, and each branch states its tag anyway.
_SERVE_REFERENCES = {"$ref", "$defs", "definitions", "discriminator"}

# Definitions that each use the next one twice double in size at every level.
_MOST_NODES = 5_000
_MOST_NESTED_REFERENCES = 32


def portable(schema: Schema) -> Schema:
    inlined = _Inliner(schema).copy_of(schema, (schema,))
    return inlined | {
        "type": inlined.get("type", "object"),
        "properties": inlined.get("properties", {}),
    }


def referred_to(reference: object, root: Schema) -> Schema:
    """The part of `root` that a `$ref` names. Any other reference allows anything."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return {}
    found: Any = root
    try:
        for step in unquote(reference).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            found = found[int(key) if isinstance(found, list) else key]
    except (LookupError, TypeError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def subschemas(schema: Schema) -> Iterator[tuple[tuple[str | int, ...], Schema]]:
    """The schemas directly inside this one, each with its place."""
    for keyword, value in schema.items():
        inside: Iterable[tuple[tuple[str | int, ...], Any]] = ()
        if keyword in (*_HOLD_SCHEMAS_BY_NAME, "$defs", "definitions", "dependencies"):
            inside = (
                (((keyword, k), v) for k, v in value.items()) if isinstance(value, dict) else ()
            )
        elif keyword in _HOLD_SCHEMAS and isinstance(value, list):
            inside = (((keyword, index), it) for index, it in enumerate(value))
        elif keyword in _HOLD_SCHEMAS:
            inside = [((keyword,), value)]
        yield from ((place, it) for place, it in inside if isinstance(it, dict))


def stated_types(schema: Schema) -> list[str]:
    stated = schema.get("type")
    return [it for it in (stated if isinstance(stated, list) else [stated]) if isinstance(it, str)]


class _Inliner:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._nodes = 0

    def copy_of(self, schema: Schema, enclosing: tuple[Schema, ...]) -> Schema:
        """`enclosing` are the definitions that are being written out around this place."""
        merged = self._merged(schema, enclosing)
        if "object" in stated_types(merged) and "properties" not in merged:
            merged["properties"] = {}
            if schema is not self._root:
                # A server that samples by grammar would read the empty list as "no keys at all".
                merged.setdefault("additionalProperties", True)
        if "array" in stated_types(merged) or "prefixItems" in merged:
            _give_items(merged)
        return merged

    def _merged(self, schema: Schema, enclosing: tuple[Schema, ...]) -> Schema:
        self._nodes += 1
        own = {
            keyword: self._under(keyword, value, enclosing)
            for keyword, value in schema.items()
            if keyword not in _SERVE_REFERENCES and value is not None
        } | {keyword: None for keyword in ("const", "default") if schema.get(keyword, 0) is None}
        if "$ref" in schema:
            return _combined(self._definition(schema["$ref"], enclosing), own)
        match own.get("allOf"):
            case [dict() as only]:  # how older drafts put a description beside a reference
                del own["allOf"]
                return _combined(only, own)
        return own

    def _under(self, keyword: str, value: Any, enclosing: tuple[Schema, ...]) -> Any:
        def copy(one: Any) -> Any:
            if isinstance(one, dict):
                return self.copy_of(one, enclosing)
            return {} if one is True else one

        if keyword in _HOLD_SCHEMAS_BY_NAME and isinstance(value, dict):
            return {name: copy(one) for name, one in value.items()}
        if keyword not in _HOLD_SCHEMAS or isinstance(value, bool):
            return value
        return [copy(one) for one in value] if isinstance(value, list) else copy(value)

    def _definition(self, reference: object, enclosing: tuple[Schema, ...]) -> Schema:
        target = referred_to(reference, self._root)
        outline: Schema = {key: target[key] for key in ("type", "title") if key in target}
        if any(target is it for it in enclosing):
            name = target.get("title") or "value of this kind"
            return outline | {"description": f"Has the same form as the enclosing {name}."}
        if self._nodes > _MOST_NODES or len(enclosing) > _MOST_NESTED_REFERENCES:
            return outline
        return self._merged(target, (*enclosing, target))


def _combined(base: Schema, own: Schema) -> Schema:
    """Keywords beside a reference add to what it says."""
    both = base | own
    match base.get("properties"), own.get("properties"):
        case dict() as inherited, dict() as added:
            both["properties"] = inherited | added
    match base.get("required"), own.get("required"):
        case list() as always, list() as also:
            both["required"] = always + [name for name in also if name not in always]
    return both


def _give_items(array: Schema) -> None:
    """A tuple keeps its places, and `items` is for the servers that do not read those."""
    if isinstance(array.get("items"), list):  # a tuple, as drafts before 2020 write it
        array["prefixItems"] = array["items"]
        array["items"] = array.pop("additionalItems", True)
    places = array["prefixItems"] if isinstance(array.get("prefixItems"), list) else []
    rest = array.get("items")
    if rest is False:
        array.setdefault("maxItems", len(places))
    kinds = [*places, rest] if isinstance(rest, dict) else places
    distinct = [kind for index, kind in enumerate(kinds) if kind not in kinds[:index]]
    array["items"] = {"anyOf": distinct} if len(distinct) > 1 else next(iter(distinct), {})


def is_harder_than(steps: int, schema: Schema, value: Any) -> bool:
    """Whether checking the value may take more steps than so many.

    Where several branches of a union each lead back to it, the work multiplies with every level.
    """
    pending = [(schema, value)]
    while pending and (steps := steps - 1) >= 0:
        part, item = pending.pop()
        if "$ref" in part:
            pending.append((referred_to(part["$ref"], schema), item))
        members = (
            item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()
        )
        for (keyword, *key), inner in subschemas(part):
            steps -= 1
            if keyword in _APPLY_IN_PLACE:
                pending.append((inner, item))
            elif keyword == "properties":
                pending += (
                    [(inner, item[key[0]])] if isinstance(item, dict) and key[0] in item else []
                )
            elif keyword not in ("$defs", "definitions"):
                pending += [(inner, member) for member in members]
            if len(pending) > steps:
                return True
    return bool(pending)
