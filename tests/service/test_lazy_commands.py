"""`--help` and `check` import only what they use."""

import subprocess
import sys

import pytest
import typer

from nextspeaker_service.cli.app import COMMANDS, app
from support.conversations import EXAMPLES

SERVING = {"asyncio", "grpc", "openai", "pydantic_settings", "sqlite3", "structlog"}


def imported_by(*args):
    command = [sys.executable, "-X", "importtime", "-m", "nextspeaker_service", *args]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_imports_no_command_and_no_engine():
    imported = imported_by("--help")
    assert "typer" in imported
    assert imported & {"nextspeaker", "rich", *SERVING} == set()


def test_check_imports_nothing_that_serves():
    imported = imported_by("check", str(EXAMPLES / "support_desk.yaml"))
    assert "nextspeaker" in imported
    assert imported & SERVING == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_summary_starts_its_own_help(name):
    group = typer.main.get_command(app)
    assert group.get_command(typer.Context(group), name).help.startswith(COMMANDS[name][1])
