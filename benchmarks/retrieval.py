"""Retrieval on the nine PDFs, beside BM25, dense search and the published recipe.

With --tuning it scores our own tuning questions instead. Make choices on those, never on the others.
With --check it scores those of our own that no choice was made on.
"""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.stats import binomtest

from benchmarks.harness import shared, show, timed
from benchmarks.retrieval_baselines import PublishedRecipe
from trustguard.retrieval.documents import read_document
from trustguard.retrieval.library import Library
from trustguard.retrieval.provisions import letters_and_digits, number_key
from trustguard.retrieval.search.encoders import encoders
from trustguard.retrieval.search.passages import MAX_CHARACTERS

Search = Callable[[str], Sequence[Any]]
Judge = Callable[[Any, "Answer"], bool]


@dataclass(frozen=True)
class Answer:
    document: str
    provision: str
    evidence: tuple[str, ...]  # any one of these


@dataclass(frozen=True)
class Question:
    text: str
    answers: tuple[Answer, ...]


def main() -> None:
    pdfs = sorted(shared("regulations").glob("*.pdf"))
    encoders()
    documents, reading = timed(lambda: [read_document(path.read_bytes(), path.name) for path in pdfs])
    full, alone, digest = Library(documents), Library(documents, catalogue=()), Library()
    _, indexing = timed(full.prepare)
    recipe, recipe_indexing = timed(lambda: PublishedRecipe(pdfs))
    longer = PublishedRecipe(pdfs, 1000)
    alone.prepare()
    digest.prepare()
    part = next((part for part in ("tuning", "check") if f"--{part}" in sys.argv), None)
    questions = own_questions(full, part) if part else held_out_questions()

    def without_models(query: str) -> Sequence[Any]:
        with patch("trustguard.retrieval.search.hybrid.encoders", return_value=None):
            return full.search(query)

    methods: dict[str, tuple[Search, Judge]] = {
        "BM25, windows": (recipe.bm25, holds_evidence),
        "Dense, windows": (recipe.dense, holds_evidence),
        "Published recipe": (recipe.search, holds_evidence),
        "Published recipe, with windows of 1,000 characters": (longer.search, holds_evidence),
        "TrustGuard, PDFs without the digest": (alone.search, holds_evidence),
        "TrustGuard, PDFs with the digest": (full.search, holds_evidence),
        "TrustGuard, digest alone (by provision number)": (digest.search, same_provision_in(full)),
        "TrustGuard, PDFs with the digest, models unavailable": (without_models, holds_evidence),
    }
    # Each question goes to every method in turn, so that a busy moment slows them all alike.
    runs = [[timed(lambda s=search, q=q: s(q.text)) for search, _ in methods.values()] for q in questions]
    answerable = sum(bool(question.answers) for question in questions)
    show(
        f"{answerable} questions with an answer and {len(questions) - answerable} without; 95% intervals",
        [
            {"method": name, **figures(questions, [run[at] for run in runs], judge)}
            for at, (name, (_, judge)) in enumerate(methods.items())
        ],
    )
    show(
        "From nine PDFs to a searchable index",
        [
            {"method": "Published recipe", "seconds": recipe_indexing},
            {"method": "TrustGuard, with the digest", "seconds": reading + indexing},
        ],
    )


def held_out_questions() -> list[Question]:
    rows = map(json.loads, shared("questions/questions.jsonl").read_text("utf-8").splitlines())
    return [
        Question(
            row["question"],
            tuple(Answer(a["document"], a["provision"], (a["evidence"],)) for a in row["answers"]),
        )
        for row in rows
    ]


def own_questions(library: Library, part: str) -> list[Question]:
    """These name provisions, so the evidence is the end of any of the provision's paragraphs."""

    def answer(reference: str) -> Answer:
        provision = library.provision(*reference.split(": "))
        paragraphs = [text[-80:] for text in provision.text.splitlines() if len(text) > 60]
        return Answer(provision.document, provision.provision, tuple(paragraphs) or (provision.text[-80:],))

    lines = Path(__file__).with_name(f"{part}_questions.txt").read_text("utf-8").splitlines()
    rows = [line.split(" | ") for line in lines if not line.startswith("#")]
    return [Question(text, tuple(map(answer, references))) for text, *references in rows]


def holds_evidence(hit: Any, answer: Answer) -> bool:
    text = letters_and_digits(hit.text)
    return len(hit.text) <= MAX_CHARACTERS and any(
        letters_and_digits(each) in text for each in answer.evidence
    )


def same_provision_in(library: Library) -> Judge:
    """A summary is right if it is of the answer's provision, of one inside it, or of one that holds it."""

    def key(named: Any) -> tuple[str, ...]:
        official = library.provision(named.document, named.provision)
        return number_key((official or named).provision)

    def judge(hit: Any, answer: Answer) -> bool:
        levels = zip(key(hit), key(answer), strict=False)
        return hit.document == answer.document and all(ours == theirs for ours, theirs in levels)

    return judge


def figures(
    questions: list[Question], runs: list[tuple[Sequence[Any], float]], judge: Judge
) -> dict[str, object]:
    results = list(zip(questions, (hits for hits, _ in runs), strict=True))
    answered = [(question.answers, hits) for question, hits in results if question.answers]
    reciprocal_ranks = [
        next((1 / rank for rank, hit in enumerate(hits, 1) if any(judge(hit, a) for a in answers)), 0.0)
        for answers, hits in answered
    ]
    # Out of five, however few were returned.
    precisions = [
        sum(hit.document in {a.document for a in answers} for hit in hits) / 5 for answers, hits in answered
    ]
    return {
        "hit@5": share([rank > 0 for rank in reciprocal_ranks]),
        "MRR@5": mean(reciprocal_ranks),
        "precision@5 by document": mean(precisions),
        "no hit, unanswerable": share([not hits for question, hits in results if not question.answers]),
        "no hit, answerable": share([not hits for _, hits in answered]),
        "median ms": round(1000 * median(seconds for _, seconds in runs)),
    }


def share(outcomes: list[bool]) -> str:
    low, high = binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return f"{np.mean(outcomes):.2f} ({low:.2f} to {high:.2f})"


def mean(values: list[float]) -> str:
    resampled = np.random.default_rng(0).choice(values, (5_000, len(values))).mean(axis=1)
    low, high = np.quantile(resampled, [0.025, 0.975])
    return f"{np.mean(values):.2f} ({low:.2f} to {high:.2f})"


if __name__ == "__main__":
    main()
