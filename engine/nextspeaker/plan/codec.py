"""A plan as it is stored."""

import msgspec
from msgspec.structs import replace

from nextspeaker.errors import NewerFormatError
from nextspeaker.plan.plan import Plan

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Plan).decode


def encode_plan(plan: Plan) -> bytes:
    return _encode(replace(plan, version="", children={}))


def decode_plan(data: bytes) -> Plan:
    """The plan without its `version` and `children`, which are the store's to supply."""
    try:
        return _decode(data)
    except msgspec.ValidationError:
        raise NewerFormatError("graph") from None
