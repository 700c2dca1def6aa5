"""One model of a function's signature, which gives both its schema and its calls."""

import inspect
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, get_type_hints

import msgspec
import pydantic
import pydantic_core
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from nextspeaker.base.effort import spend
from nextspeaker.base.mending import mended
from nextspeaker.base.text import excerpt
from nextspeaker.conversation.turn import Turn
from nextspeaker.tools.annotations import evaluated, is_turn, note_of
from nextspeaker.tools.binding import Binding
from nextspeaker.tools.plain_values import plain
from nextspeaker.tools.tool import ToolError


class Signature:
    def __init__(self, binding: Binding) -> None:
        self.description, notes = _documentation(binding)
        self._parameters = [
            one.replace(annotation=evaluated(one, binding.innermost))
            for one in binding.open_parameters()
        ]
        fields: dict[str, Any] = {
            _field_name(one): _field(one, notes.get(one.name, ""))
            for one in self._parameters
            if not is_turn(one.annotation)
        }
        config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        self._model: type[pydantic.BaseModel] = pydantic.create_model(
            "Arguments", __config__=config, **fields
        )
        self.schema = self._model.model_json_schema(schema_generator=_SchemaWithNotes)
        del self.schema["title"]

    def call_for(self, arguments: dict[str, Any], turn: Turn) -> tuple[list[Any], dict[str, Any]]:
        """The positional and the keyword arguments that a model's JSON stands for."""
        given = dict(self._validated(arguments))
        keywords = {one.name: given.get(_field_name(one), turn) for one in self._parameters}
        by_place = [one.name for one in self._parameters if one.kind is one.POSITIONAL_ONLY]
        return [keywords.pop(name) for name in by_place], keywords

    def understood(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """With "150" as 150, and with defaults."""
        values: dict[str, Any] = plain(self._validated(arguments))
        return values

    def _validated(self, arguments: dict[str, Any]) -> pydantic.BaseModel:
        spend(len(written := msgspec.json.encode(arguments)))
        # First as they stand, since a type's own validator may take more than its schema says.
        with suppress(pydantic.ValidationError):
            return self._model.model_validate_json(written)
        arguments = mended(arguments, self.schema)
        try:
            return self._model.model_validate_json(msgspec.json.encode(arguments))
        except pydantic.ValidationError as failure:
            faults = (f"{'.'.join(map(str, it['loc']))}: {it['msg']}" for it in failure.errors())
            raise ToolError(f"bad arguments: {excerpt('; '.join(faults), 1000)}") from None


def _documentation(binding: Binding) -> tuple[str, dict[str, str]]:
    from nextspeaker.tools.docstrings import parted  # only a graph with Python tools pays for it

    outermost = next(
        (
            layer
            for layer in binding.layers
            if not isinstance(layer, partial) and layer.__doc__ != partial.__doc__
        ),
        getattr(binding.innermost, "func", None),
    )
    # A callable object may be described by its class, by `__call__`, or by a function it holds.
    outer = parted(inspect.getdoc(getattr(outermost, "func", outermost)) or "")
    own = binding.innermost.__doc__ if inspect.isfunction(binding.innermost) else ""
    inner = parted(inspect.cleandoc(own or ""))
    return outer.description or inner.description, inner.notes | outer.notes


def _field_name(parameter: inspect.Parameter) -> str:
    """A parameter may have a name that a pydantic model keeps for itself, such as `json`."""
    return f"parameter_{parameter.name}"


def _field(parameter: inspect.Parameter, documented: str) -> tuple[Any, Any]:
    kind, default = parameter.annotation, parameter.default
    if default is parameter.empty:
        default = pydantic_core.PydanticUndefined
    stated = FieldInfo.from_annotated_attribute(kind, default)
    missing: dict[str, Any] = {}
    if stated.validation_alias is None:
        missing["validation_alias"] = parameter.name
    if note := stated.description or note_of(kind) or documented:
        missing["description"] = note
    return Annotated[kind, pydantic.Field(**missing)], default


class _SchemaWithNotes(GenerateJsonSchema):
    """Pydantic ignores the text in `Annotated` on the fields of a nested class, too."""

    def dataclass_schema(self, schema: Any) -> dict[str, Any]:
        return _with_notes(super().dataclass_schema(schema), schema["cls"])

    def model_schema(self, schema: Any) -> dict[str, Any]:
        return _with_notes(super().model_schema(schema), schema["cls"])

    def typed_dict_schema(self, schema: Any) -> dict[str, Any]:
        return _with_notes(super().typed_dict_schema(schema), schema.get("cls"))


def _with_notes(schema: dict[str, Any], owner: type | None) -> dict[str, Any]:
    with suppress(NameError, TypeError):  # pydantic can find local types, and `typing` cannot
        for name, kind in get_type_hints(owner, include_extras=True).items():
            if name in schema.get("properties", {}) and (note := note_of(kind)):
                schema["properties"][name].setdefault("description", note)
    return schema
