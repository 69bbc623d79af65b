"""The search models give what sentence-transformers gives, but for their 8-bit rounding."""

import random
import subprocess
import sys

import numpy as np
import pytest

from trustguard.retrieval.search.encoders import encoders

QUESTION = "Who pays when a stolen card is used?"
# Each text, with its cosine to the question and its logit by sentence-transformers 6.3 in single precision.
REFERENCE = [
    ("The bank bears the loss once the customer has reported the card stolen.", 0.6607, 0.553),
    ("Branches open at nine on weekdays.", -0.0357, -11.282),
    ("A naïve CAFÉ owner sent Rs 50,000 — رقم منتقل", 0.1994, -10.470),
    ("", 0.0507, -7.942),
    ("The holder is liable for an unauthorised transfer. " * 60, 0.2389, -10.225),  # Cut at 256 tokens.
]
TEXTS, COSINES, LOGITS = zip(*REFERENCE, strict=True)


@pytest.fixture(scope="module")
def models():
    loaded = encoders()
    assert loaded, "The search models could not be downloaded."
    return loaded


def test_the_scores_are_those_of_sentence_transformers(models):
    assert models.embed(TEXTS) @ models.embed([QUESTION])[0] == pytest.approx(COSINES, abs=0.03)
    assert models.relevance(QUESTION, TEXTS) == pytest.approx(LOGITS, abs=0.6)  # of a range of 22


def test_a_text_scores_the_same_whatever_shares_its_batch(models):
    chance, words = random.Random(0), " ".join(TEXTS[:3]).split()
    texts = [" ".join(chance.choices(words, k=chance.randrange(20))) for _ in range(19)]
    alone = np.concatenate([models.embed([text]) for text in texts])
    np.testing.assert_allclose(models.embed(texts), alone, atol=1e-5)
    alone = np.concatenate([models.relevance(QUESTION, [text]) for text in texts])
    np.testing.assert_allclose(models.relevance(QUESTION, texts), alone, atol=1e-3)


def test_no_texts_give_no_scores(models):
    assert len(models.embed([])) == len(models.relevance(QUESTION, [])) == 0


def test_search_loads_no_openmp_runtime(models, tmp_path):
    """On macOS, a second one beside XGBoost's crashes the process."""
    script = """
from threadpoolctl import threadpool_info
from trustguard.retrieval.documents import read_document
from trustguard.retrieval.library import Library
policy = read_document(b"The bank bears the loss from a stolen card once it is reported.", "policy.md")
library = Library([policy], catalogue=())
assert library.prepare() and library.search("Who bears the loss from a stolen card?")
print([pool["filepath"] for pool in threadpool_info() if pool["user_api"] == "openmp"])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
