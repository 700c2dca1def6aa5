"""How much room values take in a reply, and how many of them make a page."""

import msgspec

PAGE_BYTES = 1024 * 1024  # gRPC clients refuse 4 MiB by default

# A protobuf Struct takes eleven bytes for a number that JSON may write in one.
_FREE_FORM_FIELDS = ("data", "variables")
_BYTES_AROUND_A_VALUE = 10


def size_of(item: object) -> int:
    """About what it takes as JSON or as protobuf, whichever is more."""
    size = len(msgspec.json.encode(item))
    for name in _FREE_FORM_FIELDS:
        if values := getattr(item, name, None):
            size += _BYTES_AROUND_A_VALUE * sum(map(msgspec.json.encode(values).count, b",[{"))
    return size


class PageRoom:
    """What is left of a page. Its first item is always taken, however large."""

    def __init__(self, most_items: int) -> None:
        self._most_items = most_items
        self._items = self._bytes = 0

    def takes(self, size: int) -> bool:
        self._items += 1
        self._bytes += size
        return self._items == 1 or (self._items <= self._most_items and self._bytes <= PAGE_BYTES)
