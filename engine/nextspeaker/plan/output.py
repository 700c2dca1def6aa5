"""A speaker's `output`: the JSON Schema that its turns' data must fit."""

from functools import cached_property
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from nextspeaker.base.json_values import value_as_text
from nextspeaker.base.text import excerpt

TEXT = "text"  # the field that is the message's text
NEXT = "next"  # the field that a model is asked for as its hint, which is not part of the data

_MOST_FAULTS = 5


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
        return dict(self.schema.get("properties", {}))

    def faults_in(self, data: dict[str, Any]) -> str:
        """Empty if the data fits."""
        errors = islice(self._validator.iter_errors(data), _MOST_FAULTS)
        places = ((".".join(map(str, it.instance_path)), it.message) for it in errors)
        return "; ".join(excerpt(f"{at}: {fault}" if at else fault, 300) for at, fault in places)

    def text_of(self, data: dict[str, Any]) -> str:
        text = data.get(TEXT) if TEXT in self.fields else None
        return text if isinstance(text, str) else value_as_text(data)

    @cached_property
    def _validator(self) -> Any:
        return validator_for(self.schema)


def validator_for(schema: dict[str, Any]) -> Any:
    """Raises ValueError, with a `message` and an `instance_path`, if the schema is invalid."""
    import jsonschema_rs  # most graphs have no `output`

    return jsonschema_rs.validator_for(schema, validate_formats=True, offline=True)
