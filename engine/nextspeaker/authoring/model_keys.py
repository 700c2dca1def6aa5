"""Errors in `model` keys that their schema cannot see."""

from collections.abc import Iterator, Sequence

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.spec import BackendSpec, GraphSpec, SpeakerSpec
from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted
from nextspeaker.plan.plan import TOOL_MODES

# The engine could not read the reply, or would not know what was asked, if these were replaced.
_ENGINES_OWN = frozenset({"model", "messages", "stream", "stream_options", "tools", "n"})
# Servers have countless keys that pick a model, lift a limit or run a template, so a graph that is
# sent to a server is held to keys that are known only to tune a reply.
_TUNING = frozenset(
    {
        *("top_k", "top_a", "min_p", "typical_p", "logit_bias", "verbosity"),
        *("frequency_penalty", "presence_penalty", "repetition_penalty", "repeat_penalty"),
        *("parallel_tool_calls", "enable_thinking", "thinking", "reasoning"),
        "chat_template_kwargs",
    }
)
_TUNING_WITHIN = frozenset({"enable_thinking", "thinking", "type", "enabled", "effort", "exclude"})


def check_model_keys(spec: GraphSpec, report: Report) -> None:
    for where, model, tools in _models_in(spec):
        for key in sorted(_ENGINES_OWN.intersection(model.extra_body or ())):
            message = f"extra_body cannot set {quoted(key)}, which the engine fills in"
            report.error((*where, "extra_body", key), "bad_value", message, "remove it")
        has_unknown_tools = any(spec.tools[it].mcp for it in tools if it in spec.tools)
        choices = [*TOOL_MODES, *tools]
        if model.tool_choice and model.tool_choice not in choices and not has_unknown_tools:
            report.unknown((*where, "tool_choice"), "tool", model.tool_choice, choices)


def check_untrusted_extra_body(spec: GraphSpec, report: Report) -> None:
    for where, model, _ in _models_in(spec):
        for key, value in (model.extra_body or {}).items():
            refused, allowed = [key] * (key not in _TUNING), _TUNING
            if not refused and isinstance(value, dict) and key != "logit_bias":
                refused = [f"{key}.{it}" for it in value if it not in _TUNING_WITHIN]
                allowed = _TUNING_WITHIN
            for name in refused:
                message = f"a graph that is sent to the server cannot set extra_body.{name[:100]}"
                advice = f"choose from {listed(sorted(allowed))}"
                report.error((*where, "extra_body", key), "not_offered", message, advice)


def _models_in(spec: GraphSpec) -> Iterator[tuple[Where, BackendSpec, Sequence[str]]]:
    """Each with the tools that it may be used with."""
    owners: dict[Where, GraphSpec | SpeakerSpec] = {(): spec}
    owners |= {("speakers", name): speaker for name, speaker in spec.speakers.items()}
    for where, owner in owners.items():
        if model := owner.model:
            yield (*where, "model"), model, list(owner.tools)
            if model.fallback:
                yield (*where, "model", "fallback"), model.fallback, list(owner.tools)
