"""Warnings of what a case reached outside this process, since nothing stood in for it."""

from collections.abc import Iterator

from nextspeaker.base.text import quoted
from nextspeaker.errors import Problem
from nextspeaker.plan.plan import Plan, Speaker
from nextspeaker.testing.cast import SEPARATOR, Cast
from nextspeaker.testing.outcome import Run
from nextspeaker.testing.suite import Case, Suite


def real_calls(suite: Suite, case: Case, runs: list[Run]) -> list[Problem]:
    cast = Cast(suite.graph.plan)
    return [
        Problem(
            file=suite.file,
            line=case.line(),
            code="real_call",
            message=f"this case really calls {callee}",
            suggestion=f"to stand in for it, add it to `{key}`",
            severity="warning",
        )
        for callee, key in dict.fromkeys(it for run in runs for it in _reached(case, cast, run))
    ]


def _reached(case: Case, cast: Cast, run: Run) -> Iterator[tuple[str, str]]:
    """Each with the key of a case that would have stood in for it."""
    parts = {str(it): it for it in cast.parts}
    scripted = {part for spelling in case.spec.says for part in cast.find(spelling)}
    with_results = {it.rpartition(SEPARATOR)[2] for it in case.spec.results}
    for turn in run.turns:
        speaker = cast.speaker(part := parts[turn.speaker])
        if speaker.kind == "remote" and part not in scripted:
            yield f"the remote speaker {quoted(part)}", "says"
        for call in turn.calls:
            was_let_through = call.result is not None and call.approved is not False
            is_real = was_let_through and call.tool not in with_results
            if is_real and _is_outside(call.tool, speaker, cast.plans[part.place]):
                yield f"the tool {quoted(call.tool)}", "results"


def _is_outside(tool: str, speaker: Speaker, plan: Plan) -> bool:
    """Anything but the graph's own Python. A name that is no entry's may be an MCP server's."""
    outside = [it for it in speaker.tools if ":" not in plan.tools[it].call]
    if tool in speaker.tools:
        return tool in outside
    return any(not plan.tools[it].http for it in outside)
