"""Commands for writing graphs."""

import json
import re
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from typer import Argument, Option

from nextspeaker import Graph, GraphError, InvalidInputError
from nextspeaker.api.hosting import counted, printable, quoted, suggest
from nextspeaker.api.hosting.graphs import (
    CAUTIONS,
    compiled_of,
    graph_schema,
    holds_cases,
    plan_of,
    rules_of,
    warnings_with_children,
)
from nextspeaker_service.cli.flags import ConfigFlag, JsonFlag
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import EXAMPLES, Settings, example_graphs

_SCHEMA_FILE = "graph.schema.json"

app = typer.Typer()


@app.command()
@command
def init(
    path: Annotated[str, Argument(help="A file to create, or a folder to create it in.")] = ".",
    example: Annotated[str, Option(metavar="NAME", help="The example to start from.")] = "starter",
) -> int:
    """Write a graph file to start from. Its tests go beside it."""
    known = {file.stem: file for file in example_graphs()}
    if example not in known:
        message = f"unknown example {quoted(example)}; {suggest(example, known)}"
        raise InvalidInputError(message, "UNKNOWN_EXAMPLE")
    target = Path(path)
    if target.suffix.lower() not in (".yaml", ".yml"):
        target /= "graph.yaml" if example == "starter" else known[example].name
    text = known[example].read_text(encoding="utf-8")
    files = {target: f"# yaml-language-server: $schema={_SCHEMA_FILE}\n{text}"}
    for module in re.findall(r'call: "(\w+):', text):
        files[target.with_name(f"{module}.py")] = (EXAMPLES / f"{module}.py").read_text("utf-8")
    for folder in re.findall(r"path: (\w+)/", text):
        for page in sorted((EXAMPLES / folder).iterdir()):
            files[target.parent / folder / page.name] = page.read_text("utf-8")
    if not (schema_file := target.with_name(_SCHEMA_FILE)).exists():
        files[schema_file] = _schema_text()
    if not (test_file := target.with_suffix(f".test{target.suffix}")).exists():
        files[test_file] = _cases_for(known[example], target.name)
    _write_new(files)
    print(printable(f"Wrote {', '.join(map(str, files))}. Try: nextspeaker run {target}"))
    return 0


@app.command()
@command
def check(
    graphs: Annotated[list[str], Argument(metavar="GRAPH.yaml...")],
    strict: Annotated[
        bool, Option("--strict", help="Fail on warnings too, unless they are only advice.")
    ] = False,
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Report every problem in graph files, and prove their rules. Exits with 1 on an error."""
    settings, failed = Settings(config), False
    if not (files := settings.graph_files(graphs)):
        message = "there is no .yaml or .yml file to check"
        if any(map(holds_cases, graphs)):
            message = "there is no graph to check; test files are for `nextspeaker test`"
        raise InvalidInputError(message, "NO_GRAPHS")
    for path in files:
        try:
            graph = settings.load_graph(path)
        except GraphError as error:
            problems, summary = list(error.problems), ""
        else:
            problems = warnings_with_children(graph)
            fails = strict and any(problem.code not in CAUTIONS for problem in problems)
            summary = "" if fails else f"{path}: ok ({_size(graph)})"
        failed |= not summary
        for problem in problems:
            print(json.dumps(msgspec.to_builtins(problem)) if as_json else printable(str(problem)))
        if summary and not as_json:
            print(printable(summary))
    return int(failed)


@app.command()
@command
def schema() -> int:
    """Print the JSON Schema of graph files."""
    print(_schema_text(), end="")
    return 0


def _size(graph: Graph) -> str:
    plan, rules = plan_of(graph), len(rules_of(compiled_of(graph)))
    edges = sum(map(len, plan.edges.values()))
    proved = f", {counted(rules, 'rule')} proved" if rules else ""
    return f"{counted(len(plan.speakers), 'speaker')}, {counted(edges, 'edge')}{proved}"


def _cases_for(example: Path, graph_file: str) -> str:
    text = example.with_suffix(".test.yaml").read_text(encoding="utf-8")
    is_plain = re.fullmatch(r"\w[\w.-]*", graph_file)
    written = graph_file if is_plain else json.dumps(graph_file, ensure_ascii=False)
    return text.replace(f"graph: {example.name}\n", f"graph: {written}\n")


def _schema_text() -> str:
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
