"""An HTTP tool's URL, whose {placeholders} its arguments fill.

RFC 6570's libraries will not do: they let a value of ".." climb the path.
"""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from urllib.parse import parse_qsl, quote, unquote, urlencode

from nextspeaker.base.text import quoted

_PARTS = re.compile(r"([^/?]*(?://[^/?]*)?)([^?]*)\??(.*)", re.DOTALL)
_PLACEHOLDER = re.compile(r"\{([^{}/?&=]*)\}")
_AS_WRITTEN = "%/:@!$&'()*+,;=?"  # besides letters, digits and -._~
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class UrlTemplate:
    def __init__(self, url: str) -> None:
        parts = _PARTS.match(url)
        assert parts, "any text matches"
        self.origin, self._path, self._query = parts.groups()
        self._fixed = parse_qsl(self._query, keep_blank_values=True)
        self.placeholders: list[str] = _PLACEHOLDER.findall(self._path + self._query)

    @property
    def has_misplaced_braces(self) -> bool:
        """Placeholders may stand only in the path, and in the query's values."""
        outside = _PLACEHOLDER.sub("", self._path + self._query)
        text = "".join([self.origin, outside, *(key for key, _ in self._fixed)])
        return "{" in text or "}" in text

    def fixes(self, name: str) -> bool:
        """Whether the query has that key. Some servers ignore case, or read `a[b]` as in `a`."""
        return any(_stem(key) == _stem(name) for key, _ in self._fixed)

    def path_and_query(self, values: Mapping[str, str], more: Iterable[tuple[str, str]]) -> str:
        """Escaped, and not to be normalised again. Raises ValueError if it would leave its path."""
        path = "/".join(_segment(it, values) for it in self._path.split("/"))
        query = "&".join(
            filter(None, [_filled(self._query, values), urlencode([*more], quote_via=quote)])
        )
        return f"{path}?{query}" if query else path

    def may_equal(self, other: "UrlTemplate") -> bool:
        """Whether some arguments lead both to the same endpoint."""
        ours, theirs = self._segments, other._segments
        others_query = dict(other._fixed)
        values = [(value, others_query[key]) for key, value in self._fixed if key in others_query]
        return (
            self._server == other._server
            and len(ours) == len(theirs)
            and all(_may_equal(*pair) for pair in (*zip(ours, theirs, strict=True), *values))
        )

    @property
    def _server(self) -> str:
        origin = self.origin.lower()
        return origin.removesuffix(_DEFAULT_PORTS.get(origin.partition(":")[0], ""))

    @property
    def _segments(self) -> list[str]:
        return [unquote(it) for it in self._path.split("/") if it not in ("", ".")]


def _segment(template: str, values: Mapping[str, str]) -> str:
    filled = _filled(template, values)
    for name in _PLACEHOLDER.findall(template):
        # Some proxies unescape a slash before they resolve "..", so escaping it is not enough.
        if not values[name] or filled == "." or ".." in re.split(r"[/\\]", unquote(filled)):
            raise ValueError(f"{name} cannot be {quoted(values[name])}, since it is part of a path")
    return filled


def _filled(template: str, values: Mapping[str, str]) -> str:
    pieces = _PLACEHOLDER.split(template)  # every second one is a placeholder's name
    return "".join(
        quote(values[piece], safe="") if index % 2 else quote(piece, safe=_AS_WRITTEN)
        for index, piece in enumerate(pieces)
    )


def _stem(key: str) -> str:
    return key.partition("[")[0].casefold()


def _may_equal(one: str, other: str) -> bool:
    a, b = (_PLACEHOLDER.sub("*", it.replace("[", "(")) for it in (one, other))
    return ("*" in a and "*" in b) or fnmatchcase(a, b) or fnmatchcase(b, a)
