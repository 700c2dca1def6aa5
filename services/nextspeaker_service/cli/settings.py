"""The config and the graph files that a command is given."""

import os
from collections.abc import Iterable
from pathlib import Path

from nextspeaker import Graph, GraphError, InvalidInputError, Problem
from nextspeaker.api.hosting import ConfigFile, engine_config
from nextspeaker.api.hosting.graphs import holds_cases, load_graph
from nextspeaker_service.config.schema import server_config

_PACKAGE = Path(__file__).parents[1]
# A wheel holds them inside the package; a checkout keeps them at its top.
EXAMPLES = (_PACKAGE if (_PACKAGE / "examples").is_dir() else _PACKAGE.parents[1]) / "examples"


def example_graphs() -> list[Path]:
    return [file for file in sorted(EXAMPLES.glob("*.yaml")) if not holds_cases(file)]


def is_graph_file(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


class Settings:
    """A config, with both the engine's keys and the server's checked."""

    def __init__(self, path: str | None) -> None:
        self._path = path
        self.file = ConfigFile(path)
        try:
            engine = engine_config(self.file)
        finally:  # if both have mistakes, this error lists them all
            self.server = server_config(self.file).server
        self.limits = engine.input_limits
        self.receivers = {(hook.tenant, hook.receiver) for hook in engine.webhooks}
        self.has_embeddings = engine.embeddings is not None

    @property
    def served_paths(self) -> list[str]:
        return [os.path.join(self.file.folder, path) for path in self.server.graphs]

    def load_graph(self, path: str) -> Graph:
        return load_graph(path, self.limits)

    def load_graphs(self, paths: Iterable[str]) -> list[Graph]:
        """All of them, or a GraphError with the problems of all."""
        graphs: list[Graph] = []
        problems: list[Problem] = []
        for path in self.graph_files(paths):
            try:
                graphs.append(self.load_graph(path))
            except GraphError as error:
                problems += error.problems
        if problems:
            raise GraphError(problems)
        return graphs

    def graph_files(self, paths: Iterable[str]) -> list[str]:
        """A folder stands for the YAML files in it, other than hidden ones and the config.

        Test files are left out even if they are named, as they are when a shell expands `*.yaml`.
        """
        files = []
        for path in paths:
            if not Path(path).is_dir():
                files.append(path)
                continue
            try:
                entries = sorted(Path(path).iterdir())
            except OSError as error:
                raise InvalidInputError(
                    f"cannot read {path}: {error.strerror}", "UNREADABLE"
                ) from None
            files += [
                str(file)
                for file in entries
                if is_graph_file(file.name)
                and not file.name.startswith(".")
                and not (self._path and file.resolve() == Path(self._path).resolve())
            ]
        return [file for file in files if not holds_cases(file)]
