"""From a text to the terms that it is indexed and searched by.

Both stores are given only these, so they find the same things, and no text is ever read as a query
language. Terms are stored: a change to how they are made needs a migration that indexes again.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

import Stemmer

_LONGEST_TERM = 48
_MOST_REPEATED_TERMS = 4000
_MOST_CHARACTERS = 200_000  # PostgreSQL refuses a tsvector of a megabyte
_LONGEST_QUERY = 2000
_MOST_QUERY_TERMS = 96
_PIECE = 2048  # each step of making terms keeps the GIL, so it is given only this much at once
_REPEATED = "_"  # which no term holds

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, where no space says that a word has ended.
_UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0edf\u1000-\u103f\u1780-\u17d3\u3005-\u3007\u3041-\u309f"
    "\u30a1-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
)
_INDIC = "\u0900-\u0963\u0966-\u0df3"  # whose vowel signs are not letters to Python
_RUN = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_INDIC}])+)")
_ASCII_WORD = re.compile("[a-z0-9]+")
# Accents, the vowel points of Hebrew and Arabic, and what is invisible inside a word.
_IGNORED = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\xad\u200c\u200d\ufeff]"
)
# Letters that Unicode does not split into a base and an accent.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'"}
)
_CONTRACTION = re.compile(r"(?:\b(?:ca|wo)n't|n't|'(?:s|d|m|ll|re|ve))\b")
# English words that say nothing of a subject. Those that are also names, such as "May", are kept.
_STOP_WORDS = frozenset(
    """a about also am an and any are as at be because been being but by can could did do does
    doing for from had has have having he her here hers him his how i if in into is it its just me
    my no nor not of on or our ours she should so some such than that the their theirs them then
    there these they this those to too very was we were what when where which while who whom whose
    why with would you your yours""".split()  # noqa: SIM905
)


def terms_of(text: str) -> list[str]:
    """With repeats. A script that has no spaces gives each character, and each pair of them."""
    words = [word for piece in _pieces(text) for word in _words_in(piece)]
    telling = [word[:_LONGEST_TERM] for word in words if word not in _STOP_WORDS] or words
    # A stemmer is cheap to make, and may not be shared between threads.
    stem = Stemmer.Stemmer("english", 0).stemWords
    return [it for at in range(0, len(telling), _PIECE) for it in stem(telling[at : at + _PIECE])]


def _pieces(text: str) -> Iterator[str]:
    """Cut between words, unless a whole piece has no such place."""
    start = 0
    while len(text) - start > _PIECE:
        last = max(text.rfind(it, start, start + _PIECE) for it in " \n,.。，、")
        end = last + 1 if last >= start else start + _PIECE
        yield text[start:end]
        start = end
    yield text[start:]


def _words_in(text: str) -> list[str]:
    if text.isascii():
        text = text.lower()
        return _ASCII_WORD.findall(_CONTRACTION.sub("", text) if "'" in text else text)
    words = []
    for unspaced, word in _RUN.findall(_CONTRACTION.sub("", _folded(text))):
        words += [word] if word else [*unspaced, *map(str.__add__, unspaced, unspaced[1:])]
    return words


def within_reach(query: str) -> str:
    """Of a very long query, its two ends, where a question usually stands."""
    query, half = query.strip(), _LONGEST_QUERY // 2
    return query if len(query) <= _LONGEST_QUERY else f"{query[:half]}\n{query[-half:]}"


def query_terms(query: str) -> list[str]:
    """Each once. Of too many, the first and the last."""
    terms, half = list(dict.fromkeys(terms_of(within_reach(query)))), _MOST_QUERY_TERMS // 2
    return terms if len(terms) <= _MOST_QUERY_TERMS else terms[:half] + terms[-half:]


def as_stored(terms: list[str]) -> str:
    if len(terms) <= _MOST_REPEATED_TERMS:
        return " ".join(terms)
    distinct: dict[str, None] = {}
    for at in range(0, len(terms), _PIECE):
        distinct |= dict.fromkeys(terms[at : at + _PIECE])
        if len(distinct) > _MOST_CHARACTERS // 2:  # each takes a character and a space at least
            break
    return " ".join(distinct)[:_MOST_CHARACTERS].rstrip()


def with_repeats_marked(terms: list[str]) -> list[str]:
    """An index knows only whether a text has a term, so having it twice is a term of its own."""
    return [*terms, *(repeated(term) for term, count in Counter(terms).items() if count > 1)]


def repeated(term: str) -> str:
    return term + _REPEATED


def _folded(text: str) -> str:
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", _IGNORED.sub("", decomposed)).translate(_PLAIN_LETTERS)
