"""A part of a graph file or a config."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    """A mapping with known keys. A key with no value counts as left out."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {k: v for k, v in data.items() if v is not None or k not in cls.model_fields}
        return {} if data is None else data


_Layer = TypeVar("_Layer", bound=Section)


def layered(base: _Layer, *layers: _Layer | None) -> _Layer:
    """Each layer's keys over those before it."""
    for layer in filter(None, layers):
        base = base.model_copy(update={key: value for key, value in layer if value is not None})
    return base
