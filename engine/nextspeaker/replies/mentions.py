"""Finding whom a sentence chooses, when a model was asked for a name and gave prose."""

import re
from collections.abc import Collection

from nextspeaker.plan.names import Roster, name_key

# A reason may deny things without denying the choice, while what follows "but" takes it back.
_BETWEEN_CLAUSES = re.compile(r"[.;:!?]|,(?! but)|\b(?:since|because|as|so)\b")
_DENIAL = re.compile(r"\b(?:not|no|nor|never|cannot|except|(?:any|every)one but)\b|n['’]t\b")
_ARTICLE = re.compile(r"\ba (?!(?:should|must|can|will|is|to|next|goes|speaks)\b)(?=\w)")


def sole_name_in(answer: str, roster: Roster, candidates: Collection[str]) -> str | None:
    """None if it names several candidates or none, or names one only to rule it out."""
    # Longer names are tried first, so that "QA lead" is not also a mention of "QA".
    either = "|".join(map(re.escape, sorted(roster.by_key, key=len, reverse=True)))
    mention = re.compile(f"(?<![a-z0-9])(?:{either})(?![a-z0-9])")
    text = name_key(answer)
    found = [
        it
        for it in mention.finditer(text)
        if roster.by_key[it[0]] in candidates
        and not (it[0] == "a" and _ARTICLE.match(text, it.start()))
    ]
    if len({it[0] for it in found}) != 1:
        return None
    name = found[0][0]
    clauses = (it for it in _BETWEEN_CLAUSES.split(text) if name in mention.findall(it))
    if any(map(_DENIAL.search, clauses)):
        return None
    return roster.by_key[name]
