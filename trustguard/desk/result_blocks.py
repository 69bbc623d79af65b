"""Results and drift as parts of a document, for the validation document and the management report."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from trustguard.data.masking import masked_for_good
from trustguard.desk.drift import DRIFTED, WATCH, Drift
from trustguard.desk.results import GROUP, SMALL
from trustguard.reports.outline import Block, Paragraph, Table

NONE = "–"
_COLUMNS = {
    "transactions": ("Transactions", ",.0f"),
    "alerts": ("Alerts", ",.0f"),
    "frauds": ("Frauds", ",.0f"),
    "caught": ("Caught", ",.0f"),
    "false_alerts": ("False alerts", ",.0f"),
    "undecided": ("No label", ",.0f"),
    "recall": ("Recall", ".0%"),
    "precision": ("Precision", ".0%"),
    "ap": ("AP", ".3f"),
    "value_caught": ("Value caught", ",.0f"),
    "value_missed": ("Value missed", ",.0f"),
}
SMALL_GROUPS = Paragraph(
    f"* A small group: with fewer than {SMALL} known frauds, its rates say little.", small=True
)


def figure(value: Any, form: str) -> str:
    return NONE if value is None else format(value, form)


def results_table(table: pl.DataFrame, heading: str, columns: str) -> Iterator[Block]:
    """`columns` are names, with spaces between them. Small groups are marked in a table that has recall."""
    names = columns.split()
    marked = "recall" in names
    rows = [
        [
            masked_for_good(row[GROUP]) + (" *" if marked and row["small"] else ""),
            *(figure(row[name], _COLUMNS[name][1]) for name in names),
        ]
        for row in table.to_dicts()
    ]
    header = [heading, *(_COLUMNS[name][0] for name in names)]
    yield Table(rows, [24, *(max(len(title) + 2, 8) for title in header[1:])], header, range(1, len(header)))
    if marked and table["small"].any():
        yield SMALL_GROUPS


def drift_table(drifts: Mapping[str, Drift]) -> Iterator[Block]:
    """By the title of each period."""
    rows = []
    for title, drift in drifts.items():
        most = drift.most_shifted
        state = "Drifted" if drift.beyond(DRIFTED) else "Watch" if drift.beyond(WATCH) else "Stable"
        score = f"{drift.scores.index:.2f}" + ("" if drift.scores.counts else " †")
        rows.append(
            [title, f"{drift.rows:,}", score, f"{most.label} ({most.index:.2f})" if most else NONE, state]
        )
    header = "Period", "Sample", "Score index", "Most shifted feature", "Reading"
    yield Table(rows, (22, 10, 13, 44, 11), header, (1, 2, 3, 4))
    note = (
        f"The population stability index, against the validation rows. {WATCH} is a reason to watch, "
        f"and {DRIFTED} counts as drift. Features that move by themselves, such as long history, are left "
        "out."
    )
    if not all(drift.scores.counts for drift in drifts.values()):
        note += " † The score follows such a feature here, so its index is not counted."
    yield Paragraph(note, small=True)
