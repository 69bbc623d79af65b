"""What each part of the search is worth on documents with no digest, on our own questions."""

import math
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from benchmarks.harness import shared, show
from benchmarks.retrieval import Question, holds_evidence, own_questions
from trustguard.retrieval.documents import read_document
from trustguard.retrieval.library import Library

# Each is a set of changes to names in trustguard.retrieval.search.
NO_CUT_OFF = {"cut_off._MIN_TO_ANSWER": -math.inf, "cut_off._MIN_TO_LIST": -math.inf}
FUSED = NO_CUT_OFF | {"encoders.Encoders.relevance": lambda self, query, texts: np.zeros(len(texts))}
VARIANTS = {
    "BM25 alone": FUSED | {"hybrid._KEYWORD_WEIGHT": 1e6},
    "Embeddings alone": FUSED | {"hybrid._KEYWORD_WEIGHT": 1e-6},
    "Both, fused": FUSED,
    "Fused, without the everyday words": FUSED
    | {"vocabulary.Vocabulary._is_used": lambda self, wording: False},
    "Fused, indexing whole passages": FUSED | {"index_entries._MAX_LENGTH": 1_200},
    "Fused, with passages of at most 600 characters": FUSED
    | {"passages.MAX_CHARACTERS": 600, "passages._MAX_ITEM_RUN_LENGTH": 600},
    "Fused, then ordered by the reranker alone": NO_CUT_OFF | {"hybrid._FUSED_WEIGHT": 0.0},
    "Fused, plus the reranker's score": NO_CUT_OFF,
    "The same with the cut-off, as shipped": {},
}


def main() -> None:
    pdfs = sorted(shared("regulations").glob("*.pdf"))
    documents = [read_document(path.read_bytes(), path.name) for path in pdfs]
    questions = [each for each in own_questions(Library(documents), "tuning") if each.answers]
    rows: list[dict[str, object]] = []
    for name, changes in VARIANTS.items():
        with ExitStack() as patches:
            for target, value in changes.items():
                patches.enter_context(patch(f"trustguard.retrieval.search.{target}", value))
            library = Library(documents, catalogue=())
            ranks = [rank_of_answer(library, question) for question in questions]
        hit, reciprocal = np.isfinite(ranks).mean(), np.reciprocal(ranks).mean()
        rows.append({"search": name, "hit@5": f"{hit:.2f}", "MRR@5": f"{reciprocal:.2f}"})
    show(f"Each part of the search, without the digest, on {len(questions)} tuning questions", rows)


def rank_of_answer(library: Library, question: Question) -> float:
    hits = enumerate(library.search(question.text), 1)
    return next(
        (float(rank) for rank, hit in hits if any(holds_evidence(hit, each) for each in question.answers)),
        math.inf,
    )


if __name__ == "__main__":
    main()
