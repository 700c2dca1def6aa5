"""Attachments, from and to the files of this machine."""

import os
import re
import shlex
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nextspeaker import Attachment, InvalidInputError
from nextspeaker.api.hosting import InputLimits, counted, well_formed


def read_attachments(
    paths: Sequence[str], limits: InputLimits, beside: Sequence[Attachment] = ()
) -> list[Attachment]:
    """Nothing is read until all of them, with those `beside`, are known to be within the limit."""
    total = sum(len(it.data) for it in beside)
    try:
        for path in paths:
            if not stat.S_ISREG((found := os.stat(path)).st_mode):
                raise InvalidInputError(f"cannot attach {path}: it is not a file", "UNREADABLE")
            what = f"{path}, with the files before it," if total else path
            total += found.st_size
            limits.check_size(what, total, "attachment_bytes")
        return [Attachment(well_formed(it.name), data=it.read_bytes()) for it in map(Path, paths)]
    except OSError as error:
        cause = f"cannot attach {error.filename}: {error.strerror}"
        raise InvalidInputError(cause, "UNREADABLE") from None


def paths_in(typed: str) -> list[str]:
    """One path as it stands, or else several as a shell or a drag and drop would write them."""
    if "\0" in typed:
        raise InvalidInputError("a path cannot hold a null character", "UNREADABLE")
    whole = os.path.expanduser(typed)
    if not os.path.exists(whole):
        with suppress(ValueError):
            # On Windows a backslash is a separator, and escapes nothing.
            words = shlex.split(typed.replace("\\", "/") if os.name == "nt" else typed)
            paths = [os.path.expanduser(word) for word in words]
            if len(paths) == 1 or any(map(os.path.exists, paths)):
                return paths
    return [whole]


def save(file: Attachment, place: str) -> Path:
    """`place` is a folder, or a file that does not exist yet."""
    path = Path(place)
    if os.path.isdir(place) or place.endswith(("/", os.sep)):
        path /= _harmless_name(file.name)
    try:
        with path.open("xb") as out:  # which also refuses to follow a link
            out.write(file.data)
    except OSError as error:
        cause = f"cannot write {path}: {error.strerror}; give another --output"
        raise InvalidInputError(cause, "UNWRITABLE") from None
    return path


def described(file: Attachment) -> str:
    facts = (file.media_type, counted(file.size or len(file.data), "byte"))
    return f"{file.name} ({', '.join(filter(None, facts))})"


def _harmless_name(name: str) -> str:
    """The sender chose it, so it may name no folder, no hidden file and no flag."""
    last = re.split(r"[/\\]", name)[-1]
    return re.sub(r'[:*?"<>|]', "_", last).lstrip(".- ").rstrip(". ") or "attachment"
