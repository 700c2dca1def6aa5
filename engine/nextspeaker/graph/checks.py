"""The errors in a graph that its schema cannot see."""

import re
import unicodedata

import msgspec

from nextspeaker.documents.report import Report
from nextspeaker.documents.tree import Where
from nextspeaker.graph import variables
from nextspeaker.graph.names import END_KEYS, EVERYONE, MAX_NAME_LENGTH, Roster, name_key
from nextspeaker.graph.spec import Fallback, GraphSpec, Kind, RoutingSpec, SpeakerSpec
from nextspeaker.input_limits import InputLimits
from nextspeaker.text import quoted

_KINDS_WITH_KEY: dict[str, tuple[Kind, ...]] = {
    "instructions": ("llm",),
    "model": ("llm",),
    "replies": ("script",),
    "call": ("function",),
}
_REQUIRED_KEY: dict[Kind, tuple[str, str]] = {
    "script": ("replies", 'replies: ["Hello."]'),
    "function": ("call", 'call: "module:function"'),
}
_CALL = re.compile(r"[\w-]+|[\w.-]+:[\w.]+")


def check_graph(spec: GraphSpec, roster: Roster, report: Report, limits: InputLimits) -> None:
    checks = _Checks(spec, roster, report)
    checks.names(limits)
    checks.variables(limits)
    checks.routing(spec.routing, ("routing",))
    checks.template(spec.task, ("task",))
    if spec.start is not None:
        checks.speaker_name(spec.start, ("start",))
    for name, speaker in spec.speakers.items():
        checks.speaker(name, speaker)


def name_fault(name: str) -> str | None:
    if not name.strip():
        return "is empty"
    if len(name) > MAX_NAME_LENGTH:
        return f"is longer than {MAX_NAME_LENGTH} characters"
    if any(unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") for char in name):
        return "holds a line break or a control character"
    return None


class _Checks:
    def __init__(self, spec: GraphSpec, roster: Roster, report: Report) -> None:
        self._spec = spec
        self._roster = roster
        self._report = report

    def names(self, limits: InputLimits) -> None:
        error, speakers = self._report.error, self._spec.speakers
        if fault := name_fault(self._spec.name):
            error(("name",), "bad_name", f"the graph's name {fault}", "set `name`")
        if not speakers:
            error(("speakers",), "no_speakers", "there are no speakers", "add at least one")
        if len(speakers) > limits.speakers:
            message = (
                f"{len(speakers):,} speakers, and input_limits.speakers is {limits.speakers:,}"
            )
            error(("speakers",), "too_many_speakers", message, "split the graph")
        seen: dict[str, str] = {}
        for name in speakers:
            key, where = name_key(name.strip()), ("speakers", name)
            if fault := name_fault(name):
                error(where, "bad_name", f"the name {quoted(name)} {fault}", "rename it")
            elif key in END_KEYS or key == EVERYONE:
                error(where, "reserved_name", f"the name {quoted(name)} is reserved", "rename it")
            elif (first := seen.setdefault(key, name)) != name:
                message = f"a hint cannot tell {quoted(name)} from {quoted(first)}"
                error(where, "duplicate_name", message, "rename one")

    def variables(self, limits: InputLimits) -> None:
        error, seen = self._report.error, {"history"}
        for name, default in self._spec.variables.items():
            where = ("variables", name)
            if not variables.NAME.fullmatch(name):
                message = f"{quoted(name)} cannot be a variable's name"
                error(where, "bad_name", message, "use letters, digits and _")
            elif name.casefold() in seen:
                error(where, "duplicate_name", f"the name {quoted(name)} is taken", "rename it")
            elif default is None:
                message = f"variable {quoted(name)} has no default to take its type from"
                error(where, "bad_value", message, 'give it one, such as "" or 0')
            seen.add(name.casefold())
        if len(msgspec.json.encode(self._spec.variables)) > limits.variables_bytes:
            message = f"larger than input_limits.variables_bytes ({limits.variables_bytes:,})"
            error(("variables",), "too_large", f"the variables are {message}", "shorten them")

    def speaker(self, name: str, speaker: SpeakerSpec) -> None:
        where = ("speakers", name)
        self._keys_fit_kind(name, speaker)
        self.template(speaker.instructions, (*where, "instructions"))
        if speaker.routing:
            self.routing(speaker.routing, (*where, "routing"))
        if speaker.call and not _CALL.fullmatch(speaker.call):
            message = f"{quoted(speaker.call)} does not name a function"
            self._report.error((*where, "call"), "bad_value", message, 'write "module:function"')

    def _keys_fit_kind(self, name: str, speaker: SpeakerSpec) -> None:
        where = ("speakers", name)
        if self._report.has_error_at((*where, "kind")):
            return
        for key, kinds in _KINDS_WITH_KEY.items():
            if key in speaker.model_fields_set and speaker.kind not in kinds:
                message = f"{quoted(name)} is of kind {speaker.kind}, which has no {quoted(key)}"
                advice = f"remove the key, or set `kind: {kinds[0]}`"
                self._report.error((*where, key), "wrong_kind", message, advice)
        key, example = _REQUIRED_KEY.get(speaker.kind, ("kind", ""))
        if not getattr(speaker, key) and not self._report.has_error_at((*where, key)):
            message = f"{speaker.kind} speaker {quoted(name)} has no {quoted(key)}"
            self._report.error(where, "missing_key", message, f"add `{example}`")

    def routing(self, routing: RoutingSpec, where: Where) -> None:
        for key in ("on_illegal", "on_missing"):
            for index, step in enumerate(getattr(routing, key) or ()):
                if isinstance(step, Fallback):
                    self.speaker_name(step.fallback, (*where, key, index))

    def template(self, text: str, where: Where) -> None:
        if used := variables.placeholders(text):
            declared = {name.casefold() for name in self._spec.variables}
            for name in dict.fromkeys(used):
                if name.casefold() not in declared:
                    self._report.unknown(where, "variable", name, self._spec.variables)

    def speaker_name(self, name: str, where: Where) -> None:
        if self._roster.find(name) is None:
            self._report.unknown(where, "speaker", name, self._roster.position)
