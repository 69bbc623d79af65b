"""Which scored transactions become alerts, and with what verdict, after the rules and lists."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from trustguard.data.display import column_label
from trustguard.data.identity import Mask
from trustguard.desk.fields import ON_LIST, SCORE, fields_of, history_rules
from trustguard.desk.lists import Listed, ListName
from trustguard.desk.rules import Effect, Rule, fields_read_by, where_each_holds
from trustguard.features.entities import Entity
from trustguard.features.history import LIMIT_COLUMNS, PREFIX
from trustguard.models.bundle import Bundle
from trustguard.scoring.batch import Batch
from trustguard.scoring.verdicts import Recommendation, Verdict, model_action, worst

SEPARATOR = "; "
_VERDICTS = {"row": pl.Int64, "by_model": pl.Boolean, "urgency": pl.Int64} | dict.fromkeys(
    ("action", "raised_by", "suppressed_by", "overruled"), pl.String
)
_NO_ALERTS = pl.DataFrame(schema=_VERDICTS)
_LISTS = {ListName.BLOCK: Effect.DECLINE, ListName.WATCH: Effect.REVIEW, ListName.ALLOW: Effect.SUPPRESS}
_URGENCY = {Effect.REVIEW: 0, Effect.HOLD: 1000, Effect.DECLINE: 2000}


@dataclass(frozen=True)
class Hit:
    """A rule that holds, or a list that has one of a transaction's entities."""

    title: str
    effect: Effect
    priority: int = 0
    by_list: bool = False

    @property
    def urgency(self) -> int:
        return _URGENCY[self.effect] + self.priority


@dataclass(frozen=True)
class Scored:
    """Transactions of one product, as one model saw and scored them."""

    product: str
    bundle: Bundle
    batch: Batch
    results: pl.DataFrame
    """What `scoring.scores.score_batch` gave."""
    facts: pl.DataFrame
    """Each row's key and facts."""
    listed: Listed = field(default_factory=dict)


def look_at_history(rules: Sequence[Rule], bundle: Bundle) -> bool:
    return bool(rules) and any(name.startswith(PREFIX) for name in _columns_read_by(rules, bundle))


def entities_read_by(rules: Sequence[Rule], bundle: Bundle) -> list[Entity]:
    offered = history_rules(bundle) if rules else None
    read = {condition.field.rpartition(": ")[0] for rule in rules for condition in rule.conditions}
    return [entity for entity in offered.entities if entity.name in read] if offered else []


def limits_read_by(rules: Sequence[Rule], bundle: Bundle) -> set[str]:
    return {name for name in _columns_read_by(rules, bundle) if name in LIMIT_COLUMNS}


def list_flags_read_by(rules: Sequence[Rule], bundle: Bundle) -> set[str]:
    return {name for name in _columns_read_by(rules, bundle) if name.startswith(ON_LIST)}


def list_flags(names: Collection[str], listed: Listed, height: int) -> Iterator[pl.Series]:
    for name in names:
        wanted, _, column = name.removeprefix(ON_LIST).partition(":")
        found = [rows for (on, its), rows in listed.items() if on == wanted and column in ("", its)]
        yield pl.Series(name, np.any([np.zeros(height, bool), *found], axis=0))


def decide(by_model: Recommendation, hits: Sequence[Hit]) -> dict[str, Any]:
    """The one order of precedence.

    The block and watch lists always count. A rule counts unless one of a higher priority suppresses it. The
    model counts unless something suppresses it and nothing else raises an alert. The worst that counts wins.
    """
    quiet = [hit for hit in hits if hit.effect is Effect.SUPPRESS]
    least = max((hit.priority for hit in quiet), default=0)
    loud = sorted((hit for hit in hits if hit not in quiet), key=lambda hit: (-hit.urgency, not hit.by_list))
    raised = [hit for hit in loud if hit.by_list or hit.priority >= least]
    suppressed = bool(quiet and not raised)
    return {
        "by_model": by_model is not Recommendation.ALLOW,
        "urgency": raised[0].urgency if raised else 0,
        "action": (
            Recommendation.ALLOW if suppressed else worst(by_model, *(h.effect for h in raised))
        ).value,
        "raised_by": _titles(raised),
        "suppressed_by": _titles(quiet) if suppressed else None,
        "overruled": _titles(loud) if suppressed else None,
    }


def screen(scored: Scored, rules: Sequence[Rule]) -> pl.DataFrame:
    """Each alert's `row` (from 0), and what `decide` says of it. A suppressed alert is among them."""
    results, kind = scored.results, scored.bundle.score_kind
    if not (rules or scored.listed or results["alert"].any()):
        return _NO_ALERTS
    hits, masks = _hits(scored, rules)
    loud = [mask for hit, mask in zip(hits, masks, strict=True) if hit.effect is not Effect.SUPPRESS]
    alerting = np.any([results["alert"].to_numpy() == 1, *loud], axis=0)
    rows = np.flatnonzero(alerting & ~scored.batch.read.unreadable.to_numpy())
    if not len(rows):
        return _NO_ALERTS
    # Rows with the same tier and the same hits have the same verdict, so each such kind is decided once.
    tiers = results["risk_tier"].gather(rows)
    causes = np.column_stack(
        [tiers.rank("dense").to_numpy().astype(np.uint8), *(mask[rows] for mask in masks)]
    )
    kinds, first, kind_of = np.unique(causes, axis=0, return_index=True, return_inverse=True)
    decided = [
        {"row": 0} | decide(model_action(tiers[int(example)], kind), list(compress(hits, held[1:])))
        for held, example in zip(kinds, first, strict=True)
    ]
    return pl.DataFrame(decided, _VERDICTS)[kind_of.ravel()].replace_column(0, pl.Series("row", rows))


def verdict_of(alert: Any) -> Verdict:
    """From a row of `screen`, or a stored alert as a mapping."""
    return Verdict(Recommendation(alert["action"]), alert["raised_by"], alert["suppressed_by"])


def _hits(scored: Scored, rules: Sequence[Rule]) -> tuple[list[Hit], list[Mask]]:
    """Each list and rule, and the rows that it holds for."""
    labels = {column.name: column_label(column) for column in scored.bundle.schema.columns if scored.listed}
    hits = [
        Hit(f"{labels.get(column, column)} on the {name} list", _LISTS[name], by_list=True)
        for name, column in scored.listed
    ]
    hits += [Hit(rule.title, rule.effect, rule.priority) for rule in rules]
    matches = [np.concatenate(parts) for parts in zip(*_matches(scored, rules), strict=True)] if rules else []
    return hits, [*scored.listed.values(), *matches]


def _titles(hits: Sequence[Hit]) -> str | None:
    return SEPARATOR.join(hit.title for hit in hits) or None


def _columns_read_by(rules: Sequence[Rule], bundle: Bundle) -> set[str]:
    return {name for field in fields_read_by(rules, fields_of(bundle)) for name in field.columns}


def _matches(scored: Scored, rules: Sequence[Rule]) -> Iterator[list[Mask]]:
    fields, probability = fields_of(scored.bundle), scored.results[scored.bundle.score_kind].alias(SCORE)
    transactions = scored.batch.transactions
    counted = transactions.limits(limits_read_by(rules, scored.bundle))
    counted += list_flags(list_flags_read_by(rules, scored.bundle), scored.listed, len(probability))
    counted += [probability] if SCORE in _columns_read_by(rules, scored.bundle) else []
    whole = [(np.arange(len(probability)), transactions.frame)]
    for rows, chunk in transactions.chunks() if look_at_history(rules, scored.bundle) else whole:
        own = [cells if len(rows) == len(cells) else cells[rows] for cells in counted]
        chunk = chunk.with_columns_seq(own) if own else chunk
        yield where_each_holds(rules, chunk, fields)
