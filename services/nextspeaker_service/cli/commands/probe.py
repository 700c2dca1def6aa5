"""`nextspeaker probe`."""

import json
import math
import sys
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import TYPE_CHECKING, Annotated, Any

import typer
import yaml
from typer import Argument, Option

from nextspeaker import InvalidInputError, UnavailableError
from nextspeaker.api.hosting import quoted, suggest
from nextspeaker_service.cli.flags import ConfigFlag, Logs
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings
from nextspeaker_service.cli.terminal.progress import spinner

if TYPE_CHECKING:
    from nextspeaker.api.hosting.probing import Finding, Probe

app = typer.Typer()


@app.command()
@command
async def probe(
    name: Annotated[
        str, Argument(metavar="MODEL", help="By default the provider's, or NEXTSPEAKER_MODEL.")
    ] = "",
    model: Annotated[str, Option(metavar="NAME", help="The same as MODEL.")] = "",
    provider: Annotated[str, Option(metavar="NAME", help="One of the config's.")] = "",
    only: Annotated[
        list[str] | None,
        Option(
            metavar="CHECK",
            help="streaming, usage, system_role, tools, schemas, images or hints. Repeatable.",
        ),
    ] = None,
    customers: Annotated[
        int, Option(min=1, max=20, metavar="N", help="How many replies to read for a hint.")
    ] = 12,
    seconds: Annotated[
        int, Option("--timeout", min=1, metavar="SECONDS", help="How long to wait for each reply.")
    ] = 120,
    config: ConfigFlag = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    log_level: Logs = None,
) -> int:
    """Find out what a model server can do. What it prints is a config file.

    Exits with 0 whatever it finds, 1 if the server did not answer every call, and 2 on bad input.
    """
    # This imports openai, which takes a second that `--help` should not.
    from nextspeaker.api.hosting.probing import CHECKS, Probe

    if unknown := [it for it in only or () if it not in CHECKS]:
        message = f"unknown check {quoted(unknown[0])}; {suggest(unknown[0], CHECKS)}"
        raise InvalidInputError(message, "BAD_FLAGS")
    if name and model and name != model:
        raise InvalidInputError("give MODEL or --model, not both", "BAD_FLAGS")
    async with aclosing(Probe(Settings(config).file, provider, name or model, seconds)) as trial:
        show = _print_json if as_json else _print_yaml
        await show(trial, trial.findings(only or CHECKS, customers))
    if not trial.is_complete:
        print("nextspeaker: the server did not answer every call", file=sys.stderr)
    return int(not trial.is_complete)


async def _print_yaml(trial: "Probe", findings: AsyncIterator[tuple[str, "Finding"]]) -> None:
    """The findings are comments, so that all of it can be saved as a config."""
    heading = [f"{trial.model} at {trial.base_url}"]
    while True:
        with spinner("Probing"):
            found = await anext(findings, None)
        if found is None:
            break
        name, finding = found
        _print_comments(*heading, f"  {name:<13}{finding.verdict:<10}{finding.detail}")
        heading = []
    print(yaml.safe_dump(trial.config_keys, sort_keys=False), end="")
    if trial.is_url_shortened:
        _print_comments("Put back the part of base_url that is left out, as it may be a secret.")
    keys = yaml.safe_dump(
        trial.model_keys, sort_keys=False, default_flow_style=True, width=math.inf
    )
    _print_comments("In a graph:", f"  model: {keys.strip()}")


async def _print_json(trial: "Probe", findings: AsyncIterator[tuple[str, "Finding"]]) -> None:
    report: dict[str, Any] = {
        "provider": trial.provider,
        "model": trial.model,
        "base_url": trial.base_url,
    }
    try:
        report["checks"] = {
            name: {"verdict": it.verdict, "detail": it.detail, **it.counts}
            async for name, it in findings
        }
    except UnavailableError as error:
        print(json.dumps(report | {"error": str(error)}))
        raise
    print(json.dumps(report | {"config": trial.config_keys, "model_keys": trial.model_keys}))


def _print_comments(*lines: str) -> None:
    for line in lines:
        # Whatever a server said, it stays on its line and within what YAML allows.
        shown = "".join(it if it.isprintable() else ascii(it)[1:-1] for it in line)
        print(f"# {shown}".rstrip(), flush=True)
