"""Naming the fraud patterns behind alerts as they are filed, by the same tests as a report uses."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from trustguard.data.events import Status
from trustguard.data.schema import Role
from trustguard.models.bundle import Bundle
from trustguard.models.tiers import Tier
from trustguard.reports.findings import patterns_in
from trustguard.reports.payment import ScoredTransaction
from trustguard.scoring.balances import event_of
from trustguard.scoring.results import Explanation

SEPARATOR = ", "


@dataclass(frozen=True)
class _Filed(ScoredTransaction):
    """It has its feature values without their SHAP values, which would cost more than the scoring."""

    values: Mapping[str, Any]
    known_event: tuple[bool, Status]

    def feature(self, name: str) -> float | None:
        value = self.values.get(name)
        return float(value) if isinstance(value, int | float) and math.isfinite(value) else None

    @cached_property
    def event(self) -> tuple[bool, Status]:
        return self.known_event


def patterns_of(
    bundle: Bundle, evidence: Sequence[Mapping[str, Any]], results: pl.DataFrame
) -> Iterator[str | None]:
    """For each alert, as in "Money mule, Structuring"."""
    schema, names = bundle.schema, [feature.name for feature in bundle.features.features]
    columns = [schema[role] for role in (Role.TYPE, Role.DIRECTION, Role.STATUS) if schema.has(role)]
    events: dict[tuple[Any, ...], tuple[bool, Status]] = {}
    common: dict[str, Any] = dict.fromkeys(("contributions", "reasons", "reassurances", "problems"), ())
    common |= {"threshold": bundle.threshold, "base": 0.0, "output": 0.0, "scale": "", "history_rows": None}
    common |= {"schema": schema, "model_version": "", "score_kind": bundle.score_kind}
    scores = zip(results[bundle.score_kind], results["risk_tier"], results["alert"], strict=True)
    for kept, (score, tier, alert) in zip(evidence, scores, strict=True):
        row = kept["inputs"]
        if (cells := tuple(row.get(name) for name in columns)) not in events:
            events[cells] = event_of(row, schema)
        explanation = Explanation(probability=score, tier=Tier(tier), alert=alert, transaction=row, **common)
        payment = _Filed(explanation, dict(zip(names, kept["features"], strict=True)), events[cells])
        yield SEPARATOR.join(found.label for found in patterns_in(payment)) or None


def together(*patterns: str | None) -> str | None:
    """
    >>> together("Structuring", None, "Money mule, Structuring")
    'Money mule, Structuring'
    """
    return (
        SEPARATOR.join(sorted({name for each in patterns if each for name in each.split(SEPARATOR)})) or None
    )
