"""Signs of progress, which only a terminal is shown."""

import sys
from contextlib import AbstractContextManager, nullcontext

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress


def progress_bar() -> Progress:
    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    )


def spinner(doing: str) -> AbstractContextManager[object]:
    """For a call that may have to load a model, or wait for the index."""
    return Console(stderr=True).status(doing) if sys.stderr.isatty() else nullcontext()
