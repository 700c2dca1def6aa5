"""The JSON Schema of graph files, for editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from nextspeaker.authoring.spec import GraphSpec


class _Plain(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        """Most defaults only mean "not given", which an editor should not offer."""
        return self.generate_inner(schema["schema"])


def graph_schema() -> dict[str, Any]:
    schema = GraphSpec.model_json_schema(schema_generator=_Plain)
    schema["$defs"]["SpeakerSpec"]["type"] = ["object", "null"]  # a name alone is a speaker
    return {"$schema": _Plain.schema_dialect, **schema, "title": "nextspeaker graph"}
