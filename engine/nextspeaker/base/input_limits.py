"""How much input the engine takes."""

from collections.abc import Mapping
from typing import Any

import msgspec
from pydantic import PositiveInt

from nextspeaker.base.json_values import count_values
from nextspeaker.base.section import Section
from nextspeaker.base.text import byte_size, well_formed
from nextspeaker.errors import InvalidInputError

_KIB = 1024
_MIB = 1024 * _KIB


class InputLimits(Section):
    graph_bytes: PositiveInt = _MIB
    graph_depth: PositiveInt = 32
    speakers: PositiveInt = 1_000
    edges: PositiveInt = 100_000
    message_bytes: PositiveInt = _MIB
    attachment_bytes: PositiveInt = 10 * _MIB
    variables_bytes: PositiveInt = 64 * _KIB
    data_values: PositiveInt = 10_000
    child_depth: PositiveInt = 8
    tool_calls: PositiveInt = 25
    tool_repeats: PositiveInt = 3

    def checked_text(self, what: str, text: str) -> str:
        """`text` as it can be stored, or a refusal that names the limit."""
        if not isinstance(text, str):
            raise InvalidInputError(f"{what} must be text, not {type(text).__name__}", "NOT_TEXT")
        self.check_size(what, byte_size(text), "message_bytes")
        return well_formed(text)

    def check_variables(self, values: Mapping[str, Any]) -> None:
        self.check_size("the set of variables", len(msgspec.json.encode(values)), "variables_bytes")

    def check_data(self, data: object) -> None:
        if count_values(data, self.data_values) > self.data_values:
            limit = f"input_limits.data_values is {self.data_values:,}"
            message = f"the data holds too many values: {limit}"
            raise InvalidInputError(message, "TOO_LARGE", limit="data_values")

    def check_size(self, what: str, size: int, limit: str) -> None:
        if size > (allowed := getattr(self, limit)):
            raise InvalidInputError(
                f"{what} is too large: {size:,} bytes, and input_limits.{limit} is {allowed:,}",
                "TOO_LARGE",
                limit=limit,
            )


DEFAULT_LIMITS = InputLimits.model_construct()
