"""The one table that sorts what a model server answers.

    finished    The reply is whole.
    cut         It stopped early, and would again. It is stored as truncated, and routes nothing.
    broken      This one sample failed. The call is made again.
    too large   The prompt does not fit. The window shrinks.
    busy        The server cannot answer now. The call is made again, and then the fallback's.
    refused     The same call would get the same answer.

What the table does not know is never finished: an unknown finish reason is a cut.
"""

import re
from collections.abc import Container
from enum import Enum, auto
from typing import NamedTuple


class Outcome(Enum):
    FINISHED = auto()
    CUT = auto()
    BROKEN = auto()
    TOO_LARGE = auto()
    BUSY = auto()
    REFUSED = auto()


class Verdict(NamedTuple):
    outcome: Outcome
    is_outage: bool = False  # it is not the graph's fault, so a fallback or time may mend it
    advice: str = ""


FINISHED = Verdict(Outcome.FINISHED)
BAD_SAMPLE = Verdict(Outcome.BROKEN)
BROKE_OFF = Verdict(Outcome.BROKEN, is_outage=True)
BUSY = Verdict(Outcome.BUSY, is_outage=True)
OVER_SIZE_LIMIT = Verdict(Outcome.CUT, advice="raise input_limits.message_bytes")
_TOO_LARGE = Verdict(Outcome.TOO_LARGE)
_REFUSED = Verdict(Outcome.REFUSED)


def _cut(advice: str) -> Verdict:
    return Verdict(Outcome.CUT, advice=advice)


_FINISH_REASONS = {
    "stop stop_sequence eos eos_token end_turn complete completed": FINISHED,
    "tool_calls tool_call tool_use function_call": FINISHED,
    "length max_tokens max_output_tokens": _cut(
        "raise model.max_output_tokens, or lower model.reasoning_effort"
    ),
    "model_length model_context_window_exceeded context_length": _cut(
        "set model.context_tokens, so that the prompt leaves room for a reply"
    ),
    "content_filter sensitive safety refusal recitation prohibited_content blocklist spii": _cut(
        "the provider's content filter stopped it; change the `instructions`, or the `model`"
    ),
    "error abort aborted cancelled timeout network_error insufficient_system_resource": BROKE_OFF,
    "malformed_function_call unexpected_tool_call": BAD_SAMPLE,
}
_BY_FINISH_REASON = {
    reason: verdict for reasons, verdict in _FINISH_REASONS.items() for reason in reasons.split()
}
_UNKNOWN_REASON = _cut("that reason is not known to mean that a reply is whole")

IN_STREAM = 0  # the status of an error that came inside a stream, with no code
_ANY = range(1000)
_NOT_RATE_LIMITS = frozenset(_ANY) - {429}

_OVERFLOW = (
    r"context_length_exceeded|exceed_context_size_error|maximum (?:context|model) length"
    r"|(?:prompt|input) is too long|exceeds the maximum number of tokens|context length is only"
    r"|exceed(?:s|ed)? (?:the |model's |available ){0,3}context"
    r"|context (?:size|window) (?:\w+ ){0,2}exceed"
    r"|reduce the length of the (?:input )?(?:messages|prompt)"
    r"|context (?:the )?overflows|context length of only|reached context length"  # LM Studio
    r"|(?:greater|longer) than the (?:model's )?context length|maximum prompt length"
    r"|exceeded model token limit|`max_new_tokens` must be <="
)

# The first row whose statuses and words both fit an error decides.
_ERRORS: list[tuple[Container[int], str, Verdict]] = [
    (_ANY, r"tool_use_failed|output_parse_failed|json_validate_failed", BAD_SAMPLE),
    (_ANY, r"error parsing tool call", BAD_SAMPLE),
    ({429}, r"request too large", _TOO_LARGE),  # for a whole minute's tokens, so waiting is no use
    (
        _ANY,
        r"insufficient_quota|billing_hard_limit|credit balance is too low|insufficient.balance",
        Verdict(Outcome.REFUSED, True, "the account is out of credit: look at the provider's bill"),
    ),
    (_NOT_RATE_LIMITS, _OVERFLOW, _TOO_LARGE),
    ({413}, "", _TOO_LARGE),
    (
        {400, 422},
        r"tools\W[^.]{0,40}(?:array too long|maximum number of items)|too many tools",
        _REFUSED._replace(advice="give the speaker fewer tools, as with `only` on an MCP server"),
    ),
    ({402}, "", Verdict(Outcome.REFUSED, True, "look at the provider's bill")),
    ({401, 403}, "", Verdict(Outcome.REFUSED, is_outage=True)),
    ({IN_STREAM}, r"invalid_request_error|badrequesterror", _REFUSED),
    ({IN_STREAM, 408, 409, 425, 429, *range(500, 1000)}, "", BUSY),
]
_TOKEN_LIMIT = re.compile(
    r"(?:n_ctx\W{1,4}|context length (?:is|of) (?:only )?|\(tpm\): limit )(\d{3,9})"
)


def of_finish_reason(reason: str | None) -> Verdict:
    if reason is None:
        return BROKE_OFF
    # Gemini writes some as "content_filter: SAFETY", where the last word is the cause.
    first, _, last = reason.lower().partition(":")
    verdict = _BY_FINISH_REASON.get(last.strip()) or _BY_FINISH_REASON.get(first.strip())
    return verdict or _UNKNOWN_REASON


def of_error(status: int, words: str) -> Verdict:
    """`words` is all that the server said, in lower case."""
    fitting = (row[2] for row in _ERRORS if status in row[0] and re.search(row[1], words))
    return next(fitting, _REFUSED)


def token_limit_in(words: str) -> int | None:
    """How many tokens a call may take, if an error mentions it."""
    return int(found[1]) if (found := _TOKEN_LIMIT.search(words)) else None
