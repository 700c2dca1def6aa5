"""A checked, immutable graph."""

import hashlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import msgspec

from nextspeaker.authoring import files
from nextspeaker.authoring.checks import check_graph, check_prices, check_timeouts
from nextspeaker.authoring.children import FindChild, find_children, includes_itself, too_deep
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.validation import validate
from nextspeaker.authoring.documents.yaml_reader import read_yaml
from nextspeaker.authoring.edges import expand_edges
from nextspeaker.authoring.lint import lint
from nextspeaker.authoring.memory import FULL, Memory
from nextspeaker.authoring.objects import Function, Objects
from nextspeaker.authoring.renaming import renamed
from nextspeaker.authoring.rules import prove_rules
from nextspeaker.authoring.spec import GraphSpec, ModelSpec, RoutingSpec
from nextspeaker.authoring.trust import Offer, check_trust, with_offered_tools
from nextspeaker.base.input_limits import DEFAULT_LIMITS, InputLimits
from nextspeaker.base.section import layered
from nextspeaker.base.suggestions import suggest
from nextspeaker.base.text import quoted
from nextspeaker.errors import GraphError, InvalidInputError
from nextspeaker.plan.machine import HandoffMachine
from nextspeaker.plan.names import Roster

_DEFAULT_ROUTING = RoutingSpec.model_construct(
    hints=True,
    on_illegal=("toward", "select", "round_robin"),
    on_missing=("select", "round_robin"),
)
_HUMAN_ROUTING = _DEFAULT_ROUTING.model_copy(
    update={"on_missing": ("back", "select", "round_robin")}
)
_DEFAULT_UNATTENDED_TURNS = 50
_CHILDREN = "$children"  # in a definition: the version of each graph speaker's graph


class Graph:
    """Speakers, and the handoffs allowed between them.

    The constructor takes a graph file's keys. A function or a Graph may stand for a speaker, and a
    function for a tool. It raises GraphError with every problem, as `load` and `parse` do.

    Those three, `chat`, `with_speaker`, `name`, `version`, `start`, `speakers` and `warnings` are
    public. The rest serves the engine.
    """

    version: str
    yaml = ""
    folder = ""  # where its functions are looked for
    functions: Mapping[str, Function] = {}  # those that were given as objects, by `call`

    def __init__(self, *, speakers: Mapping[str, Any], name: str = "graph", **keys: Any) -> None:
        self._build({"name": name, "speakers": speakers, **keys}, Objects(Graph))

    @classmethod
    def load(cls, path: files.AnyPath) -> "Graph":
        """Read a graph file."""
        return cls.from_file(path, DEFAULT_LIMITS)

    @classmethod
    def parse(cls, yaml: str) -> "Graph":
        """Like `load`, for text. It is trusted as a file is: `call` may name any function."""
        find = _Files(DEFAULT_LIMITS).finder("")
        return cls.from_text(yaml, Report("<graph>"), DEFAULT_LIMITS, find, default_name="graph")

    @classmethod
    def chat(cls, instructions: str = "", **keys: Any) -> "Graph":
        """A person, "user", and a model, "assistant", in turn. `keys` are the model speaker's."""
        return cls(
            name="chat",
            speakers={
                "user": {"kind": "human"},
                "assistant": {"instructions": instructions, **keys},
            },
            routing={"hints": False},
        )

    def with_speaker(self, speaker: str, /, *, name: str = "", **keys: Any) -> "Graph":
        """A copy in which one speaker has another name, or other keys such as `instructions`."""
        old = self.speaker_named(speaker)
        document = self.spec.model_dump(exclude_defaults=True, by_alias=True)
        document["speakers"][old] |= keys
        objects = Objects(Graph)
        objects.functions |= self.functions
        objects.graphs |= {
            name if name and key == old else key: child
            for key, child in self.children.items()
            if key != old or "graph" not in keys
        }
        copy = Graph.__new__(Graph)
        copy.folder = self.folder
        copy._build(renamed(document, self.roster, old, name) if name else document, objects)
        return copy

    @classmethod
    def from_file(cls, path: files.AnyPath, limits: InputLimits) -> "Graph":
        return _Files(limits).load(path)

    @classmethod
    def from_text(
        cls,
        yaml: str,
        report: Report,
        limits: InputLimits,
        find_child: FindChild,
        *,
        default_name: str = "",
        offer: Offer | None = None,
    ) -> Self:
        document = read_yaml(
            yaml, report, max_bytes=limits.graph_bytes, max_depth=limits.graph_depth
        )
        if document is None:
            raise GraphError(report.problems)
        if document.get("name") is None:
            document["name"] = default_name
            document.lines.setdefault("name", 1)
        graph = cls.__new__(cls)
        graph.yaml = yaml
        graph._compile(document, report, limits, find_child, offer)
        return graph

    @classmethod
    def from_definition(cls, definition: bytes, children: Mapping[str, "Graph"]) -> Self:
        """Rebuild a pinned graph. It met the limits of its day, so today's do not apply."""
        graph, document = cls.__new__(cls), msgspec.json.decode(definition)
        document.pop(_CHILDREN, None)
        unlimited = InputLimits.model_validate(dict.fromkeys(InputLimits.model_fields, 2**62))
        graph._compile(document, Report("<stored>"), unlimited, lambda name, _: children[name])
        graph.definition, graph.version = definition, _version_of(definition)
        return graph

    def _build(self, keys: Mapping[str, Any], objects: "Objects[Graph]") -> None:
        report, on_disk = Report("<graph>"), _Files(DEFAULT_LIMITS).finder(self.folder)
        report.document = objects.document(keys)
        self.functions = objects.functions
        self._compile(
            report.document,
            report,
            DEFAULT_LIMITS,
            lambda speaker, written: objects.graphs.get(speaker) or on_disk(speaker, written),
        )

    def _compile(
        self,
        document: dict[str, Any],
        report: Report,
        limits: InputLimits,
        find_child: FindChild,
        offer: Offer | None = None,
    ) -> None:
        if document.get("transitions", {}) is None:
            advice = "list the edges, or remove the key to allow every handoff"
            report.error(("transitions",), "bad_value", "transitions is empty", advice)
        if (spec := validate(GraphSpec, document, report)) is None:
            raise GraphError(report.problems)
        if offer is not None:
            spec = with_offered_tools(spec, offer)
            check_trust(spec, offer, report)
        self.spec = spec
        self.name = spec.name
        self.roster = Roster(spec.speakers, spec.teams)
        check_graph(spec, self.roster, report, limits)
        if 0 < len(spec.speakers) <= limits.speakers:
            self.speakers = tuple(spec.speakers)
            self.start = self.roster.find(spec.start or "") or self.speakers[0]
            self.edges = expand_edges(spec, self.roster, report, limits.edges)
            check_timeouts(spec, self.roster, self.edges, report)
            self.consents = prove_rules(spec, self.roster, self.edges, self.start, report)
            lint(self, report)
            self._adopt_children(find_child, report, limits.child_depth)
            check_prices(spec, (it for one in self.family for it in one.models.values()), report)
        if report.failed:
            raise GraphError(report.problems)

        self.warnings = tuple(report.problems)
        # What the graph means, without its layout or comments.
        meaning = spec.model_dump(exclude_defaults=True, by_alias=True)
        if self.children:
            meaning[_CHILDREN] = {name: child.version for name, child in self.children.items()}
        self.definition = msgspec.json.encode(meaning)
        self.version = _version_of(self.definition)

    def _adopt_children(self, find_child: FindChild, report: Report, max_depth: int) -> None:
        def find_within_limit(speaker: str, written: str) -> Graph:
            if (child := find_child(speaker, written)).depth >= max_depth:
                raise too_deep(max_depth)
            return child

        self.children = find_children(self.spec, find_within_limit, report)
        self.depth: int = max((child.depth + 1 for child in self.children.values()), default=0)

    @cached_property
    def family(self) -> tuple["Graph", ...]:
        """Every graph that this one includes, each after its own children, and then itself."""
        below = (one for child in self.children.values() for one in child.family)
        return (*dict.fromkeys(below), self)

    def speaker_named(self, spelling: str, what: str = "speaker") -> str:
        if (name := self.roster.find(str(spelling))) is None:
            message = f"unknown {what} {quoted(spelling)}; {suggest(str(spelling), self.speakers)}"
            raise InvalidInputError(message, "UNKNOWN_SPEAKER")
        return name

    @cached_property
    def seats(self) -> tuple[str, ...]:
        return tuple(name for name, it in self.spec.speakers.items() if it.kind == "human")

    def __repr__(self) -> str:
        return f"<Graph {self.name!r}, version {self.version[:8]}>"

    @cached_property
    def machine(self) -> HandoffMachine:
        return HandoffMachine(self.edges)

    @cached_property
    def routing(self) -> dict[str, RoutingSpec]:
        """Each speaker's routing, with the graph's and the defaults filled in."""
        return {
            name: layered(
                _HUMAN_ROUTING if speaker.kind == "human" else _DEFAULT_ROUTING,
                self.spec.routing,
                speaker.routing,
            )
            for name, speaker in self.spec.speakers.items()
        }

    @cached_property
    def models(self) -> dict[str, ModelSpec]:
        """Each llm speaker's model, with the graph's filled in."""
        return {
            name: layered(ModelSpec(), self.spec.model, speaker.model)
            for name, speaker in self.spec.speakers.items()
            if speaker.kind == "llm"
        }

    def requires_next(self, seat: str) -> bool:
        written = self.spec.speakers[seat].require_next
        return seat in self.consents if written is None else written

    def memory(self, speaker: str) -> Memory:
        """With no such speaker, the graph's own. Code sees everything, unless it asks for less."""
        own = self.spec.speakers.get(speaker)
        shared = FULL if own and own.kind == "function" else Memory().under(self.spec.memory)
        return shared.under(own.memory if own else None)

    @cached_property
    def audiences(self) -> dict[str, tuple[str, ...]]:
        """For the speakers that not everyone hears."""
        return {
            name: self.audience_of(speaker.audience) or (name,)
            for name, speaker in self.spec.speakers.items()
            if speaker.audience is not None
        }

    def audience_of(self, written: Iterable[str]) -> tuple[str, ...]:
        found: dict[str, None] = {}
        for spelling in written:
            if (members := self.roster.members(spelling)) is None:
                advice = suggest(spelling, self.roster.groups)
                message = f"unknown audience member {quoted(spelling)}; {advice}"
                raise InvalidInputError(message, "UNKNOWN_SPEAKER")
            found |= dict.fromkeys(members)
        return tuple(found)

    @cached_property
    def selection_model(self) -> ModelSpec | None:
        return self.spec.model or next(iter(self.models.values()), None)

    @property
    def max_unattended_turns(self) -> int | None:
        limits = self.spec.limits
        if limits.max_unattended_turns is None and limits.max_turns is None:
            return _DEFAULT_UNATTENDED_TURNS
        return limits.max_unattended_turns


class _Files:
    """Loads a file and the files that it includes, each once."""

    def __init__(self, limits: InputLimits) -> None:
        self._limits = limits
        self._loading: list[str] = []
        self._loaded: dict[str, Graph | GraphError] = {}

    def finder(self, folder: str) -> FindChild:
        return lambda _, written: self.load(files.beside(folder, written))

    def load(self, path: files.AnyPath) -> Graph:
        if (key := files.identity(path)) in self._loading:
            raise includes_itself(str(path))
        if len(self._loading) > self._limits.child_depth:
            raise too_deep(self._limits.child_depth)
        if key not in self._loaded:
            self._loading.append(key)
            try:
                self._loaded[key] = self._read(path)
            except GraphError as error:
                self._loaded[key] = error
            self._loading.pop()
        if isinstance(found := self._loaded[key], GraphError):
            raise found
        return found

    def _read(self, path: files.AnyPath) -> Graph:
        report, limits = Report(str(path)), self._limits
        if (file := files.read_file(path, limits.graph_bytes, report)) is None:
            raise GraphError(report.problems)
        find = self.finder(file.folder)
        graph = Graph.from_text(file.text, report, limits, find, default_name=file.stem)
        graph.folder = file.folder
        return graph


def child_versions(definition: bytes) -> dict[str, str]:
    return dict(msgspec.json.decode(definition).get(_CHILDREN, {}))


def _version_of(definition: bytes) -> str:
    return hashlib.sha256(definition).hexdigest()[:32]
