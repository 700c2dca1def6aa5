"""What the runs of a case add up to."""

import math
from statistics import NormalDist

from msgspec import Struct

from nextspeaker.testing.outcome import Run, Spend
from nextspeaker.testing.suite import Case, Suite

_Z = NormalDist().inv_cdf(0.975)


class CaseResult(Struct, frozen=True, kw_only=True, tag="case", tag_field="kind"):
    file: str
    line: int
    name: str
    graph: str
    passed: bool
    passes: int
    pass_rate: float
    interval: tuple[float, float]
    usage: Spend  # of all its runs
    persona_usage: Spend
    runs: list[Run]


def result_of(suite: Suite, case: Case, runs: list[Run], least_percent: float) -> CaseResult:
    passes = sum(it.passed for it in runs)
    return CaseResult(
        file=suite.file,
        line=case.line(),
        name=case.name,
        graph=suite.graph_file,
        passed=100 * passes >= least_percent * len(runs),
        passes=passes,
        pass_rate=passes / len(runs),
        interval=wilson_interval(passes, len(runs)),
        usage=Spend.of(*(it.usage for it in runs)),
        persona_usage=Spend.of(*(it.persona_usage for it in runs)),
        runs=runs,
    )


def wilson_interval(passes: int, runs: int) -> tuple[float, float]:
    """At 95%. Unlike the normal one, it is sound for few runs, and where all pass or all fail."""
    middle = (passes + _Z**2 / 2) / (runs + _Z**2)
    reach = _Z * math.sqrt(passes * (runs - passes) / runs + _Z**2 / 4) / (runs + _Z**2)
    return round(max(middle - reach, 0.0), 4), round(min(middle + reach, 1.0), 4)
