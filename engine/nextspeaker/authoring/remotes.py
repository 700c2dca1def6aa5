"""Errors in remote speakers and HTTP tools. No address is quoted, since it may hold a secret."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.outputs import read_parameters
from nextspeaker.authoring.spec import RemoteSpec, SpeakerSpec, ToolSpec
from nextspeaker.base.text import is_variable_name, quoted
from nextspeaker.base.url_templates import UrlTemplate
from nextspeaker.base.urls import is_web_address
from nextspeaker.plan.output import Output

# What a speaker says of a remote of its own. For one that the config offers, the config says it.
CONNECTION_KEYS = ("url", "grpc", "a2a", "tls", "api_key_env", "retries", "retry_delay")

_TRANSPORTS = ("url", "grpc", "a2a")
_NAME = re.compile(r"[\w-]+")
_HOST_AND_PORT = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):(\d{1,5})", re.ASCII)
_NOT_IN_A_URL = re.compile(r"[\x00-\x20\x7f#\\]")


def check_remote_speaker(speaker: SpeakerSpec, where: Where, report: Report) -> None:
    if not _has_one_of((*_TRANSPORTS, "call"), speaker, where, report):
        return
    if speaker.a2a and speaker.routing and speaker.routing.hints:
        message = "an A2A agent's text is never read for hints"
        advice = "remove it, and route with guards on `text` or `data`"
        report.error((*where, "routing", "hints"), "bad_value", message, advice)
    if not speaker.call:
        _check_connection(speaker, where, report)
        return
    if not _NAME.fullmatch(speaker.call):
        advice = "name one of the config's `remotes`, or give `url`, `grpc` or `a2a`"
        report.error((*where, "call"), "bad_value", "`call` does not name a remote", advice)
    for key in CONNECTION_KEYS:
        if key in speaker.model_fields_set and not report.has_error_at((*where, key)):
            message = f"a remote that the config offers has its {quoted(key)} there"
            report.error((*where, key), "bad_value", message, "remove it here")


def check_offered_remotes(remotes: Mapping[str, RemoteSpec], report: Report) -> None:
    for name, remote in remotes.items():
        where = ("remotes", name)
        if not _NAME.fullmatch(name):
            message = f"a graph cannot call a remote named {quoted(name)}"
            report.error(where, "bad_name", message, "use letters, digits, _ and -")
        if _has_one_of(_TRANSPORTS, remote, where, report):
            _check_connection(remote, where, report)


def check_http_tool(tool: ToolSpec, where: Where, report: Report) -> None:
    if tool.http is None:
        for key in ("parameters", "parameters_schema"):
            if getattr(tool, key) is not None and (tool.call or tool.mcp):
                message = f"only a tool with `http` has {quoted(key)}"
                report.error((*where, key), "wrong_kind", message, "remove it")
        return
    _check_key_variable(tool.http.api_key_env, (*where, "http"), report)
    parameters = read_parameters(tool, where, report)
    template, at_url = UrlTemplate(tool.http.url), (*where, "http", "url")
    if template.has_misplaced_braces:
        message = "a {placeholder} can stand only in the URL's path, or as a value in its query"
        report.error(at_url, "bad_value", message, "write the rest out")
    elif "${" in tool.http.url:
        message = "the $ before a {placeholder} would be sent"
        report.error(at_url, "bad_value", message, "remove it or, to send it, write %24")
    elif _check_url(tool.http.url, at_url, report) and parameters:
        _check_placeholders(template, parameters, at_url, report)


def _has_one_of(
    keys: tuple[str, ...], remote: RemoteSpec | SpeakerSpec, where: Where, report: Report
) -> bool:
    given = [key for key in keys if getattr(remote, key)]
    if len(given) != 1 and not any(report.has_error_at((*where, key)) for key in keys):
        has = " and ".join(map(quoted, given)) or "no address"
        advice = f"give one of {', '.join(f'`{key}`' for key in keys[:-1])} and `{keys[-1]}`"
        code = "bad_value" if given else "missing_key"
        report.error(where, code, f"remote {quoted(where[-1])} has {has}", advice)
    return len(given) == 1


def _check_connection(remote: RemoteSpec | SpeakerSpec, where: Where, report: Report) -> None:
    _check_key_variable(remote.api_key_env, where, report)
    if url := remote.url or remote.a2a:
        at_url = (*where, "url" if remote.url else "a2a")
        _check_url(url, at_url, report)
        if "{" in url:
            message = "nothing fills a placeholder in a speaker's URL"
            report.error(at_url, "bad_value", message, "read it from the turn instead")
        if remote.tls:
            advice = "remove it, and write the URL with https://"
            report.error((*where, "tls"), "bad_value", "`tls` is for `grpc`", advice)
    elif not ((found := _HOST_AND_PORT.fullmatch(remote.grpc)) and 0 < int(found[1]) < 2**16):
        advice = 'write it as in "127.0.0.1:9001", and add `tls: true` for TLS'
        report.error((*where, "grpc"), "bad_value", "`grpc` is not HOST:PORT", advice)


def _check_url(url: str, where: Where, report: Report) -> bool:
    key = f"`{where[-1]}`"
    if not is_web_address(url):
        message, advice = f"{key} is not a web address", "write it as in http://127.0.0.1:9000/path"
    elif "@" in urlsplit(url).netloc:
        message = f"{key} holds a user or a password, which would be stored with the graph"
        advice = "put a key in an environment variable, and name that in `api_key_env`"
    elif _NOT_IN_A_URL.search(url):
        message, advice = f"{key} holds a space, a # or a \\", "remove it, or escape it with %"
    else:
        return True
    report.error(where, "bad_value", message, advice)
    return False


def _check_key_variable(name: str, where: Where, report: Report) -> None:
    if name and not is_variable_name(name):
        message = "api_key_env is not the name of an environment variable"
        advice = "put the key in one, and name it here"
        report.error((*where, "api_key_env"), "bad_value", message, advice)


def _check_placeholders(url: UrlTemplate, parameters: Output, where: Where, report: Report) -> None:
    for name in url.placeholders:
        if name not in parameters.fields:
            report.unknown(where, "parameter", name, parameters.fields)
        elif name not in parameters.schema.get("required", ()):
            message = f"the URL needs {quoted(name)}, which the schema lets a model leave out"
            report.error(where, "bad_value", message, "list it under `required`")
    for name in parameters.fields:
        if name not in url.placeholders and url.fixes(name):
            message = f"the parameter {quoted(name)} would override a key in the URL's query"
            report.error(where, "bad_value", message, "rename it, or remove one of them")
