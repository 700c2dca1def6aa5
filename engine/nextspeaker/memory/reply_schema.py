"""The schema that a model's reply is asked to fit: its `output`, and who may speak next."""

from typing import Any

from nextspeaker.base.schemas import Schema
from nextspeaker.conversation import open_edges
from nextspeaker.conversation.state import State
from nextspeaker.plan.guards import reads_data
from nextspeaker.plan.names import END
from nextspeaker.plan.output import NEXT
from nextspeaker.plan.plan import Plan

_ITSELF = "output"


def reply_schema(plan: Plan, state: State) -> Schema | None:
    speaker = plan.speakers[state.speaker]
    if speaker.output is None:
        return None
    schema = speaker.output.schema
    names = open_edges.allowed(plan, state)
    if not (names and speaker.routing.hints and _has_choice(plan, state.speaker)):
        return schema
    choice: Schema = {"type": "string", "enum": list(names)}
    if any(map(reads_data, plan.edges[state.speaker].values())):
        choice = {"type": ["string", "null"], "enum": [*names, None]}
    if '"$ref":"#"' in speaker.output.schema_json:  # where it holds itself, that has no `next`
        schema = _with_itself_defined(schema)
    return schema | {
        "properties": {**schema.get("properties", {}), NEXT: choice},
        "required": [*schema.get("required", ()), NEXT],
    }


def _has_choice(plan: Plan, speaker: str) -> bool:
    """A rule's gate has one even along a single edge, since nothing else may take it."""
    edges = plan.edges[speaker]
    written = [name for name, pair in edges.items() if name != END or not pair[0].implied]
    return len(written) > 1 or any(not reads_data(edges[it]) for it in plan.gates.get(speaker, ()))


def _with_itself_defined(schema: Schema) -> Schema:
    def pointed(value: Any) -> Any:
        if isinstance(value, dict):
            reference = {"$ref": f"#/$defs/{_ITSELF}"} if value.get("$ref") == "#" else {}
            return {key: pointed(item) for key, item in value.items()} | reference
        return [pointed(item) for item in value] if isinstance(value, list) else value

    root: Schema = pointed(schema)
    itself = {key: value for key, value in root.items() if not key.startswith("$")}
    return root | {"$defs": {**root.get("$defs", {}), _ITSELF: itself}}
