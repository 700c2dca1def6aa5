"""The `memory` keys, with their shorthands and defaults worked out."""

from msgspec.structs import replace

from nextspeaker.authoring.spec import MemorySpec
from nextspeaker.plan.plan import Memory, Recall

DEFAULT_MEMORY = Memory(kind="token_buffer", format="messages", max_messages=10, max_tokens=2048)

_SHORTHANDS = {"full_formatted": "text", "full_raw": "json"}
_KINDS_WITH_KEY = {"max_messages": ("message_buffer",), "max_tokens": ("token_buffer", "summary")}


def with_memory_keys(memory: Memory, keys: MemorySpec | None) -> Memory:
    """`keys` laid over `memory`. A size that is given alone implies the kind that has that size."""
    if keys is None:
        return memory
    memory = replace(memory, **{key: value for key, value in keys if value is not None})
    if recall := keys.recall:
        resolved = Recall(by=recall.by, top_k=recall.top_k)
        memory = replace(memory, recall=resolved if recall.top_k else None)
    for key, kinds in _KINDS_WITH_KEY.items():
        if getattr(keys, key) and memory.kind not in kinds and not keys.kind:
            memory = replace(memory, kind=kinds[0])
    if memory.kind in _SHORTHANDS:
        return replace(memory, kind="full", format=keys.format or _SHORTHANDS[memory.kind])
    return memory


def ignored_size(keys: MemorySpec) -> str | None:
    """The key of a size that is given, and that this kind of memory does not have."""
    kind = with_memory_keys(DEFAULT_MEMORY, keys).kind
    ignored = (
        key for key, kinds in _KINDS_WITH_KEY.items() if getattr(keys, key) and kind not in kinds
    )
    return next(ignored, None)
