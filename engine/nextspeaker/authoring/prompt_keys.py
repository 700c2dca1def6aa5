"""The errors in a graph's own wording of the text that the engine adds to prompts."""

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.authoring.spec import GraphSpec, PromptSpec
from nextspeaker.plan.variables import escaped, placeholders
from nextspeaker.plan.wording import PARTS


def check_prompt_keys(spec: GraphSpec, report: Report) -> None:
    _check(spec.prompt, ("prompt",), report)
    for name, speaker in spec.speakers.items():
        _check(speaker.prompt, ("speakers", name, "prompt"), report)


def _check(keys: PromptSpec | None, where: Where, report: Report) -> None:
    for part, text in keys.replaced.items() if keys else ():
        known = {"speaker", *placeholders(PARTS[part])}
        for name in dict.fromkeys(placeholders(text)):
            if name.casefold() not in known:
                otherwise = f"for the text itself, write {escaped(name)}"
                report.unknown((*where, part), "placeholder", name, sorted(known), otherwise)
