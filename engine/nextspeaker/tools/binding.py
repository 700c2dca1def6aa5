"""What lies under a callable's partials, methods and decorators, and what they have bound."""

import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any
from urllib.parse import quote, quote_plus

from nextspeaker.authoring.compiled import Function

_MOST_LAYERS = 100
_MOST_MEMBERS = 100
_HIDDEN = "[hidden]"
_LONG_ENOUGH_TO_BE_NO_ACCIDENT = 8


class Binding:
    """`inspect.signature` will not do: it shows a bound keyword, with its value as the default."""

    def __init__(self, function: Function) -> None:
        self.layers: list[Any] = list(islice(_layers(function), _MOST_LAYERS))
        self.innermost = self.layers[-1]
        self._positional: tuple[object, ...] = ()
        self._keywords: dict[str, object] = {}
        self._values: list[object] = []
        for layer in self.layers:
            if isinstance(layer, partial):
                self._values += [*layer.args, *layer.keywords.values()]
                self._keywords |= layer.keywords
                if layer is not self.innermost:
                    self._positional = (*layer.args, *self._positional)
            elif inspect.ismethod(layer):
                self._values.append(layer.__self__)
                self._positional = (layer.__self__, *self._positional)

    def open_parameters(self) -> list[inspect.Parameter]:
        """Those that are left for a caller to give by name. Annotations are as they are written."""
        signature = _signature(self.innermost)
        keywords = self._keywords
        if isinstance(self.innermost, partial):
            keywords = {name: None for name in keywords if name in signature.parameters}
        bound = signature.bind_partial(*self._positional, **keywords).arguments
        return [
            one
            for one in signature.parameters.values()
            if one.name not in bound and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        ]

    def without_values(self, text: str) -> str:
        """For an exception's message, which often quotes a URL or a header with a key in it."""
        spellings = {spelling for value in self._values for spelling in _spellings(value)}
        spellings |= {
            encode(it, errors="replace") for it in spellings for encode in (quote, quote_plus)
        }
        for spelling in sorted(filter(str.strip, spellings), key=len, reverse=True):
            if len(spelling) >= _LONG_ENOUGH_TO_BE_NO_ACCIDENT:
                text = text.replace(spelling, _HIDDEN)
            else:
                text = re.sub(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", _HIDDEN, text)
        return text


def _layers(function: Any) -> Iterator[Any]:
    """From the outside in, as far as the first that states its own signature."""
    while True:
        yield function
        stated = getattr(function, "__signature__", None)
        if inspect.ismethod(function):
            function = function.__func__
        elif isinstance(function, partial):
            # `update_wrapper` copies the signature of the function inside, with nothing left out.
            if stated is not None and stated is not getattr(function.func, "__signature__", None):
                return
            function = function.func
        elif stated is not None or inspect.isclass(function):
            return
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif inspect.isroutine(function):
            return
        else:
            function = function.__call__


def _signature(function: Function) -> inspect.Signature:
    if sys.version_info >= (3, 14):  # which evaluates annotations here, unless it is told not to
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def _spellings(value: object) -> Iterator[str]:
    if value is None or isinstance(value, bool):
        return
    if isinstance(value, str | bytes):
        yield value if isinstance(value, str) else value.decode(errors="replace")
        yield repr(value).removeprefix("b")[1:-1]
        return
    with suppress(Exception):  # a user's `__repr__` may raise
        yield from (repr(value), str(value))
    # Plain words are left, or a table of orders would blank "shipped" in every message.
    yield from (text for text in _texts_within(value, 2) if len(text) > 3 and not text.isalpha())


def _texts_within(value: object, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif depth:
        holder = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
        members = value if isinstance(value, list | tuple | set) else holder.values()
        for member in list(islice(members, _MOST_MEMBERS)):
            yield from _texts_within(member, depth - 1)
