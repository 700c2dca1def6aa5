"""What the packages import is declared, and does not merely come along with something else."""

import ast
import sys
import tomllib
from importlib.metadata import distributions
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import nextspeaker

ROOT = Path(nextspeaker.__file__).parents[2]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = [ROOT / it for it in SETTINGS["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]


def imported_modules():
    for file in (file for package in PACKAGES for file in package.rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def providers_of_modules():
    """By file, since several distributions share `google` and `opentelemetry`."""
    providers = {}
    for distribution in distributions():
        name = canonicalize_name(distribution.name)
        for file in distribution.files or ():
            if file.suffix in (".py", ".so", ".pyd"):
                parts = (*file.parts[:-1], file.name.partition(".")[0])
                for length in range(1, len(parts) + 1):
                    providers.setdefault(parts[:length], set()).add(name)
    return providers


def test_every_third_party_import_is_declared():
    project, providers = SETTINGS["project"], providers_of_modules()
    extras = [lines for name, lines in project["optional-dependencies"].items() if name != "dev"]
    lines = chain(project["dependencies"], *extras)
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    # `annotationlib` is in the standard library from Python 3.14.
    at_hand = {*sys.stdlib_module_names, "annotationlib", *(package.name for package in PACKAGES)}
    imported = {tuple(module.split(".")) for module in imported_modules()}
    assert ("openai",) in {parts[:1] for parts in imported}
    undeclared = set()
    for parts in (parts for parts in imported if parts[0] not in at_hand):
        while parts[1:] and parts not in providers:
            parts = parts[:-1]
        if not providers.get(parts, set()) & declared:
            undeclared.add(".".join(parts))
    assert undeclared == set()
