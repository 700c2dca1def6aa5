"""The `memory` keys, with their shorthands and defaults worked out."""

from typing import NamedTuple

from nextspeaker.authoring.spec import MemorySpec

_SHORTHANDS = {"full_formatted": "text", "full_raw": "json"}
_KINDS_WITH_KEY = {"max_messages": ("message_buffer",), "max_tokens": ("token_buffer", "summary")}


class Memory(NamedTuple):
    kind: str = "token_buffer"
    format: str = "messages"
    max_messages: int = 10
    max_tokens: int = 2048

    def under(self, spec: MemorySpec | None) -> "Memory":
        """With `spec` laid over it. A size given alone implies the kind that has that size."""
        if spec is None:
            return self
        memory = self._replace(**{key: value for key, value in spec if value is not None})
        for key, kinds in _KINDS_WITH_KEY.items():
            if getattr(spec, key) and memory.kind not in kinds and not spec.kind:
                memory = memory._replace(kind=kinds[0])
        if memory.kind in _SHORTHANDS:
            return memory._replace(kind="full", format=spec.format or _SHORTHANDS[memory.kind])
        return memory

    @property
    def message_limit(self) -> int | None:
        return self.max_messages if self.kind == "message_buffer" else None

    @property
    def token_limit(self) -> int | None:
        return self.max_tokens if self.kind in _KINDS_WITH_KEY["max_tokens"] else None


FULL = Memory("full")


def idle_key(spec: MemorySpec) -> str | None:
    """A size that `spec` gives and its kind would ignore."""
    kind = Memory().under(spec).kind
    idle = (
        key for key, kinds in _KINDS_WITH_KEY.items() if getattr(spec, key) and kind not in kinds
    )
    return next(idle, None)
