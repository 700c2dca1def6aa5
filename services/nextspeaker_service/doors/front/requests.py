"""What the requests of every front door have in common."""

import base64
import binascii
from typing import Any, TypedDict, TypeVar
from urllib.parse import unquote

import msgspec
from starlette.requests import Request

from nextspeaker import Attachment, InvalidInputError
from nextspeaker.api.hosting import InputLimits, excerpt, quoted
from nextspeaker.api.hosting.serving import spend
from nextspeaker_service.access.quotas import Quota
from nextspeaker_service.doors.http.bodies import body_of, largest_body
from nextspeaker_service.wire.rpcs import RPCS

_Body = TypeVar("_Body")

_DECODED_A_STEP = 100
_DECODED_AT_ONCE = 2**20  # a multiple of 4, so that each piece is whole base64


class Steering(msgspec.Struct, forbid_unknown_fields=True):
    """What a turn may hold beyond its words. Each protocol carries it under `nextspeaker`."""

    next: str = ""
    data: dict[str, Any] = {}
    variables: dict[str, Any] = {}


class _Sitter(TypedDict):
    seat: str
    author: str


def header(request: Request, name: str) -> str:
    """A header holds only ASCII, so anything else is percent-encoded."""
    if not (value := request.headers.get(name, "")).isascii():
        message = f"the header {name} must be ASCII; percent-encode other characters, as UTF-8"
        raise InvalidInputError(message, "BAD_IDENTIFIER", field=name)
    return unquote(value)


def seat_and_author(request: Request) -> _Sitter:
    """For `Visit.open`. They are headers, since a back end may pass its user's body on as it is."""
    return {"seat": header(request, "X-Seat"), "author": header(request, "X-Author")}


async def body_within(request: Request, limits: InputLimits, quota: Quota) -> bytes:
    return await body_of(request, largest_body(RPCS["PostMessage"], limits), limits, quota)


def decoded(body: bytes, kind: type[_Body], what: str) -> _Body:
    try:
        return msgspec.json.decode(body.decode("utf-8-sig"), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        message = f"the body is not {what}: {excerpt(str(error), 400)}"
        raise InvalidInputError(message, "BAD_JSON") from None


def file_in_url(url: str, name: str = "") -> Attachment:
    """Only a `data:` URL. To fetch any other would let a caller aim the server at any address."""
    head, _, encoded = url.partition(",")
    if not (head.lower().startswith("data:") and head.lower().endswith(";base64")):
        message = f"{quoted(url)} is not fetched; send the file itself, as data:TYPE;base64,..."
        raise InvalidInputError(message, "BAD_ATTACHMENT")
    return file_in_base64(encoded, name, media_type=head[len("data:") :].partition(";")[0])


def file_in_base64(encoded: str, name: str = "", media_type: str = "") -> Attachment:
    """For `without_stalling`. It is decoded in pieces, since one call keeps the GIL throughout."""
    spend(len(encoded) // _DECODED_A_STEP)
    encoded = "".join(encoded.split())
    pieces = (
        encoded[at : at + _DECODED_AT_ONCE] for at in range(0, len(encoded), _DECODED_AT_ONCE)
    )
    try:
        if "=" in encoded.rstrip("="):  # no piece would notice it at its own end
            raise binascii.Error("data after padding")
        data = b"".join(base64.b64decode(piece, validate=True) for piece in pieces)
    except (binascii.Error, ValueError):
        raise InvalidInputError("a file's data is not base64", "BAD_ATTACHMENT") from None
    return Attachment(name=name, media_type=media_type, data=data)
