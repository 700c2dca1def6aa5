"""What a batch tells the person who runs it, on stderr."""

import sys
from collections import Counter
from collections.abc import Iterable

from nextspeaker.api.hosting import counted, excerpt, printable
from nextspeaker_service.cli.batch.results import Failure, result_in

_MOST_FAILURES_SHOWN = 20
_LONGEST_CAUSE = 400


def tell(words: str) -> None:
    print(printable(words), file=sys.stderr)


class FailureLog:
    """Shows the first few. The output has them all."""

    def __init__(self, input_name: str) -> None:
        self._input_name = input_name
        self._count = 0

    def show(self, failure: Failure) -> None:
        self._count += 1
        if self._count <= _MOST_FAILURES_SHOWN:
            tell(f"{self._input_name}:{failure.line}: {excerpt(failure.message, _LONGEST_CAUSE)}")
        elif self._count == _MOST_FAILURES_SHOWN + 1:
            tell("More rows have failed. Each has its `error` in the output.")


def summary(output_name: str, statuses: Counter[str | None], lines: Iterable[bytes]) -> str:
    """Of the whole output, and what to do about the rows that have not ended."""
    tokens, cost, passing, lasting = 0, 0.0, 0, 0
    for result in filter(None, map(result_in, lines)):
        usage = result.usage or {}
        tokens += usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
        cost += usage.get("cost", 0)
        if result.error:
            passing += result.error.will_retry
            lasting += bool(result.conversation_id) and not result.error.will_retry
    kinds = ("ended", "waiting", "failed", None)
    counts = [f"{statuses[it]:,} {it or 'left to do'}" for it in kinds if statuses[it]]
    spent = counted(tokens, "token") + (f", cost {cost:.4f}" if cost else "")
    sentences = [f"{output_name}: {counted(statuses.total(), 'row')}, {', '.join(counts)}; {spent}"]
    if unfinished := passing + statuses[None]:
        sentences.append(f"Run the same command again to go on with {counted(unfinished, 'row')}.")
    if lasting:
        sentences.append(
            f"A speaker failed in {counted(lasting, 'row')}; to try again, add --retry-failed."
        )
    if statuses["waiting"]:
        sentences.append("A row that waits goes on in the first run after it is answered.")
    return "\n".join(sentences)
