"""Short answers without a language model, beside the first search hit shown whole.

With --tuning it scores only the rows on which choices were made, and lists its misses.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median

from benchmarks.harness import shared, show
from benchmarks.retrieval import held_out_questions, share
from trustguard.reports.answers.answering import asked, from_library
from trustguard.reports.answers.results import Answer
from trustguard.retrieval.documents import read_document
from trustguard.retrieval.library import Library
from trustguard.retrieval.provisions import letters_and_digits


@dataclass(frozen=True)
class Question:
    turns: list[str]
    evidence: list[list[str]]
    """For each right answer, its words and then those of its conditions."""

    def found_in(self, text: str) -> list[list[bool]]:
        """For each right answer in the text, whether each of its conditions is there too."""
        words = letters_and_digits(text)
        held = [[letters_and_digits(phrase) in words for phrase in each] for each in self.evidence]
        return [conditions for found, *conditions in held if found]


def main() -> None:
    pdfs = sorted(shared("regulations").glob("*.pdf"))
    library = Library(read_document(path.read_bytes(), path.name) for path in pdfs)
    library.prepare()
    measure(library, tuning="--tuning" in sys.argv)


def measure(library: Library, *, tuning: bool) -> None:
    @cache
    def answered(*turns: str) -> tuple[Answer, float]:
        started = time.process_time()
        return from_library(asked(turns[-1], turns[:-1]), library), time.process_time() - started

    def answer(turns: list[str]) -> tuple[str, float]:
        found, seconds = answered(*turns)
        return found.text, seconds

    def first_hit(turns: list[str]) -> tuple[str, float]:
        return "".join(hit.text for hit in answered(turns[-1])[0].hits[:1]), 0.0

    own = own_questions()[0 if tuning else 1 :: 2]
    sets = {
        "Our questions": [q for q in own if len(q.turns) == 1 or not q.evidence],
        "Second questions": [q for q in own if len(q.turns) > 1 and q.evidence],
    }
    if not tuning:
        sets["Shared questions"] = [
            Question([q.text], [list(a.evidence) for a in q.answers]) for q in held_out_questions()
        ]
    methods = {"Answer": answer} | ({} if tuning else {"First hit, whole": first_hit})
    for title, questions in sets.items():
        answerable = sum(bool(question.evidence) for question in questions)
        show(
            f"{title}: {answerable} with an answer and {len(questions) - answerable} without; 95% intervals",
            [{"method": name, **figures(questions, each, misses=tuning)} for name, each in methods.items()],
        )


def own_questions() -> list[Question]:
    lines = Path(__file__).with_name("answer_questions.txt").read_text("utf-8").splitlines()
    rows = [line.split(" | ") for line in lines if not line.startswith("#")]
    return [Question(text.split(" >> "), [each.split(" + ") for each in rest]) for text, *rest in rows]


def figures(
    questions: list[Question], method: Callable[[list[str]], tuple[str, float]], *, misses: bool
) -> dict[str, object]:
    runs, seconds = [], []
    for question in questions:
        text, spent = method(question.turns)
        runs.append((question, text))
        seconds.append(spent)
        if misses and (not any(map(all, question.found_in(text))) if question.evidence else text):
            print(f"{' >> '.join(question.turns)}\n    {text!r}")
    answerable = [(question, text) for question, text in runs if question.evidence]
    unanswerable = [not text for question, text in runs if not question.evidence]
    conditions = [all(each) for question, text in answerable for each in question.found_in(text) if each]
    return {
        "has the evidence": share([bool(question.found_in(text)) for question, text in answerable]),
        "conditions kept": f"{sum(conditions)} of {len(conditions)}" if conditions else "",
        "median words": round(median(len(text.split()) for _, text in answerable if text)),
        "empty, answerable": share([not text for _, text in answerable]),
        "empty, unanswerable": share(unanswerable) if unanswerable else "",
        "median CPU ms": round(1000 * median(seconds)) or "",
    }


if __name__ == "__main__":
    main()
