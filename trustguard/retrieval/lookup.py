"""Finding a provision by its number, in whichever of the usual ways the number is written."""

import re
from collections import defaultdict

from trustguard.retrieval.provisions import Clause, Document, number_key


class Numbers:
    """Every numbered provision of one document, with all the clauses that it holds."""

    def __init__(self, document: Document) -> None:
        self._clauses: dict[str, list[Clause]] = defaultdict(list)
        for clause in document.clauses:
            for number in dict.fromkeys(clause.trail):
                self._clauses[number].append(clause)
        self._by_key: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for number in self._clauses:
            self._by_key[number_key(number)].append(number)

    def find(self, number: str) -> tuple[str, list[Clause]] | None:
        """The number as the document has it, and the provision's clauses."""
        key = number_key(number)
        found = [number] if number in self._clauses else self._by_key.get(key) or self._under_heading(key)
        return (found[0], self._clauses[found[0]]) if found else None

    def _under_heading(self, key: tuple[str, ...]) -> list[str]:
        """People name a part by its heading: "Definitions, para 25" for "Part B, para 25"."""
        named = max((at + 1 for at, word in enumerate(key) if word.isalpha() and len(word) > 3), default=0)
        words, tail = set(key[:named]), key[named:]
        if (
            not words
            or not tail
            or key[named - 1] in {"regulation", "annexure", "schedule", "part", "chapter"}
        ):
            return []
        return [
            number
            for own, numbers in self._by_key.items()
            if own[-len(tail) :] == tail
            for number in numbers
            if words <= {*own, *re.findall(r"\w+", self._clauses[number][0].heading.lower())}
        ]
