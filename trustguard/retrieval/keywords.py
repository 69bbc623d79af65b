"""BM25 over stemmed words, scaled so that scores mean the same for any query."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi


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
