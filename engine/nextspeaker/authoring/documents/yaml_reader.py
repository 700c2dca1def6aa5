"""YAML text to a tree with line numbers, within limits.

libyaml parses; the tree is built here from its events. That is what lets us report every
duplicate key, stop an alias bomb before it expands, and construct no object that a tag names.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from nextspeaker.authoring.documents.no_break_spaces import LOADER, with_plain_layout
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Items, Table, Unquoted
from nextspeaker.authoring.documents.validation import validate
from nextspeaker.base.section import Section
from nextspeaker.base.text import byte_size, quoted, well_formed

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_TAB_INDENT = re.compile(r"^ *\t[ \t]*(?=\S)", re.MULTILINE)
_BLANK_WITH_TAB = re.compile(r"^ *\t[ \t]*(?=#|$)", re.MULTILINE)
# Copied from a chat or a README, code fence and all.
_FENCED = re.compile(r"(\s*+)```\w*(.*\n)```\s*", re.DOTALL)
_SYNTAX_ADVICE = {
    "mapping values are not allowed": "put quotes around text that holds ': ', or fix the indent",
    "alphabetic or numeric character": 'write the wildcard in quotes: "*"',
    "cannot start any token": "put the text in quotes",
    "end of stream": "close the quote or bracket",
    "expected ','": "close the bracket, or put quotes around text that holds ':' or '?'",
}


class _UnreadableError(Exception):
    """Arguments: line, code, message, suggestion."""


def read_yaml(
    text: str, report: Report, schema: type[Section] | None, *, max_bytes: int, max_depth: int
) -> Table | None:
    """The document's top-level mapping, or None if the problems reported leave none to check.

    `schema` settles whether `- a:b`, with a no-break space after the colon, is text or a mapping.
    """

    def fits(source: str) -> bool:
        trial = Report(report.file)
        with suppress(_UnreadableError):
            root = _parse(source, trial, max_bytes, max_depth)
            if isinstance(root, Table):
                return bool(not schema or validate(schema, root, trial)) and not trial.failed
        return False

    try:
        if byte_size(text) > max_bytes:
            raise _too_large(1, max_bytes)
        text = _tidied(text)
        if (mended := with_plain_layout(text)) != text and (fits(mended) or not fits(text)):
            text = mended
        root = _parse(text, report, max_bytes, max_depth)
        if root is None or root == "":
            raise _UnreadableError(1, "empty", "the file is empty", "`nextspeaker init` writes one")
        if not isinstance(root, Table):
            raise _UnreadableError(
                1, "not_a_mapping", "the top level is not a mapping", "write `key: value` lines"
            )
    except _UnreadableError as error:
        report.error(*error.args)
        return None
    report.document = root
    return root


def _tidied(text: str) -> str:
    text = well_formed(text).lstrip("\ufeff").rstrip("\x1a\0")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1] + fenced[2]
    return text


def _parse(text: str, report: Report, max_bytes: int, max_depth: int) -> Any:
    def build(source: str) -> Any:
        return _Builder(yaml.parse(source, LOADER), report, max_bytes, max_depth).document()

    try:
        return build(text)
    except yaml.YAMLError as error:
        if "nesting depth" in str(error):  # libyaml looks ahead, and may meet its own limit first
            raise _too_deep(_syntax_error(error, text).args[0], max_depth) from None
        if "\t" not in text:
            raise _syntax_error(error, text) from None
    # A tab may be part of a block of text, so tabs are suspected only once parsing has failed.
    text = _BLANK_WITH_TAB.sub("", text)
    try:
        return build(text)
    except yaml.YAMLError as error:
        if not _TAB_INDENT.search(text):
            raise _syntax_error(error, text) from None
    lines = text.split("\n")
    for index, line in enumerate(lines):
        if _TAB_INDENT.match(line):
            tab = _UnreadableError(
                index + 1, "tab", "a tab is used to indent", "indent with spaces"
            )
            report.error(*tab.args)
            lines[index] = line.replace("\t", "  ")
    try:
        return build("\n".join(lines))
    except yaml.YAMLError:
        raise tab from None  # how wide a tab is was only a guess, so this error may not be real


def _syntax_error(error: yaml.YAMLError, text: str) -> _UnreadableError:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        line, cause = error.problem_mark.line + 1, str(error.problem)
        if error.context_mark and error.context_mark.line + 1 < line:
            cause += f" ({error.context} that starts on line {error.context_mark.line + 1})"
        advice = next((fix for sign, fix in _SYNTAX_ADVICE.items() if sign in cause), "")
        line = min(line, text.rstrip("\n").count("\n") + 1)
        return _UnreadableError(line, "syntax", cause, advice or "check the indent and the quotes")
    line = text.encode()[: getattr(error, "position", 0)].count(b"\n") + 1
    return _UnreadableError(line, "syntax", "a control character is not allowed", "remove it")


def _too_large(line: int, max_bytes: int) -> _UnreadableError:
    message = f"larger than input_limits.graph_bytes ({max_bytes:,} bytes), aliases included"
    return _UnreadableError(line, "too_large", message, "shorten it, or raise the limit")


def _too_deep(line: int, max_depth: int) -> _UnreadableError:
    message = f"nested deeper than input_limits.graph_depth ({max_depth} levels)"
    return _UnreadableError(line, "too_deep", message, "flatten it")


class _Builder:
    def __init__(
        self, events: Iterator[Any], report: Report, max_bytes: int, max_depth: int
    ) -> None:
        self._events = events
        self._report = report
        self._max_bytes = max_bytes
        self._max_depth = max_depth
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size, its height
        self._size = 0
        self._deepest = 0

    def document(self) -> Any:
        root = None
        for event in self._events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            value = self._value(event, depth=1)
            if root and value:
                raise _UnreadableError(
                    _line(event), "syntax", "a second document starts here", "remove the `---`"
                )
            root = root or value
        return root

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if event.tag and event.tag not in ("!", "tag:yaml.org,2002:str"):
            self._report.error(
                _line(event), "tag", f"the tag {quoted(event.tag)} means nothing here", "remove it"
            )
        size_before, deepest_before, self._deepest = self._size, self._deepest, 0
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._grow(event, byte_size(event.value) + 1, depth - 1)
            value = event.value if event.style or event.tag else Unquoted(event.value)
        else:
            self._grow(event, 1, depth)
            is_table = isinstance(event, yaml.MappingStartEvent)
            value = self._table(depth) if is_table else self._items(depth)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            message = f"the alias {quoted('*' + event.anchor)} has no finished anchor before it"
            raise _UnreadableError(_line(event), "syntax", message, "if it is text, quote it")
        value, size, height = self._anchors[event.anchor]
        self._grow(event, size, depth + height)
        return value

    def _grow(self, event: Any, size: int, depth: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, depth)
        if self._size > self._max_bytes:
            raise _too_large(_line(event), self._max_bytes)
        if depth > self._max_depth:
            raise _too_deep(_line(event), self._max_depth)

    def _items(self, depth: int) -> Items:
        items = Items()
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(event, depth + 1))
            items.lines.append(_line(event))
        return items

    def _table(self, depth: int) -> Table:
        table, merged = Table(), []
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._value(event, depth + 1)
            value = self._value(next(self._events), depth + 1)
            if not isinstance(key, str):
                advice = "if this is text that starts with `{{` or `[`, put it in quotes"
                self._report.error(_line(event), "bad_key", "a key must be text", advice)
            elif isinstance(key, Unquoted) and key == "<<":
                merged += [(_line(event), one) for one in _as_list(value)]
            elif key in table:
                message = f"duplicate key {quoted(key)}, first on line {table.lines[key]}"
                self._report.error(_line(event), "duplicate_key", message, "merge the two")
            else:
                table[str(key)] = None if isinstance(value, Unquoted) and value in _NULLS else value
                table.lines[str(key)] = _line(event)
        for line, source in merged:
            if isinstance(source, Table):
                for key in [key for key in source if key not in table]:
                    table[key], table.lines[key] = source[key], source.lines[key]
            else:
                self._report.error(line, "bad_value", "`<<` merges mappings", "give it an alias")
        return table


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
