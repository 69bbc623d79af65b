"""Reading notes: how many findings are right, and how many true circumstances are found or suggested.

In notes.tsv, `true` lists what a note tells of, and `tolerated` what it would be fair to read there too.
"""

import csv
from collections import Counter
from pathlib import Path

from scipy.stats import binomtest

from benchmarks.harness import show
from trustguard.reports.findings import ReportRequest, assess
from trustguard.reports.notes import read_notes
from trustguard.reports.rulebook import circumstances, implied, needs_confirmation


def main() -> None:
    with Path(__file__).with_suffix(".tsv").open(encoding="utf-8") as file:
        notes = list(csv.DictReader(file, delimiter="\t"))
    halves = {
        half: measured([note for note in notes if note["half"] == half])
        for half in ("development", "held-out")
    }
    rows = [{"measure": name, **{half: halves[half][name] for half in halves}} for name in halves["held-out"]]
    show("Model-labelled notes", rows)


def measured(notes: list[dict[str, str]]) -> dict[str, object]:
    count: Counter[str] = Counter()
    for note in notes:
        request, true = ReportRequest(note=note["note"]), set(note["true"].split())
        fair = {
            *true,
            *note["tolerated"].split(),
            *(key for each in true for key in circumstances()[each].implies),
        }
        read = assess(request, read_notes(request.masked_notes), None)
        found, suggested = ({each.key for each in group} for group in (read.findings, read.suggested))
        kind = "telling" if true else "innocent"
        count.update(
            {
                kind: 1,
                f"suggested on {kind}": len(suggested),
                "findings": len(found),
                "right": len(found & fair),
                "true": len(true),
                "shown": len(true & (implied(read.findings) | suggested)),
                "found": len(true & found),
                "findable": sum(not needs_confirmation(key) for key in true),
                "citing": bool(not true and {each.key for each in read.likely} - fair),
            }
        )
    return {
        "findings that are right": _share(count["right"], count["findings"]),
        "true circumstances found or suggested": _share(count["shown"], count["true"]),
        "true circumstances that became findings": _share(count["found"], count["true"]),
        "the same, of those that a note alone may establish": _share(count["found"], count["findable"]),
        "suggestions per note that tells of something": count["suggested on telling"] / count["telling"],
        "suggestions per innocent note": count["suggested on innocent"] / count["innocent"],
        "innocent notes with a likely suggestion": _share(count["citing"], count["innocent"]),
    }


def _share(part: int, whole: int) -> str:
    low, high = binomtest(part, whole).proportion_ci(method="wilson")
    return f"{part} of {whole}: {part / whole:.0%} ({low:.0%} to {high:.0%})"


if __name__ == "__main__":
    main()
