"""A checked, immutable graph."""

import hashlib
from functools import cached_property
from typing import Any, Self, TypeVar

import msgspec

from nextspeaker.documents.fields import Section
from nextspeaker.documents.report import Report
from nextspeaker.documents.validation import validate
from nextspeaker.documents.yaml_reader import read_yaml
from nextspeaker.errors import GraphError
from nextspeaker.graph import files
from nextspeaker.graph.checks import check_graph
from nextspeaker.graph.edges import expand_edges
from nextspeaker.graph.machine import HandoffMachine
from nextspeaker.graph.names import Roster
from nextspeaker.graph.spec import GraphSpec, ModelSpec, RoutingSpec
from nextspeaker.graph.trust import Offer, check_trust
from nextspeaker.input_limits import DEFAULT_LIMITS, InputLimits

_Layer = TypeVar("_Layer", bound=Section)

_DEFAULT_ROUTING = RoutingSpec.model_construct(
    hints=True,
    on_illegal=("toward", "select", "round_robin"),
    on_missing=("select", "round_robin"),
)
_DEFAULT_UNATTENDED_TURNS = 50


class Graph:
    """Speakers, and the handoffs allowed between them.

    `name`, `version`, `start`, `speakers` and `warnings` are public. The rest serves the engine.
    """

    @classmethod
    def load(cls, path: files.AnyPath) -> Self:
        """Read a graph file, or raise GraphError with every problem in it."""
        return cls.from_file(path, DEFAULT_LIMITS)

    @classmethod
    def parse(cls, yaml: str) -> Self:
        """Like `load`, for text. It is trusted as a file is: `call` may name any function."""
        return cls.from_text(yaml, Report("<graph>"), DEFAULT_LIMITS, default_name="graph")

    @classmethod
    def from_file(cls, path: files.AnyPath, limits: InputLimits) -> Self:
        report = Report(str(path))
        if (file := files.read_file(path, limits.graph_bytes, report)) is None:
            raise GraphError(report.problems)
        return cls.from_text(file.text, report, limits, default_name=file.stem, folder=file.folder)

    @classmethod
    def from_text(
        cls,
        yaml: str,
        report: Report,
        limits: InputLimits,
        *,
        default_name: str = "",
        folder: str = "",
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
        graph._compile(document, report, limits, offer)
        graph.yaml, graph.folder = yaml, folder
        return graph

    @classmethod
    def from_definition(cls, definition: bytes, yaml: str, folder: str) -> Self:
        """Rebuild a pinned graph. It met the limits of its day, so today's do not apply."""
        graph = cls.__new__(cls)
        unlimited = InputLimits.model_validate(dict.fromkeys(InputLimits.model_fields, 2**62))
        graph._compile(msgspec.json.decode(definition), Report("<stored>"), unlimited, None)
        graph.yaml, graph.folder = yaml, folder
        graph.version = _version_of(definition)
        return graph

    def _compile(
        self, document: dict[str, Any], report: Report, limits: InputLimits, offer: Offer | None
    ) -> None:
        if document.get("transitions", {}) is None:
            advice = "list the edges, or remove the key to allow every handoff"
            report.error(("transitions",), "bad_value", "transitions is empty", advice)
        if (spec := validate(GraphSpec, document, report)) is None:
            raise GraphError(report.problems)
        self.spec = spec
        self.roster = Roster(spec.speakers)
        check_graph(spec, self.roster, report, limits)
        if offer is not None:
            check_trust(spec, offer, report)
        if len(spec.speakers) <= limits.speakers:
            self.edges = expand_edges(spec, self.roster, report, limits.edges)
        if report.failed:
            raise GraphError(report.problems)

        self.name = spec.name
        self.speakers = tuple(spec.speakers)
        self.start = self.roster.find(spec.start or "") or self.speakers[0]
        self.warnings = tuple(report.problems)
        self.yaml = ""
        self.folder = ""  # where its functions are looked for
        # What the graph means, without its layout or comments.
        self.definition = msgspec.json.encode(spec.model_dump(exclude_defaults=True, by_alias=True))
        self.version = _version_of(self.definition)

    def __repr__(self) -> str:
        return f"<Graph {self.name!r}, version {self.version[:8]}>"

    @cached_property
    def machine(self) -> HandoffMachine:
        return HandoffMachine(self.edges)

    @cached_property
    def routing(self) -> dict[str, RoutingSpec]:
        """Each speaker's routing, with the graph's and the defaults filled in."""
        return {
            name: _layered(_DEFAULT_ROUTING, self.spec.routing, speaker.routing)
            for name, speaker in self.spec.speakers.items()
        }

    @cached_property
    def models(self) -> dict[str, ModelSpec]:
        """Each llm speaker's model, with the graph's filled in."""
        return {
            name: _layered(ModelSpec(), self.spec.model, speaker.model)
            for name, speaker in self.spec.speakers.items()
            if speaker.kind == "llm"
        }

    @cached_property
    def selection_model(self) -> ModelSpec | None:
        return self.spec.model or next(iter(self.models.values()), None)

    @property
    def max_unattended_turns(self) -> int | None:
        limits = self.spec.limits
        if limits.max_unattended_turns is None and limits.max_turns is None:
            return _DEFAULT_UNATTENDED_TURNS
        return limits.max_unattended_turns


def _version_of(definition: bytes) -> str:
    return hashlib.sha256(definition).hexdigest()[:32]


def _layered(base: _Layer, *layers: _Layer | None) -> _Layer:
    for layer in filter(None, layers):
        base = base.model_copy(update={key: value for key, value in layer if value is not None})
    return base
