"""The `nextspeaker` program."""

import gc
import importlib
import io
import sys
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand, TyperGroup

# The default, 700, has the collector walk every module that is being imported, and the objects of
# every open stream, many times a second. An embedded engine leaves this to its host.
_YOUNG_OBJECTS = 50_000

# Each command's module and summary. With these, `--help` needs to import none of them.
COMMANDS = {
    "demo": ("demo", "Play the chocolate game through a real server and client."),
    "run": ("run", "Run a conversation in this process."),
    "serve": ("serve", "Serve graphs over gRPC."),
    "init": ("graphs", "Write a graph file to start from."),
    "check": ("graphs", "Report every problem in graph files, and prove their rules."),
    "test": ("testing", "Run a graph's test cases, and list the edges that none took."),
    "probe": ("probe", "Find out what a model server can do."),
    "batch": ("batch", "Run one conversation for each row of a file."),
    "schema": ("graphs", "Print the JSON Schema of graph files."),
    "draw": ("analysis", "Print a drawing of a graph."),
    "replay": ("analysis", "Find the stored conversations that an edited graph would change."),
    "stats": ("analysis", "Count handoffs, refusals, hints and tokens."),
    "list": ("listing", "List conversations, newest first."),
    "search": ("search", "Find messages in any conversation."),
    "show": ("browse", "Print a conversation as it stands."),
    "watch": ("browse", "Follow a conversation while it runs."),
    "feed": ("feed", "Print when conversations start, wait, pause, resume, end or are deleted."),
    "export": ("export", "Print a transcript to keep, or a test case."),
    "download": ("download", "Save an attachment."),
    "post": ("steer", "Speak through a human seat."),
    "approve": ("decide", "Let a tool call that awaits approval run."),
    "deny": ("decide", "Refuse a tool call that awaits approval."),
    "take-over": ("steer", "Put a person in the place of models."),
    "hand-back": ("steer", "Let the models speak for themselves again."),
    "pause": ("steer", "Stop a conversation until it is resumed."),
    "resume": ("steer", "Let a paused conversation go on."),
    "cancel": ("steer", "End a conversation now."),
    "fork": ("steer", "Copy a conversation up to a point between turns."),
    "migrate": ("migrate", "Move conversations to their graph's current version."),
    "erase": ("erase", "Delete every conversation that has some labels."),
    "knowledge": ("knowledge", "Add, list, search and remove documents."),
    "webhooks": ("webhooks", "Show each receiver's lag and last error, or send it changes again."),
    "keys": ("keys", "Make, list and revoke API keys."),
}


class _LazyGroup(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # Stand-ins, from which Typer suggests a name for one that is misspelt.
        self.commands = {name: TyperCommand(name) for name in COMMANDS}

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"{__package__}.commands.{COMMANDS[cmd_name][0]}")
        group = typer.Typer(rich_markup_mode=None)
        group.add_typer(module.app)
        return typer.main.get_group(group).commands[cmd_name]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


app = typer.Typer(
    cls=_LazyGroup,
    help="Run conversations between models, people and code that never leave their graph.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"nextspeaker {version('nextspeaker')}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="nextspeaker")
