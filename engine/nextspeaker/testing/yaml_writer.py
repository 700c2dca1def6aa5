"""Writing values so that `read_yaml` gives them back, and a terminal obeys none of them."""

import math
from typing import Any

import yaml

from nextspeaker.authoring.documents.tree import Unquoted, typed


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def choose_scalar_style(self) -> str:
        style: str = super().choose_scalar_style()
        return '"' if style == "'" else style


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """PyYAML quotes what YAML 1.1 would misread, and we read YAML 1.2."""
    is_safe = text.isprintable() and isinstance(typed(Unquoted(text)), str)
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if is_safe else '"')


_Dumper.add_representer(str, _text)


def as_yaml(document: dict[str, Any]) -> str:
    text = yaml.dump(
        document,
        Dumper=_Dumper,
        allow_unicode=True,
        default_flow_style=None,
        sort_keys=False,
        width=math.inf,
    )
    # These are all within double quotes, where an escape means the same.
    return "".join(it if it == "\n" or it.isprintable() else _escaped(it) for it in text)


def _escaped(character: str) -> str:
    return character.encode("unicode_escape").decode()
