"""Reading names and answers out of a typed line."""

from nextspeaker.api.hosting import name_key

YES_OR_NO = {"y": True, "yes": True, "n": False, "no": False}


def split_name(line: str, names: tuple[str, ...]) -> tuple[str, str] | None:
    """The name that the line starts with, and the rest."""
    for name in sorted(names, key=len, reverse=True):
        head, rest = line[: len(name)], line[len(name) :]
        if name_key(head) == name_key(name) and not rest[:1].strip():
            return name, rest.strip()
    return None


def chosen(line: str, names: tuple[str, ...]) -> str:
    """The name that was given, or numbered from 1."""
    by_number = {str(number): name for number, name in enumerate(names, 1)}
    return (by_number | {name_key(name): name for name in names}).get(name_key(line), "")
