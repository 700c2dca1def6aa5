"""A picture to show a model. One colour is too little to take on an imaging library for."""

import struct
import zlib

_SIDE = 224  # some servers refuse a picture that is smaller than their model's patches


def plain_png(rgb: tuple[int, int, int]) -> bytes:
    header = struct.pack(">IIBBBBB", _SIDE, _SIDE, 8, 2, 0, 0, 0)  # 8 bits for each of R, G and B
    pixels = zlib.compress((b"\0" + bytes(rgb) * _SIDE) * _SIDE)  # each row starts with no filter
    chunks = (_chunk(b"IHDR", header), _chunk(b"IDAT", pixels), _chunk(b"IEND", b""))
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def _chunk(kind: bytes, data: bytes) -> bytes:
    return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)
