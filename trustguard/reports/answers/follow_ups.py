"""Turns a follow-up into a question that stands alone, and leaves any other question as it is."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import takewhile

from trustguard.retrieval.search.encoders import encoders
from trustguard.retrieval.search.vocabulary import Vocabulary, terms

MAX_TURNS = 6
_MAX_OWN_TERMS = 5
"""A question with more words of its own than this says what it is about."""
_MAX_PHRASE_WORDS = 4
_MIN_LIKENESS = 0.55
_FOR_ITS_FORM, _FOR_ITS_LENGTH = 0.25, 0.12
"""Added to the likeness of a phrase with the same preposition and article, and of one with as many words."""

_CONNECTIVE = re.compile(
    r"(?i)\W*(?:(?:ok(?:ay)?|thanks|so|also|now)\b\W*)*"
    r"(?:(?:and|but|or|then|(?:what|how) about|same for|(?:what|even|only)(?= if\b))\b\W*)+"
)
_PREPOSITIONS = "for|in|on|at|to|with|by|from|under"
_PREPOSITION = re.compile(rf"(?i)(?:{_PREPOSITIONS})\b ?")
_ENDS_IN_A_PREPOSITION = re.compile(rf"(?i)\b(?:{_PREPOSITIONS}|of) (?:an? |the )?$")
_ASKS = re.compile(
    r"(?i)\b(?:who|whom|whose|what|when|where|why|which|how|if|is|are|was|were|do|does|did|can|could|may|must"
    r"|should|will|would|has|have)\b"
)
_POINTS_BACK = re.compile(
    # "It" stands for nothing in "is it legal to", and "that" joins clauses in "a card that was stolen".
    r"(?i)\b(?:it(?! (?:\w+ ){1,2}(?:to|for|that)\b)|its|they|them|their|he|him|his|she|her|these|those|this"
    r"|the same|such|either|instead|else|afterwards?|that(?! (?:an?|the|we|he|she|they|is|was)\b)"
    r"|then|too)\b"
)
_ARTICLES = {"a", "an", "the"}
# What can be asked about any rule, and so does not say which rule is meant.
_ASPECTS = frozenset(
    terms(
        "after again allowed amount apply approve before case condition consequence deadline decide else "
        "example exactly exception exemption extend fail fast fine happen late limit mandatory maximum mean "
        "minimum miss more next no not often other penalty period punishment quickly required responsible "
        "rule say soon tell time don doesn"
    )
)


def standing_alone(questions: Sequence[str]) -> str:
    """The last of these questions, with what it takes from those before it."""
    return reduce(_joined, questions[-MAX_TURNS:])


def is_follow_up(question: str) -> bool:
    """Whether it lacks a subject of its own.

    >>> [is_follow_up(q) for q in ("and for a wallet?", "Who approves it?", "Is it legal to tip off?")]
    [True, True, False]
    """
    own = _own_terms(question)
    if _CONNECTIVE.match(question):
        return len(own) <= _MAX_OWN_TERMS + 1
    pointer = _POINTS_BACK.search(question)
    if pointer and len(own) <= _MAX_OWN_TERMS:
        # After a noun of the same question, "it" or "his" may well mean that noun.
        before = question[: pointer.start()]
        has_noun = re.search(r"(?i)\b(?:an?|the|my|our) (?!bank\b)\w", before) or len(_own_terms(before)) > 2
        return not has_noun and not re.search(r"[.?!] ", question)
    return (not own and bool(re.search(r"\w", question))) or (
        bool(_PREPOSITION.match(question)) and len(own) <= 3 and not _ASKS.search(question)
    )


def _own_terms(text: str) -> set[str]:
    return set(terms(text)) - _ASPECTS


def _joined(earlier: str, question: str) -> str:
    if not is_follow_up(question):
        return question
    rest = _CONNECTIVE.sub("", question, count=1) if _CONNECTIVE.match(question) else question
    if _ASKS.search(rest) or not _own_terms(rest) or _POINTS_BACK.search(rest):
        return f"{earlier}{'?' if earlier[-1].isalnum() else ''} {rest[:1].upper()}{rest[1:]}"
    return _swapped(earlier, rest.rstrip("?.! "))


def _swapped(earlier: str, fragment: str) -> str:
    """The fragment replaces the phrase that is most like it. If none is, it narrows the question."""
    preposition = opening[0].lower() if (opening := _PREPOSITION.match(fragment)) else ""
    phrase = re.sub(r"(?i) ones?$", "", fragment[len(preposition) :])
    spans, models = list(_phrases(earlier, with_article=_has_article(phrase))), encoders()
    if preposition:
        spans = [(start, end) for start, end in spans if _ENDS_IN_A_PREPOSITION.search(earlier[:start])]
    if spans and models:
        texts = [earlier[start:end] for start, end in spans]
        vectors = models.embed([Vocabulary().spelt_out(text) for text in (phrase, *texts)])
        likeness = vectors[1:] @ vectors[0]
        for at, ((start, _), text) in enumerate(zip(spans, texts, strict=True)):
            same_form = earlier[:start].lower().endswith(preposition) and _has_article(text) == _has_article(
                phrase
            )
            likeness[at] += _FOR_ITS_FORM * (same_form and bool(preposition or _has_article(phrase)))
            likeness[at] += _FOR_ITS_LENGTH * (len(text.split()) == len(phrase.split()))
        if likeness.max() >= _MIN_LIKENESS:
            start, end = spans[int(likeness.argmax())]
            return f"{earlier[:start]}{phrase}{earlier[end:]}"
    return f"{earlier.rstrip('?.! ')} {preposition or 'for '}{phrase}?"


def _has_article(phrase: str) -> bool:
    return phrase.partition(" ")[0].lower() in _ARTICLES


def _phrases(text: str, *, with_article: bool) -> Iterator[tuple[int, int]]:
    """Each run of a few words that carry meaning. A phrase that brings an article starts where one could."""
    words = list(re.finditer(r"[\w/'’-]+", text))
    for at, first in enumerate(words):
        before = words[at - 1][0].lower() if at else ""
        if with_article and terms(before):
            continue
        start = words[at - 1] if with_article and before in _ARTICLES else first
        for last in takewhile(lambda word: terms(word[0]), words[at : at + _MAX_PHRASE_WORDS]):
            yield start.start(), last.end()
