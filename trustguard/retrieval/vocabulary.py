"""Words as search compares them: stemmed, with abbreviations spelt out and everyday terms translated."""

import re
import threading
import tomllib
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import snowballstemmer

_STOP_WORDS = frozenset(
    """a about all also am an and any anything are as at be been being but by can could did do does doing for
    from get got had has have he her him his how i if in into is it its just long many may me much must my need of
    on or our s shall she should so some still such t than that the their them then there these they this those
    to us was we were what when where whether which who whom whose why will with would you your""".split()  # noqa: SIM905
)
_WORD = re.compile(r"\d+(?:,\d{2,3})+|[^\W_]+")
_STEMMER = snowballstemmer.stemmer("english")
_STEMMING = threading.Lock()


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    american = re.sub(r"(?<=\w{3})is(e|ed|es|ing|ation|ations)$", r"iz\1", word.replace(",", ""))
    with _STEMMING:
        return str(_STEMMER.stemWord(american))


def _stems(text: str) -> list[str]:
    return [_stem(word) for word in _WORD.findall(text.lower())]


def terms(text: str) -> list[str]:
    """>>> terms("What are the unauthorised transfers of Rs 25,000?")
    ['unauthor', 'transfer', 'rs', '25000']
    """
    return [_stem(word) for word in _WORD.findall(text.lower()) if word not in _STOP_WORDS]


@cache
def _listed() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text("utf-8"))


class Vocabulary:
    """The trade's abbreviations, and any more that the documents define as they go: "Key Fact Sheet (KFS)"."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._own = {short: long for text in texts for short, long in _defined_in(text)}
        self._listed: dict[str, str] = _listed()["abbreviations"]
        self._everyday = [
            (f" {' '.join(_stems(phrase))} ", wording)
            for wording, phrases in _listed()["everyday"].items()
            for phrase in phrases
        ]

    def _long_form(self, word: str) -> str:
        singular = word.removesuffix("s")
        # A document's own abbreviation may be an ordinary word too ("RE", "CAP"), so its case must match.
        return (
            self._listed.get(word.upper())
            or self._listed.get(singular.upper())
            or self._own.get(singular, "")
        )

    def spelt_out(self, text: str) -> str:
        """>>> Vocabulary().spelt_out("When are STRs due?")
        'When are STRs (suspicious transaction report) due?'
        """
        said = text.lower()

        def explained(word: re.Match[str]) -> str:
            nonlocal said
            long = self._long_form(word[0])
            if not long or long.lower() in said:
                return word[0]
            said += f" {long.lower()}"
            return f"{word[0]} ({long})"

        return _WORD.sub(explained, text)

    def legal_wording(self, query: str) -> list[str]:
        """What the regulations would call the things that the query names."""
        stems = f" {' '.join(_stems(query))} "
        return list(dict.fromkeys(wording for phrase, wording in self._everyday if phrase in stems))


def _defined_in(text: str) -> Iterable[tuple[str, str]]:
    for found in re.finditer(r"\(([A-Z]{2,6})s?\)", text):
        before = re.findall(r"[A-Za-z]+", text[max(0, found.start() - 100) : found.start()])
        for start in range(len(before) - 1, -1, -1):
            initials = "".join(word[0] for word in before[start:] if word not in ("of", "and", "for", "the"))
            if initials.upper() == found[1]:
                yield found[1], " ".join(before[start:]).lower()
                break
