"""From a speaker's `output` or a tool's `parameters` to a JSON Schema that a plan can rely on."""

from collections.abc import Iterator, Mapping
from typing import Any

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.spec import GraphSpec, SpeakerSpec, ToolSpec
from nextspeaker.base.json_values import value_as_text
from nextspeaker.base.schemas import Schema, referred_to, stated_types, subschemas
from nextspeaker.base.text import excerpt, quoted
from nextspeaker.plan.output import NEXT, Output, validator_for

_DEFAULT_RETRIES = 2
_DEEPEST = 10  # objects and lists within each other; as many as OpenAI takes
_MOST_NODES = 5_000
_LIST_OF = "list of "
_TYPES = {name: name for name in ("string", "integer", "number", "boolean")}
_TYPES |= {
    "text": "string",
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
}
_TYPES_OF_VALUES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_TYPES_OF_VARIABLES = {int: {"integer", "number"}, float: {"integer", "number"}}
_TYPES_OF_VARIABLES |= {str: {"string"}, bool: {"boolean"}, list: {"array"}, dict: {"object"}}
_NO_PARAMETERS = {"type": "object", "properties": {}, "additionalProperties": False}


class _FaultError(Exception):
    """Arguments: the place within the schema, a message, and advice."""


def read_outputs(spec: GraphSpec, report: Report) -> dict[str, Output]:
    """By speaker. One that has a fault is reported, and left out."""
    outputs = {}
    for name, speaker in spec.speakers.items():
        keys = (it for it in ("output_schema", "output") if getattr(speaker, it) is not None)
        where = ("speakers", name, next(keys, "output_retries"))
        try:
            if (schema := _schema_of(speaker)) is not None:
                retries = (
                    _DEFAULT_RETRIES if speaker.output_retries is None else speaker.output_retries
                )
                outputs[name] = output = Output(schema_json=value_as_text(schema), retries=retries)
                _check_sets(output, speaker, spec.variables)
        except _FaultError as fault:
            place, message, advice = fault.args
            report.error((*where, *place), "bad_schema", message, advice)
    return outputs


def read_parameters(tool: ToolSpec, where: Where, report: Report) -> Output | None:
    """Of an HTTP tool. None if they have a fault, which is reported."""
    key = "parameters" if tool.parameters_schema is None else "parameters_schema"
    try:
        if tool.parameters is not None and tool.parameters_schema is not None:
            raise _FaultError((), "there are both parameters and a parameters_schema", "remove one")
        from_fields = tool.parameters and _object_of(tool.parameters, (), key)
        written = from_fields or tool.parameters_schema or _NO_PARAMETERS
        schema = _checked_object(written, "parameters")
    except _FaultError as fault:
        place, message, advice = fault.args
        report.error((*where, key, *place), "bad_schema", message, advice)
        return None
    return Output(schema_json=value_as_text(schema))


def _schema_of(speaker: SpeakerSpec) -> Schema | None:
    if speaker.output is not None and speaker.output_schema is not None:
        raise _FaultError((), "there is both an output and an output_schema", "remove one")
    fields: Where
    if speaker.output is not None:
        schema, fields = _object_of(speaker.output, (), "output"), ()
    elif speaker.output_schema is not None:
        schema, fields = speaker.output_schema, ("properties",)
    elif speaker.output_retries is not None:
        raise _FaultError((), "output_retries has no output", "add one, or remove the key")
    else:
        return None
    schema = _checked_object(schema, "an output")
    if NEXT in Output(schema_json=value_as_text(schema)).fields:
        message = f"the field {quoted(NEXT)} is the engine's, for who speaks next"
        raise _FaultError((*fields, NEXT), message, "rename it")
    return schema


def _checked_object(schema: Schema, what: str) -> Schema:
    _Walk(schema).check(schema, (), 0, ())
    try:
        validator_for(schema)
    except ValueError as error:
        cause = excerpt(getattr(error, "message", str(error)), 200)
        place = tuple(getattr(error, "instance_path", ()))
        raise _FaultError(place, f"it is no valid JSON Schema: {cause}", "") from None
    for _ in range(_DEEPEST):  # a type that holds itself is written as a reference
        if "$ref" not in schema:
            break
        own = {keyword: value for keyword, value in schema.items() if keyword != "$ref"}
        schema = referred_to(schema["$ref"], schema) | own
    if stated_types(schema) != ["object"] and not ("properties" in schema and "type" not in schema):
        raise _FaultError((), f"{what} must be an object", "write `type: object`")
    return schema if "type" in schema else {"type": "object", **schema}


def _object_of(fields: Mapping[str, Any], where: Where, key: str) -> Schema:
    if not fields:
        raise _FaultError(where, "it has no fields", "write them as in {ok: boolean}")
    return {
        "type": "object",
        "properties": {name: _field(kind, (*where, name), key) for name, kind in fields.items()},
        "required": list(fields),
        "additionalProperties": False,
    }


def _field(kind: Any, where: Where, key: str) -> Schema:
    if isinstance(kind, dict):
        return _object_of(kind, where, key)
    if isinstance(kind, list) and kind and all(type(it) in _TYPES_OF_VALUES for it in kind):
        types = list(dict.fromkeys(_TYPES_OF_VALUES[type(choice)] for choice in kind))
        return {"type": types[0] if len(types) == 1 else types, "enum": kind}
    word = kind.strip().lower() if isinstance(kind, str) else ""
    if name := _TYPES.get(word):
        return {"type": name}
    if name := _TYPES.get(word.removeprefix(_LIST_OF).removesuffix("s")):
        return {"type": "array", "items": {"type": name}}
    advice = (
        "write string, integer, number, boolean, `list of string`, a list of choices or a mapping "
        f"of fields; for anything else, use {key}_schema"
    )
    raise _FaultError(where, f"{quoted(value_as_text(kind))} is not a type", advice)


class _Walk:
    """Bounds a schema with its references followed, before any library is given it."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._nodes = 0

    def check(
        self, schema: Schema, where: Where, depth: int, enclosing: tuple[Schema, ...]
    ) -> None:
        self._nodes += 1
        depth += bool({"object", "array"} & {*stated_types(schema)} or "properties" in schema)
        if depth > _DEEPEST or len(enclosing) > 4 * _DEEPEST:
            raise _FaultError(where, f"it is nested deeper than {_DEEPEST} levels", "flatten it")
        if self._nodes > _MOST_NODES:
            message = f"with its references written out, it has over {_MOST_NODES:,} parts"
            raise _FaultError((), message, "simplify it")
        for place, inner in (*subschemas(schema), *self._referred(schema, where)):
            is_definition = place[:1] in (("$defs",), ("definitions",))
            if not any(inner is outer for outer in (*enclosing, schema)):
                self.check(
                    inner, (*where, *place), 0 if is_definition else depth, (*enclosing, schema)
                )

    def _referred(self, schema: Schema, where: Where) -> Iterator[tuple[Where, Schema]]:
        for keyword in ("$dynamicRef", "$recursiveRef", *["$id"] * (schema is not self._root)):
            if keyword in schema:
                raise _FaultError((*where, keyword), f"{keyword} is not supported", "use $ref")
        if "$ref" in schema:
            reference = str(schema["$ref"])
            if not (target := referred_to(reference, self._root)):
                message = f"the $ref {quoted(reference)} names nothing in this schema, or {{}}"
                raise _FaultError((*where, "$ref"), message, "write #/$defs/NAME; none is fetched")
            yield ("$ref",), target


def _check_sets(output: Output, speaker: SpeakerSpec, variables: Mapping[str, Any]) -> None:
    defaults = {name.casefold(): value for name, value in variables.items()}
    sets = {name.casefold() for name in speaker.sets} & defaults.keys()
    for name, field in output.fields.items():
        if name.casefold() in sets and isinstance(field, dict) and stated_types(field):
            fitting = _TYPES_OF_VARIABLES.get(type(defaults[name.casefold()]), set())
            if {*stated_types(field)} - {"null"} - fitting:
                message = (
                    f"the field {quoted(name)} has another type than the variable that it sets"
                )
                place = (name,) if speaker.output else ("properties", name)
                raise _FaultError(place, message, "change one of them")
