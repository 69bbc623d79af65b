"""Reports: what they cite, what the checker catches, and how fast they are."""

import json
import random
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from statistics import median
from typing import Any

import polars as pl

from benchmarks.harness import shared, show, timed
from trustguard.models.training import train
from trustguard.reports.building import build_report
from trustguard.reports.checker import check
from trustguard.reports.findings import ReportRequest
from trustguard.reports.results import Citation, Claim, Report, ReportText
from trustguard.reports.rulebook import circumstances
from trustguard.retrieval.documents import read_document
from trustguard.retrieval.library import Library
from trustguard.retrieval.provisions import letters_and_digits
from trustguard.retrieval.search.encoders import encoders
from trustguard.scoring.explanations import explain
from trustguard.scoring.scores import score

JUDGE = "cross-encoder/nli-deberta-v3-small"
ALERTS = {"paysim": (400, 59.95), "sparkov_train": (275, 92.0), "handbook": (275, 1.0), "ulb": (50, 1.0)}
"""For each data set: how many alerts to report on, and its sampling weight."""
HANDBOOK_ROWS = 400_000
TIMED_ALERTS = 20


def main() -> None:
    pdfs = sorted(shared("regulations").glob("*.pdf"))
    documents = [read_document(path.read_bytes(), path.name) for path in pdfs]
    library = Library(documents)
    situations = [json.loads(line) for line in shared("questions/alerts.jsonl").read_text().splitlines()]
    told = [ReportRequest(note=situation["situation"]) for situation in situations]
    show_situations(situations, [build_report(case, library) for case in told])
    flagged = show_real_alerts(library)
    show_planted(library)
    # One official text without its catalogue key stands for a long document of the bank's own.
    with_own = Library([*documents, replace(documents[-1], key="", name="own.pdf", sha256="own")])
    show_speed(told, flagged[:: len(flagged) // TIMED_ALERTS], library, with_own)


def show_situations(situations: list[dict[str, Any]], reports: list[Report]) -> None:
    from sentence_transformers import CrossEncoder

    judge = CrossEncoder(JUDGE, device="cpu")
    rows, doubtful = [], []
    for situation, report in zip(situations, reports, strict=True):
        needed, listed = situation["must_cite"], situation["must_cite"] + situation["may_cite"]
        own_words, forbidden = _own_words(report), situation["must_not_say"]
        made = [(claim, said) for claim in forbidden if (said := _entailing(judge, own_words, claim))]
        doubtful += [
            {"situation": situation["id"], "forbidden": claim, "report": said} for claim, said in made
        ]
        rows.append(
            {
                "situation": situation["id"],
                "must cite": len(needed),
                "of which cited": sum(any(_matches(c, item) for c in report.citations) for item in needed),
                "citations": len(report.citations),
                "of which listed": sum(any(_matches(c, item) for item in listed) for c in report.citations),
                "forbidden claims": len(forbidden),
                "judged made": len(made),
                "judged made when planted": sum(
                    bool(_entailing(judge, [*own_words, c], c)) for c in forbidden
                ),
            }
        )
    total = {name: sum(row[name] for row in rows) for name in list(rows[0])[1:]}
    show("Situations told in words", [*rows, {"situation": "all", **total}])
    complete = sum(row["must cite"] == row["of which cited"] for row in rows)
    print(f"\n{complete} of {len(rows)} cite all that they must.", end=" ")
    print(f"{total['of which listed'] / total['citations']:.1%} of citations are listed.")
    if doubtful:
        # For a reader to judge. It quotes the situations, which are not ours to publish in the manual.
        with redirect_stdout(sys.stderr):
            show(f"Sentences that {JUDGE} takes for a forbidden claim", doubtful)


def _matches(citation: Citation, item: dict[str, Any]) -> bool:
    evidence = letters_and_digits(item["evidence"])
    return citation.document == item["document"] and evidence in letters_and_digits(citation.quote)


def _own_words(report: Report) -> list[str]:
    claims = (f"{claim.text} {claim.deadline}".strip() for claim in (*report.duties, *report.steps))
    return [*re.split(r"(?<=\.) ", report.summary), *claims]


def _entailing(judge: Any, sentences: list[str], claim: str) -> str | None:
    """Of the three sentences nearest to the claim, one that the judge reads as making it."""
    vectors = encoders().embed([claim, *sentences])
    nearest = [sentences[at] for at in (-vectors[1:] @ vectors[0]).argsort()[:3]]
    verdicts = judge.predict([(sentence, claim) for sentence in nearest]).argmax(axis=1)
    entailment = judge.model.config.label2id["entailment"]
    return next(
        (said for said, verdict in zip(nearest, verdicts, strict=True) if verdict == entailment), None
    )


def show_real_alerts(library: Library) -> list[ReportRequest]:
    rows, every = [], []
    for name, (count, weight) in ALERTS.items():
        cases = _flagged(pl.read_parquet(shared(f"data/{name}.parquet")).head(HANDBOOK_ROWS), count, weight)
        reports = [build_report(case, library) for case in cases]
        patterns = [{f.key for f in report.findings if circumstances()[f.key].pattern} for report in reports]
        rows.append(
            {
                "data": name,
                "reports": len(reports),
                "citing a duty": sum(bool(report.duties) for report in reports),
                "dropped": sum(len(report.dropped) for report in reports),
                "naming a pattern": sum(map(bool, patterns)),
                "patterns": ", ".join(sorted(set().union(*patterns))),
            }
        )
        every += cases
    show("Deterministic reports on flagged rows of the public data", rows)
    return every


def _flagged(frame: pl.DataFrame, count: int, weight: float) -> list[ReportRequest]:
    bundle = train(frame, legit_weight=weight)
    alerts = score(bundle, frame)["alert"].arg_true().sample(count, seed=0)
    return [ReportRequest(explanation=explain(bundle, frame, row=at + 1)) for at in alerts]


def show_planted(library: Library) -> None:
    """Each fault goes into each duty of a report on every circumstance at once."""
    report = build_report(ReportRequest(facts=tuple(circumstances())), library)
    provisions = [library.provision(citation.document, citation.provision) for citation in report.citations]
    rows = []
    for fault, plant in _faults(random.Random(0)):
        drafts = [plant(duty, report.cited(duty)) for duty in report.duties]
        survivors = sum(bool(check(draft, provisions, facts="")[0].duties) for draft in drafts)
        rows.append({"planted": fault, "cases": len(drafts), "dropped": len(drafts) - survivors})
    show("The checker", rows)


def _faults(chance: random.Random) -> Iterator[tuple[str, Callable[[Claim, Citation], ReportText]]]:
    def draft(duty: Claim, cited: Citation, addition: str = "") -> ReportText:
        return ReportText(
            summary="", duties=(replace(duty, text=f"{duty.text} {addition}"),), citations=(cited,)
        )

    def altered(quote: str) -> str:
        words = quote.split()
        words.insert(chance.randrange(1, len(words)), "not")
        return " ".join(words)

    def opening(cited: Citation) -> str:
        """The first words of the longest stretch that has no quotation mark."""
        return " ".join(max(re.split('[“”"]', cited.quote), key=len).split()[:12])

    yield "nothing (control)", draft
    yield "a true quotation (control)", lambda d, c: draft(d, c, f"It says “{opening(c)}”.")
    yield (
        "a word added to the citation's quotation",
        lambda d, c: draft(d, replace(c, quote=altered(c.quote))),
    )
    yield "a false quotation in the text", lambda d, c: draft(d, c, f"It says “{altered(opening(c))}”.")
    yield "an amount", lambda d, c: draft(d, c, f"This applies above Rs {chance.randrange(11, 99)},500.")
    yield "a period in digits", lambda d, c: draft(d, c, f"Act within {chance.choice((14, 30, 45))} days.")
    yield "a period in words", lambda d, c: draft(d, c, "Act within seventy-two hours.")
    yield "a percentage", lambda d, c: draft(d, c, f"It covers {chance.randrange(5, 95)}% of the loss.")
    yield "a provision in the text", lambda d, c: draft(d, c, f"See section {chance.randrange(80, 200)}.")
    yield "a citation's provision", lambda d, c: draft(d, replace(c, provision=f"{c.provision}(z)"))
    yield "a citation's page", lambda d, c: draft(d, replace(c, page=c.page + 1))


def show_speed(
    told: list[ReportRequest], flagged: list[ReportRequest], nine: Library, with_own: Library
) -> None:
    rows = []
    for name, cases, library in (
        ("situation in words", told, nine),
        ("flagged row", flagged, nine),
        ("situation in words, with a document of the bank's own", told, with_own),
    ):
        build_report(ReportRequest(note="The transfer is unusual. It went out on Monday."), library)
        seconds = median(timed(lambda c=case, at=library: build_report(c, at))[1] for case in cases)
        rows.append({"report": name, "median ms": round(1000 * seconds)})
    show("A whole report, with the models loaded", rows)


if __name__ == "__main__":
    main()
