"""A speaker's `output`: the JSON Schema that its turns' data must fit."""

from functools import cached_property
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from nextspeaker.base.json_values import value_as_text
from nextspeaker.base.schemas import is_harder_than, referred_to, stated_types
from nextspeaker.base.text import excerpt

TEXT = "text"  # the field that is the message's text
NEXT = "next"  # the field that a model is asked for as its hint, which is not part of the data

_MOST_FAULTS = 5
_MOST_STEPS = 100_000  # about a tenth of a second


class Output(
    Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, dict=True
):
    schema_json: str
    retries: int = 0

    @cached_property
    def schema(self) -> dict[str, Any]:
        return msgspec.json.decode(self.schema_json, type=dict[str, Any])

    @cached_property
    def fields(self) -> dict[str, Any]:
        parts = [it for it in self.schema.get("allOf", ()) if isinstance(it, dict)]
        parts += [referred_to(it["$ref"], self.schema) for it in parts if "$ref" in it]
        return {k: v for it in (*parts, self.schema) for k, v in it.get("properties", {}).items()}

    def may_have(self, field: str) -> bool:
        takes_any = self.schema.get("additionalProperties", not self.fields)
        return field in self.fields or bool(takes_any)

    def faults_in(self, data: dict[str, Any]) -> str:
        """Empty if the data fits."""
        if is_harder_than(_MOST_STEPS, self.schema, data):
            return "it is too large or too deeply nested to check"
        errors = islice(self._validator.iter_errors(data), _MOST_FAULTS)
        places = ((".".join(map(str, it.instance_path)), it.message) for it in errors)
        return "; ".join(excerpt(f"{at}: {fault}" if at else fault, 300) for at, fault in places)

    def text_of(self, data: dict[str, Any]) -> str:
        """With a field `text`, the others are not for whoever hears it, even if it is empty."""
        if TEXT not in self.fields:
            return value_as_text(data)
        return "" if data.get(TEXT) is None else value_as_text(data[TEXT])

    def with_number_types(self, data: dict[str, Any]) -> dict[str, Any]:
        """JSON has one kind of number, but CEL's arithmetic does not mix 3 and 3.0."""
        typed = dict(data)
        for name, field in self.fields.items():
            types = stated_types(field) if isinstance(field, dict) else []
            if type(data.get(name)) in (int, float) and {"integer", "number"} & {*types}:
                typed[name] = (float if "number" in types else int)(data[name])
        return typed

    @cached_property
    def _validator(self) -> Any:
        return validator_for(self.schema)


def validator_for(schema: dict[str, Any]) -> Any:
    """Raises ValueError, with a `message` and an `instance_path`, if the schema is invalid."""
    import jsonschema_rs  # most graphs have no `output`

    return jsonschema_rs.validator_for(schema, validate_formats=True, offline=True)
