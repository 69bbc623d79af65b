"""Chooses, among the passages that search found, the few sentences that answer."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from trustguard.reports.answers.excerpts import Excerpt, excerpts_around, excerpts_in
from trustguard.reports.figures import PERIODS, figures_in
from trustguard.retrieval.library import Library
from trustguard.retrieval.provisions import Document, Provision
from trustguard.retrieval.search.encoders import encoders
from trustguard.retrieval.search.vocabulary import Vocabulary, terms

MAX_EXCERPTS = 2
MAX_CHARACTERS = 1_100
"""No second quotation is added beyond this. The first is as long as its conditions make it."""
_PASSAGES_READ, _EXCERPTS_READ = 3, 14

# In the cross-encoder's logits. Chosen on the tuning half of benchmarks/answer_questions.txt.
_PER_RANK = 1.0
_FOR_ITS_WORDS = 4.0
_FOR_A_FIGURE = 2.0
_FOR_REPEATING = 3.0
_NEAR_THE_BEST = 2.5
_STANDS_OUT = 1.5
_ASKS_A_PERIOD = re.compile(
    r"(?i)\b(how (long|soon|quickly|fast|often|many \w*days)|deadline|due(?! dil)|by when)\b"
)
_AT_ONCE = re.compile(r"(?i)\b(promptly|immediately|forthwith|without delay)\b")
_ASKS_AN_AMOUNT = re.compile(r"(?i)\b(how much|limits?|maximum|minimum|threshold|fine|cap)\b")


def best_excerpts(
    library: Library,
    question: str,
    passages: Sequence[Provision],
    *,
    latest: str = "",
    given: Sequence[Excerpt] = (),
) -> list[Excerpt]:
    """`passages` come best first. For a follow-up, `latest` is as asked and `given` the last answer."""
    ranks: dict[Excerpt, int] = {}
    for rank, passage in enumerate(passages[:_PASSAGES_READ]):
        for excerpt in excerpts_in(_document_of(library, passage), passage):
            ranks.setdefault(excerpt, rank)
    if not ranks:
        return []
    for earlier in given:
        for excerpt in excerpts_around(_document_of(library, earlier.whole), earlier):
            ranks[excerpt] = 0
    excerpts, texts, asked = list(ranks), [_as_read(excerpt) for excerpt in ranks], latest or question
    merit = _FOR_ITS_WORDS * _shared_words(asked, texts) - _PER_RANK * np.array(list(ranks.values()))
    merit += [_FOR_A_FIGURE * _has_the_figure(asked, excerpt.whole.text) for excerpt in excerpts]
    merit -= [_FOR_REPEATING * (excerpt in given) for excerpt in excerpts]
    read = np.argsort(-merit, kind="stable")[:_EXCERPTS_READ]
    merit = merit[read]
    if models := encoders():
        merit += models.relevance(Vocabulary().read(question).text, [texts[at] for at in read])
    merits = {excerpts[read[at]]: float(merit[at]) for at in np.argsort(-merit, kind="stable")}
    ranked = [excerpt for excerpt in merits if not _has_a_better_part(excerpt, merits)]
    # Search has more to go on than the cross-encoder alone, so its first passage is always quoted.
    first = min(ranked, key=ranks.__getitem__)
    near = [excerpt for excerpt in ranked if merits[excerpt] >= merits[first] - _NEAR_THE_BEST]
    return _fitting(list(dict.fromkeys([first, *near])))


def _has_a_better_part(excerpt: Excerpt, merits: dict[Excerpt, float]) -> bool:
    """A list gives way to one of its items, if that item stands out from the others."""
    parts = [merit for other, merit in merits.items() if frozenset() < other.sentences < excerpt.sentences]
    if not parts or parts[0] < merits[excerpt] - _STANDS_OUT:
        return False
    return len(parts) == 1 or parts[0] >= parts[1] + _STANDS_OUT


def _document_of(library: Library, passage: Provision) -> Document:
    return next(d for d in library.documents if (d.name, d.official) == (passage.document, passage.official))


def _fitting(ranked: Sequence[Excerpt]) -> list[Excerpt]:
    """Several items of one list give way to the list itself, if that is among them."""
    chosen: list[Excerpt] = []
    for excerpt in ranked:
        others = [each for each in chosen if not each.overlaps(excerpt)]
        covers = all(each.sentences < excerpt.sentences for each in chosen if each not in others)
        fits = sum(len(each.whole.text) for each in (*others, excerpt)) <= MAX_CHARACTERS
        if not chosen or (covers and fits and len(others) < MAX_EXCERPTS):
            chosen = sorted([*others, excerpt], key=ranked.index)
    return chosen


def _as_read(excerpt: Excerpt) -> str:
    heading = excerpt.whole.heading.rpartition(" › ")[2]
    return Vocabulary().restated(f"{heading}: {excerpt.whole.text}" if heading else excerpt.whole.text)


def _shared_words(question: str, texts: Sequence[str]) -> NDArray[np.float64]:
    """The share of the question's words in each text. A word that most of the texts have counts for less."""
    weights = Vocabulary().read(question).weights
    held = np.array([[term in words for term in weights] for words in map(set, map(terms, texts))], float)
    worth = np.array(list(weights.values())) * np.log(1 + len(texts) / np.maximum(held.sum(axis=0), 1))
    return held @ worth / max(worth.sum(), 1e-9)


def _has_the_figure(question: str, text: str) -> bool:
    units = {figure.unit for figure in figures_in(text)} - {""}
    if _ASKS_A_PERIOD.search(question):
        return not units.isdisjoint(PERIODS) or bool(_AT_ONCE.search(text))
    return bool(_ASKS_AN_AMOUNT.search(question) and units.difference(PERIODS))
