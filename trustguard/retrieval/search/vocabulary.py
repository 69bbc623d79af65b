"""The keyword side of search: stems, abbreviations, everyday synonyms and the BM25 index."""

import math
import re
import threading
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import snowballstemmer
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi

_SYNONYM_WEIGHT = 0.6  # what a word counts for that the user did not type
_WORD = re.compile(r"\d+(?:,\d{2,3})+|\d+(?:\.\d+)+|[^\W_]+")
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")
_THE_BANK = re.compile(
    r"(SBP(’s)? )?\bREs?\b|\bA?FIs?\b|[Bb]anks? ?/ ?DFIs?( ?/ ?MFBs)?"
    r"|(Financial Institution|reporting entit(y|ies))s?( or (the )?Authorized Party)?"
)
_STEMMER = snowballstemmer.stemmer("english")
_STEMMER_LOCK = threading.Lock()


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    american = re.sub(r"(?<=\w{3})is(e|ed|es|ing|ation|ations)$", r"iz\1", word.replace(",", ""))
    with _STEMMER_LOCK:
        return str(_STEMMER.stemWord(american))


def phrase_key(text: str) -> str:
    """A text holds a phrase, in any inflection, if its key holds the phrase's key."""
    return f" {' '.join(_stem(word) for word in _WORD.findall(text.lower()))} "


def terms(text: str) -> list[str]:
    """The stems of the words that carry meaning.

    >>> terms("What are the unauthorised transfers of Rs 25,000 in 4.2?")
    ['unauthor', 'transfer', 'rs', '25000', '4.2']
    """
    return [_stem(word) for word in _WORD.findall(text.lower()) if word not in _stop_words()]


@cache
def _word_lists() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text("utf-8"))


@cache
def _stop_words() -> frozenset[str]:
    return frozenset(_word_lists()["stop_words"].split())


@dataclass(frozen=True)
class Query:
    text: str  # for the models: as asked, then in the regulations' words
    weights: dict[str, float]  # for BM25
    length: int  # distinct terms, as asked
    has_unknown_name: bool  # such as a foreign regulator or a product that no document mentions


class Vocabulary:
    """The trade's abbreviations, and any that the documents define as they go: "Key Fact Sheet (KFS)"."""

    def __init__(self, texts: Sequence[str] = ()) -> None:
        self._own = {short: long for text in texts for short, long in _defined_abbreviations(text)}
        self._listed: dict[str, str] = _word_lists()["abbreviations"]
        self._known = {term for text in texts for term in terms(self.restated(text))}
        self._everyday = [
            (phrase_key(phrase), wording)
            for wording, phrases in _word_lists()["everyday"].items()
            if not texts or self._is_used(wording)
            for phrase in phrases
        ]

    def _is_used(self, wording: str) -> bool:
        """Wording that the documents do not use would only blur a query."""
        words = terms(wording)
        return sum(word in self._known for word in words) >= len(words) / 2

    def _is_known(self, name: str) -> bool:
        is_listed = any(phrase_key(name) in phrase for phrase, _ in self._everyday)
        return is_listed or self._known.issuperset(terms(name)) or bool(self._long_form(name))

    def _long_form(self, word: str) -> str:
        singular = word.removesuffix("s")
        # A document's own abbreviation may be an ordinary word too ("RE", "CAP"), so its case must match.
        return (
            self._listed.get(word.upper())
            or self._listed.get(singular.upper())
            or self._own.get(singular, "")
        )

    def spelt_out(self, text: str) -> str:
        """Each abbreviation is explained once.

        >>> Vocabulary().spelt_out("When are STRs due?")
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

    def restated(self, provision: str) -> str:
        """A provision as it is indexed. Each regulation has its own name for what a reader calls the bank.

        >>> Vocabulary().restated("SBP REs shall apply EDD.")
        'bank shall apply EDD (enhanced due diligence).'
        """
        return self.spelt_out(_THE_BANK.sub("bank", provision))

    def read(self, asked: str) -> Query:
        """Add what the regulations would call the things that were asked about.

        >>> Vocabulary().read("the minister's account").text
        "the minister's account (politically exposed person)"
        """
        stems, text = phrase_key(asked), self.restated(asked)
        legal = "; ".join(dict.fromkeys(wording for phrase, wording in self._everyday if phrase in stems))
        weights = dict.fromkeys(terms(legal), _SYNONYM_WEIGHT) | dict.fromkeys(terms(text), 1.0)
        names = [] if asked.istitle() or asked.isupper() else _NAME.findall(asked)
        unknown = not all(self._is_known(name) for name in names)
        return Query(f"{text} ({legal})" if legal else text, weights, len(set(terms(text))), unknown)


def _defined_abbreviations(text: str) -> Iterable[tuple[str, str]]:
    for found in re.finditer(r"\(([A-Z]{2,6})s?\)", text):
        before = re.findall(r"[A-Za-z]+", text[max(0, found.start() - 100) : found.start()])
        for start in range(len(before) - 1, -1, -1):
            initials = "".join(word[0] for word in before[start:] if word not in ("of", "and", "for", "the"))
            if initials.upper() == found[1]:
                yield found[1], " ".join(before[start:]).lower()
                break


class KeywordIndex(BM25Okapi):
    def __init__(self, texts: Sequence[list[str]]) -> None:
        super().__init__(texts, k1=1.2, b=0.6)

    def _calc_idf(self, texts_with: Mapping[str, int]) -> None:
        # The library's own formula is zero or less for common words, which in a short policy is most of them.
        self.idf = {term: self._rarity(count) for term, count in texts_with.items()}

    def _rarity(self, count: int) -> float:
        return math.log(1 + (self.corpus_size - count + 0.5) / (count + 0.5))

    def shares(self, weights: Mapping[str, float]) -> NDArray[np.float64]:
        """For each text, about the share of the query that it holds. Unknown words count against all."""
        scores = np.zeros(self.corpus_size)
        for weight in set(weights.values()):
            scores += weight * self.get_scores([t for t in weights if weights[t] == weight and t in self.idf])
        return scores / sum(weight * self.idf.get(term, self._rarity(1)) for term, weight in weights.items())
