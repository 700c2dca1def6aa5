"""Schemas go out in a form that every model server reads, and still mean the same."""

from typing import Annotated, Any, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field, WithJsonSchema, create_model

from support.tool_use import use


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]
    friend: Cat | None = None


class Part(BaseModel):
    name: str
    parts: list["Part"] = []


def nodes(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from nodes(item)


def written(**schema):
    return Annotated[Any, WithJsonSchema(schema)]


KINDS = {
    "mapping": (dict[str, int], {"a": 1}, {"a": "x"}),
    "bare object": (written(type=["object", "null"]), {"a": 1}, 1),
    "bare array": (written(type="array"), [1, "a"], 1),
    "tuple": (tuple[int, str], [1, "a"], ["a", 1]),
    "empty tuple": (tuple[()], [], [1]),
    "older tuple": (
        written(type="array", items=[{"type": "integer"}], additionalItems=False),
        [1],
        [1, 2],
    ),
    "nested": (list[tuple[Cat, Cat]], [[{"kind": "cat"}] * 2], [[{"kind": "dog"}] * 2]),
    "tagged": (Annotated[Cat | Dog, Field(discriminator="kind")], {"kind": "dog"}, {"kind": "ox"}),
    "recursive": (Part, {"name": "a", "parts": [{"name": "b"}]}, {"name": "a", "parts": [1]}),
}


@pytest.mark.parametrize(("kind", "good", "bad"), KINDS.values(), ids=KINDS)
async def test_a_schema_is_portable(engine, model, kind, good, bad):
    def tool(value: kind):
        return "ran"

    used = await use(engine, model, tool, {"value": good})
    schema = used.function["parameters"]
    assert "$ref" not in str(schema)
    assert "$defs" not in str(schema)
    for node in nodes(schema):
        assert "properties" in node or "object" not in node.get("type", "")
        assert isinstance(node.get("items"), dict) or "array" not in node.get("type", "")
    Draft202012Validator.check_schema(schema)
    is_valid = Draft202012Validator(schema).is_valid
    assert (is_valid({"value": good}), is_valid({"value": bad})) == (True, False)
    assert used.results == ["ran"]


async def test_names_and_defaults_that_look_like_keywords_are_left_alone(engine, model):
    def tool(definitions: Cat, items: dict = {"type": "array"}, default: int | None = None): ...  # noqa: B006

    properties = (await use(engine, model, tool)).properties
    assert properties["definitions"]["required"] == ["kind"]
    assert properties["items"]["default"] == {"type": "array"}
    assert properties["default"]["default"] is None


async def test_definitions_that_double_at_each_level_are_cut_short(engine, model):
    kind = Cat
    for level in range(16):
        kind = create_model(f"Level{level}", left=kind, right=kind)

    def tool(value: kind): ...

    used = await use(engine, model, tool)
    assert list(used.properties["value"]["properties"]) == ["left", "right"]
    assert len(list(nodes(used.function))) < 20_000
