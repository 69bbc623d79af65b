"""A challenger in shadow against the live model, on the same transactions and the labels known so far."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from trustguard.data.facts import LABEL
from trustguard.desk.workload import LOSS
from trustguard.ledger.labels import ORIGIN, LabelSource
from trustguard.models.evaluation.comparison import Comparison
from trustguard.models.evaluation.metrics import share_interval
from trustguard.models.evaluation.scored_rows import ScoredRows

LIVE, CHALLENGER = "live", "challenger"
MIN_FRAUDS = 10


@dataclass(frozen=True)
class Tally:
    """Some transactions, by the label that stands for each."""

    transactions: int
    frauds: int
    legitimate: int
    unlabelled: int
    fraud_value: float

    @classmethod
    def of(cls, rows: pl.DataFrame) -> Self:
        frauds, unlabelled = rows.filter(pl.col(LABEL) == 1), rows[LABEL].null_count()
        legitimate = rows.height - frauds.height - unlabelled
        return cls(rows.height, frauds.height, legitimate, unlabelled, float(frauds[LOSS].sum()))


@dataclass(frozen=True, kw_only=True)
class ShadowResult:
    against: str
    """The live model's title."""
    traffic: Tally
    left_out: int
    """Transactions that one of the two models may have learnt from."""
    live: Tally
    """The live model's alerts. Rules are left out for both models."""
    challenger: Tally
    only_live: Tally
    only_challenger: Tally
    comparison: Comparison | None
    """None until there are enough frauds. A transaction without a label counts as legitimate in it."""
    verdict: str
    caveats: tuple[str, ...]

    @classmethod
    def of(
        cls, rows: pl.DataFrame, thresholds: dict[str, float], against: str, left_out: int, notes: list[str]
    ) -> Self:
        """`rows` have both scores, the LOSS, and the label with its ORIGIN."""
        live, challenger = (pl.col(name) >= thresholds[name] for name in (LIVE, CHALLENGER))
        traffic, unreviewed = Tally.of(rows), Tally.of(rows.filter(challenger & ~live))
        comparison = None
        if min(traffic.frauds, traffic.transactions - traffic.frauds) >= MIN_FRAUDS:
            labels, positions = rows[LABEL].fill_null(0).to_numpy(), np.arange(rows.height)
            first, second = (
                ScoredRows(positions, labels, rows[name].to_numpy(), rows[LOSS].to_numpy(), 1.0, None)
                for name in (CHALLENGER, LIVE)
            )
            comparison = Comparison.of(first, second, (thresholds[CHALLENGER], thresholds[LIVE]))
        return cls(
            against=against,
            traffic=traffic,
            left_out=left_out,
            live=Tally.of(rows.filter(live)),
            challenger=Tally.of(rows.filter(challenger)),
            only_live=Tally.of(rows.filter(live & ~challenger)),
            only_challenger=unreviewed,
            comparison=comparison,
            verdict=comparison.verdict if comparison else _too_early(traffic),
            caveats=(*_label_bias(rows, traffic, unreviewed), *notes),
        )

    def table(self) -> list[tuple[str, str, str]]:
        """Each measure, then the challenger's figure and the live model's. Ranges are 95% intervals."""
        sides, alone = (self.challenger, self.live), (self.only_challenger, self.only_live)
        cells = {
            "Alerts": [f"{side.transactions:,}" for side in sides],
            "Known frauds caught": [share_words(side.frauds, self.traffic.frauds) for side in sides],
            "Known fraud among all its alerts": [share_words(s.frauds, s.transactions) for s in sides],
            "Fraud among its labelled alerts": [
                share_words(s.frauds, s.frauds + s.legitimate) for s in sides
            ],
            "Alerts that only it raised": [
                f"{s.transactions:,}: {s.frauds:,} fraud, {s.legitimate:,} legitimate, "
                f"{s.unlabelled:,} unlabelled"
                for s in alone
            ],
        }
        if self.traffic.fraud_value:
            cells["Fraud value caught"] = [f"{s.fraud_value / self.traffic.fraud_value:.0%}" for s in sides]
        if self.comparison:
            cells["Average precision"] = [
                f"{each.ap:.3f} ({each.ap_interval[0]:.3f} to {each.ap_interval[1]:.3f})"
                for each in (self.comparison.challenger, self.comparison.champion)
            ]
        return [(name, ours, theirs) for name, (ours, theirs) in cells.items()]


def share_words(hits: int, count: int) -> str:
    """
    >>> share_words(8, 10), share_words(0, 0)
    ('8 of 10, 80% (49% to 94%)', 'none known yet')
    """
    if not count:
        return "none known yet"
    low, high = share_interval(hits, count)
    return f"{hits:,} of {count:,}, {hits / count:.0%} ({max(low, 0):.0%} to {high:.0%})"


def _too_early(traffic: Tally) -> str:
    if not traffic.transactions:
        return "There is no transaction to compare them on yet."
    return (
        f"Too early to call: a verdict needs {MIN_FRAUDS} known frauds and as many other transactions. "
        f"So far there are {traffic.frauds:,} among {traffic.transactions:,}."
    )


def _label_bias(rows: pl.DataFrame, traffic: Tally, only_challenger: Tally) -> list[str]:
    decided = rows.filter(pl.col(LABEL) == 1, pl.col(ORIGIN) == LabelSource.DECISION.value).height
    if not (decided or traffic.unlabelled):
        return []
    return [
        "The labels favour the live model, because analysts see its alerts and not the challenger's. "
        f"Frauds known from an analyst's decision alone: {decided:,} of {traffic.frauds:,}. "
        f"Alerts of the challenger alone that have no label: {only_challenger.unlabelled:,}. "
        "Average precision counts a transaction without a label as legitimate."
    ]
