"""The examples that ship with the package, and `nextspeaker init`."""

import json
import re
from pathlib import Path

from nextspeaker import InvalidInputError
from nextspeaker.authoring.schema import graph_schema
from nextspeaker.base.suggestions import suggest
from nextspeaker.base.text import printable, quoted

_SCHEMA_FILE = "graph.schema.json"
_PACKAGE = Path(__file__).parents[1]
# A wheel holds them inside the package; a checkout keeps them at its top.
EXAMPLES = (_PACKAGE if (_PACKAGE / "examples").is_dir() else _PACKAGE.parents[1]) / "examples"


def copy_example(name: str, destination: str) -> int:
    known = {file.stem: file for file in sorted(EXAMPLES.glob("*.yaml"))}
    if name not in known:
        message = f"unknown example {quoted(name)}; {suggest(name, known)}"
        raise InvalidInputError(message, "UNKNOWN_EXAMPLE")
    target = Path(destination)
    if target.suffix.lower() not in (".yaml", ".yml"):
        target /= "graph.yaml" if name == "starter" else known[name].name
    text = known[name].read_text(encoding="utf-8")
    files = {target: f"# yaml-language-server: $schema={_SCHEMA_FILE}\n{text}"}
    for module in re.findall(r'call: "(\w+):', text):
        files[target.with_name(f"{module}.py")] = (EXAMPLES / f"{module}.py").read_text("utf-8")
    if not (schema := target.with_name(_SCHEMA_FILE)).exists():
        files[schema] = schema_text()
    _write_new(files)
    print(printable(f"Wrote {', '.join(map(str, files))}. Try: nextspeaker run {target}"))
    return 0


def schema_text() -> str:
    return json.dumps(graph_schema(), indent=2) + "\n"


def _write_new(files: dict[Path, str]) -> None:
    try:
        if taken := next((path for path in files if path.exists()), None):
            raise InvalidInputError(
                f"{taken} already exists, so nothing was written", "FILE_EXISTS"
            )
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        message = f"cannot write {error.filename}: {str(error.strerror).lower()}"
        raise InvalidInputError(message, "UNWRITABLE") from None
