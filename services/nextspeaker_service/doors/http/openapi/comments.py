"""The protos' comments. The stubs drop them, so `make protos` keeps them in descriptors.binpb."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

_LIKE_ANOTHER = re.compile(r"As in `?(\w+)`?\.")
_WRAP = re.compile(r"(?<!\n)\n(?!\n)")


def comment_on(name: str) -> str:
    """`name` is within the package, such as "Event.seq" or "Status.STATUS_ENDED"."""
    comment = _comments()[name]
    if other := _LIKE_ANOTHER.fullmatch(comment):  # which the document may not have
        return _comments().get(f"{other[1]}.{name.rpartition('.')[2]}", comment)
    return comment


@cache
def _comments() -> dict[str, str]:
    descriptors = files("nextspeaker_protos.v1").joinpath("descriptors.binpb").read_bytes()
    protos = FileDescriptorSet.FromString(descriptors).file
    return {name: comment for proto in protos for name, comment in _comments_in(proto)}


def _comments_in(proto: FileDescriptorProto) -> Iterator[tuple[str, str]]:
    for location in proto.source_code_info.location:
        # A declaration's path is pairs of a field's number and an index into that field.
        if location.leading_comments and len(location.path) % 2 == 0:
            declaration: Any = proto
            names = []
            for number, index in zip(location.path[::2], location.path[1::2], strict=True):
                field = declaration.DESCRIPTOR.fields_by_number[number]
                declaration = getattr(declaration, field.name)[index]
                names.append(declaration.name)
            lines = (line.strip() for line in location.leading_comments.splitlines())
            yield ".".join(names), _WRAP.sub(" ", "\n".join(lines))
