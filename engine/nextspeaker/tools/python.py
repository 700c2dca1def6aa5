"""A typed Python function as a tool."""

import inspect
from collections.abc import Iterator
from typing import Any

import msgspec
import pydantic
import pydantic_core
from pydantic.fields import FieldInfo

from nextspeaker.authoring.compiled import Function
from nextspeaker.base.text import excerpt, quoted
from nextspeaker.conversation.turn import Reply, Turn
from nextspeaker.errors import RefusedError
from nextspeaker.plan.plan import ToolSource
from nextspeaker.tools import functions
from nextspeaker.tools.tool import Tool, ToolError


def python_tool(name: str, source: ToolSource, function: Function) -> Tool:
    try:
        parameters = [
            one
            for one in inspect.signature(function, eval_str=True).parameters.values()
            if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        ]
        model = _arguments_model([one for one in parameters if one.annotation is not Turn])
        schema = model.model_json_schema()
    except Exception as error:
        message = f"cannot make a schema for tool {quoted(name)}: {functions.describe(error)}"
        raise RefusedError(message, "BAD_TOOL", tool=name) from error
    del schema["title"]

    async def run(arguments: dict[str, Any], turn: Turn) -> Reply:
        given = _validated(model, arguments)
        values = {one.name: turn if one.annotation is Turn else next(given) for one in parameters}
        positional = [values.pop(one.name) for one in parameters if one.kind is one.POSITIONAL_ONLY]
        try:
            return _as_reply(await functions.call(function, *positional, **values))
        except functions.CodeError as error:
            raise ToolError(str(error)) from None

    description = source.description or inspect.getdoc(getattr(function, "func", function)) or ""
    return Tool(
        name=name, description=description, parameters=schema, timeout=source.timeout, run=run
    )


def _arguments_model(parameters: list[inspect.Parameter]) -> type[pydantic.BaseModel]:
    """Fields are numbered, since a parameter may have a name that a model keeps for itself."""
    fields: dict[str, Any] = {}
    for index, one in enumerate(parameters):
        kind: Any = Any if one.annotation is one.empty else one.annotation
        default: Any = pydantic_core.PydanticUndefined if one.default is one.empty else one.default
        described = FieldInfo.from_annotated_attribute(kind, default)
        fields[f"p{index}_{one.name}"] = described.annotation, described
    config = pydantic.ConfigDict(
        extra="forbid",
        coerce_numbers_to_str=True,
        alias_generator=lambda field: field.partition("_")[2],
    )
    return pydantic.create_model("Arguments", __config__=config, **fields)


def _validated(model: type[pydantic.BaseModel], arguments: dict[str, Any]) -> Iterator[Any]:
    try:
        return (value for _, value in model.model_validate_json(msgspec.json.encode(arguments)))
    except pydantic.ValidationError as failure:
        faults = (f"{'.'.join(map(str, it['loc']))}: {it['msg']}" for it in failure.errors())
        raise ToolError(f"bad arguments: {excerpt('; '.join(faults), 1000)}") from None


def _as_reply(result: object) -> Reply:
    if isinstance(result, Reply):
        if result.next:
            raise ToolError("a tool cannot choose the next speaker")
        return result
    if isinstance(result, str):
        return Reply(result)
    try:
        return Reply(pydantic_core.to_json(result, fallback=str).decode())
    except ValueError:
        return Reply(repr(result))
