"""All that a program can be written against, as plain data: names, signatures, flags and keys."""

import enum
import inspect
import json
import typing

import typer
from typer.testing import CliRunner

import nextspeaker
import nextspeaker_service
from nextspeaker_service.cli.app import app

# The release's classes have other members with no underscore, which its docs leave out.
_GRAPH_MEMBERS = {"load", "parse", "chat", "with_speaker"}
_PRIVATE_MEMBERS = {"of", "summary_of"}


def python_surface():
    return {
        f"{package.__name__}.{name}": _described(getattr(package, name))
        for package in (nextspeaker, nextspeaker_service)
        for name in package.__all__
    }


def _described(thing):
    if isinstance(thing, enum.EnumType):
        return {"values": {member.name: member.value for member in thing}}
    if not inspect.isclass(thing):
        return {"parameters": _parameters(thing)}
    names = {name for name in dir(thing) if not name.startswith("_")} - _PRIVATE_MEMBERS
    names -= {*dir(list), *dir(Exception)}
    members = {
        name: _member(getattr(thing, name))
        for name in sorted(_GRAPH_MEMBERS if thing is nextspeaker.Graph else names)
    }
    bases = [base.__name__ for base in thing.__mro__[1:] if base.__name__ in nextspeaker.__all__]
    return {"parameters": _parameters(thing), "bases": bases, "members": members}


def _member(member):
    if not inspect.isroutine(member) or inspect.isdatadescriptor(member):
        return "attribute"
    return {"awaited": inspect.iscoroutinefunction(member), "parameters": _parameters(member)}


def _parameters(function):
    """Those that can be given by position have their place in it."""
    return {
        it.name: [
            it.kind.name if it.kind is it.KEYWORD_ONLY else f"{it.kind.name} {place}",
            "required" if it.default is it.empty else repr(it.default),
        ]
        for place, it in enumerate(inspect.signature(function).parameters.values())
    }


def command_surface(command=None, path="nextspeaker"):
    command = command or typer.main.get_command(app)
    arguments = [it for it in command.params if it.param_type_name == "argument"]
    options = [it for it in command.params if it not in arguments]
    found = {
        path: {
            **{f"argument {place}": _parameter(it) for place, it in enumerate(arguments)},
            **{flag: _parameter(it) for it in options for flag in it.opts},
        }
    }
    if hasattr(command, "list_commands"):
        context = typer.Context(command)
        for name in command.list_commands(context):
            found |= command_surface(command.get_command(context, name), f"{path} {name}")
    return found


def _parameter(parameter):
    kind = parameter.type_descriptor.annotation
    choices = list(kind) if isinstance(kind, enum.EnumType) else ()
    choices = typing.get_args(kind) if typing.get_origin(kind) is typing.Literal else choices
    return {
        "type": "choice" if choices else kind.__name__,
        "choices": dict.fromkeys(choices, True),
        "default": str(parameter.default),
        "required": parameter.required,
        "repeats": parameter.multiple or parameter.nargs == -1,
        "variable": parameter.envvar,
    }


def graph_keys():
    """The keys of a graph file, each as its path, from the schema that editors are given."""
    schema = json.loads(CliRunner().invoke(app, ["schema"]).stdout)

    def paths(node, path):
        if isinstance(node, list):
            return {found for item in node for found in paths(item, path)}
        if not isinstance(node, dict):
            return set()
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        found = {f"{path}: {word}" for word in node.get("enum", ())}
        for key, child in node.get("properties", {}).items():
            found |= {f"{path}.{key}", *paths(child, f"{path}.{key}")}
        for key in ("anyOf", "items", "additionalProperties"):
            found |= paths(node.get(key), path)
        return found

    return sorted(paths(schema, "graph"))
