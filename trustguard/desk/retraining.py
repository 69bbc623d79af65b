"""A plain statement of whether to retrain, from drift and from what analysts have confirmed."""

from dataclasses import dataclass
from enum import StrEnum

from trustguard.desk.drift import DRIFTED, MIN_ROWS, WATCH, Drift, Shift
from trustguard.desk.workload import Verdicts
from trustguard.models.evaluation.metrics import share_interval

MIN_DECISIONS = 30
TOLERATED_SHARE = 0.8
_MAX_NAMED = 3
POLICY = (
    f"Retrain when a steady feature, or the score alone, has shifted by {DRIFTED} or more, or when "
    f"{MIN_DECISIONS} or more outcomes put precision or recall clearly below {TOLERATED_SHARE:.0%} of the "
    "test's."
)


class Advice(StrEnum):
    RETRAIN = "Retrain the model"
    WATCH = "No need to retrain yet, but keep watching"
    KEEP = "No need to retrain"
    UNKNOWN = "Too little traffic to judge"


@dataclass(frozen=True)
class Statement:
    advice: Advice
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Recall:
    """The known frauds among recent transactions that the model did not learn from."""

    caught: int
    frauds: int
    tested: float
    """The share that it caught in its test."""

    @property
    def words(self) -> str:
        return (
            f"Of {self.frauds:,} recent known frauds, {self.caught / self.frauds:.0%} raised an alert, "
            f"against {self.tested:.0%} in the model's test."
        )


def statement(
    drift: Drift | None, verdicts: Verdicts, tested_precision: float | None, recall: Recall | None = None
) -> Statement:
    drifted, moving = (drift.beyond(mark) if drift else [] for mark in (DRIFTED, WATCH))
    judged = verdicts.decided >= MIN_DECISIONS
    imprecise = _falls_short(verdicts.frauds, verdicts.decided, tested_precision or 0)
    misses = (recall.words,) if recall and _falls_short(recall.caught, recall.frauds, recall.tested) else ()
    against = "" if tested_precision is None else f", against {tested_precision:.0%} in its test"
    if drift is None:
        traffic = f"Drift needs at least {MIN_ROWS} recent transactions."
    elif moving:
        traffic = f"Traffic has {'drifted' if drifted else 'moved a little'}: {_named(drifted or moving)}."
    elif drift.scores.index >= WATCH:
        moving = [drift.scores]
        traffic = (
            f"Traffic is steady. The score has moved ({drift.scores.index:.2f}) with features that move by "
            f"themselves, most of all '{drift.features[0].label}'. If recent files had no labels, score them "
            "again once they do."
        )
    elif drift.excess_alerts:
        traffic = "No single feature has drifted."
    else:
        traffic = "Recent traffic looks like the traffic that the model was calibrated on."
    decisions = (
        f"Of its {verdicts.decided:,} alerts with a known outcome, {verdicts.precision:.0%} were fraud"
        f"{against}."
        if judged
        else f"Judging its precision takes {MIN_DECISIONS} alerts with a known outcome, "
        f"and it has {verdicts.decided}."
    )
    excess = (drift.excess_alerts,) if drift and drift.excess_alerts else ()
    quiet = Advice.WATCH if moving or excess else Advice.KEEP if drift else Advice.UNKNOWN
    advice = Advice.RETRAIN if drifted or imprecise or misses else quiet
    return Statement(advice, (*misses, *excess, traffic, decisions))


def _falls_short(hits: int, count: int, tested: float) -> bool:
    return count >= MIN_DECISIONS and share_interval(hits, count)[1] < TOLERATED_SHARE * tested


def _named(shifts: list[Shift]) -> str:
    more = f"; and {len(shifts) - _MAX_NAMED} more" if len(shifts) > _MAX_NAMED else ""
    return "; ".join(f"{shift.label} ({shift.index:.2f})" for shift in shifts[:_MAX_NAMED]) + more
