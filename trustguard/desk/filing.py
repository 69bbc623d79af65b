"""Filing alerts, each transaction once, into the case that is gathering its account's."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import polars as pl
import sqlalchemy as sa

from trustguard.data.schema import CONTENT, Role
from trustguard.desk.cases import State
from trustguard.desk.evidence import evidence_of
from trustguard.desk.screening import Scored
from trustguard.desk.tables import alerts, cases, evidence, in_parts
from trustguard.errors import InputError
from trustguard.workspace.labels import identities

Row = dict[str, Any]
ALERTS_AT_ONCE = 5_000
BY_HAND = "Opened by an analyst"


@dataclass
class Draft:
    """An alert that is ready to be filed. `file` gives it its case."""

    row: int
    alert: Row
    evidence: Row
    headline: str
    new: bool = True
    stored: int | None = None
    """The number of the alert that its transaction already had."""
    case: int | None = None


@dataclass
class _Group:
    case: int | None
    drafts: list[Draft] = field(default_factory=list)


def drafted(scored: Scored, verdicts: pl.DataFrame, model: str) -> Iterator[list[Draft]]:
    """In parts that one short transaction can file. Identical payments are never parted."""
    if verdicts.height <= ALERTS_AT_ONCE:
        yield _drafts(scored, verdicts, model)
        return
    rows = scored.batch.transactions.frame[verdicts["row"]]
    parts = _content(scored, rows).hash_rows() % (verdicts.height // ALERTS_AT_ONCE + 1)
    for part in verdicts.with_columns(part=parts).partition_by("part", include_key=False):
        yield _drafts(scored, part, model)


def file(connection: sa.Connection, drafts: Sequence[Draft], at: datetime) -> None:
    """Store those that are new. A quietened alert is stored too, and joins no case."""
    _recognise(connection, drafts)
    new = [draft for draft in drafts if draft.new]
    if not new:
        return
    _gather(connection, [draft for draft in new if not draft.alert["quietened_by"]], at)
    rows = [draft.alert | {"case_number": draft.case, "filed_at": at} for draft in new]
    numbers = _inserted(connection, alerts, rows)
    kept = [draft.evidence | {"alert_number": number} for draft, number in zip(new, numbers, strict=True)]
    connection.execute(evidence.insert(), kept)


def release(connection: sa.Connection, alert_number: int, at: datetime) -> int:
    """Move a quietened alert into a case, and return its number. It still names its rule."""
    chosen = alerts.c.number == alert_number
    alert = connection.execute(alerts.select().where(chosen).with_for_update()).mappings().first()
    if alert is None or alert["case_number"]:
        raise InputError(
            "That alert is no longer among the quietened ones. Look for its account in the queue."
        )
    draft = Draft(0, dict(alert), {}, BY_HAND)
    _gather(connection, [draft], at)
    connection.execute(alerts.update().where(chosen).values(case_number=draft.case))
    return draft.case or 0


def _gather(connection: sa.Connection, drafts: Sequence[Draft], at: datetime) -> None:
    """Give each draft of one source its account's open case, or a new one."""
    if not drafts:
        return
    accounts = list({draft.alert["account"] for draft in drafts} - {None})
    query = sa.select(cases.c.gathers, cases.c.number).where(cases.c.source == drafts[0].alert["source"])
    groups: dict[str | int, _Group] = {
        account: _Group(number)
        for part in in_parts(accounts)
        for account, number in connection.execute(query.where(cases.c.gathers.in_(part)).with_for_update())
    }
    for draft in drafts:
        groups.setdefault(draft.alert["account"] or draft.row, _Group(None)).drafts.append(draft)
    grown = [
        {f"more_{k}": v for k, v in _totals(g).items()} | {"case": g.case} for g in groups.values() if g.case
    ]
    if grown:
        connection.execute(_GROWTH, grown)
    fresh = [group for group in groups.values() if group.case is None]
    for group, number in zip(fresh, _inserted(connection, cases, [_case(g, at) for g in fresh]), strict=True):
        group.case = number
    for group in groups.values():
        for draft in group.drafts:
            draft.case = group.case


def _content(scored: Scored, rows: pl.DataFrame) -> pl.DataFrame:
    """What makes two rows the same payment. Without a time and a party, it takes every input."""
    schema = scored.bundle.schema
    if schema.has(Role.TIME) and (schema.has(Role.ACCOUNT) or schema.has(Role.COUNTERPARTY)):
        return identities(rows, schema).drop(Role.ID.value).with_columns(pl.col(Role.AMOUNT.value).round(2))
    needed = scored.bundle.inputs
    told = rows.select(c.name for c in schema.columns if c in needed or c.role in CONTENT)
    return told.with_columns(pl.selectors.numeric().cast(pl.Float64))


def _drafts(scored: Scored, verdicts: pl.DataFrame, model: str) -> list[Draft]:
    bundle, positions = scored.bundle, verdicts["row"].to_numpy()
    rows, results = scored.batch.transactions.rows(positions), scored.results[positions]
    common = {"source": scored.source, "currency": bundle.schema.currency}
    common |= {"model": model, "model_version": bundle.version}
    told = identities(rows, bundle.schema).rename({Role.ID.value: "transaction_id"})
    told = told.with_columns(verdicts.drop("row"), probability=results["fraud_probability"])
    columns = told.to_dicts(), _content(scored, rows).rows(), evidence_of(bundle, rows), results["reasons"]
    return [
        Draft(
            row,
            alert
            | common
            | {"fingerprint": hashlib.blake2b(repr(content).encode(), digest_size=16).hexdigest()},
            kept,
            alert["raised_by"] or reasons or ("The model's score" if alert["by_model"] else BY_HAND),
        )
        for row, alert, content, kept, reasons in zip(positions.tolist(), *columns, strict=True)
    ]


def _recognise(connection: sa.Connection, drafts: Sequence[Draft]) -> None:
    """Among payments that look alike, an id decides; without one, each stored alert stands for one row."""
    alike, stored = defaultdict(list), defaultdict(list)
    for draft in drafts:
        alike[draft.alert["fingerprint"]].append(draft)
    query = sa.select(alerts.c.fingerprint, alerts.c.transaction_id, alerts.c.number, alerts.c.case_number)
    for part in in_parts(list(alike)):
        for row in connection.execute(query.where(alerts.c.fingerprint.in_(part)).order_by(alerts.c.copy)):
            stored[row.fingerprint].append(row)
    for fingerprint, group in alike.items():
        _pair(group, stored[fingerprint])


def _pair(drafts: list[Draft], stored: list[sa.Row]) -> None:
    by_id = {row.transaction_id: row for row in stored if row.transaction_id}
    named = {draft.alert["transaction_id"] for draft in drafts} - {None}
    unnamed = [row for row in reversed(stored) if not row.transaction_id]
    others = [row for row in reversed(stored) if row.transaction_id and row.transaction_id not in named]
    copies, seen = len(stored), set()
    for draft in drafts:
        name = draft.alert["transaction_id"]
        spare = unnamed if name or unnamed else others
        if twin := by_id.get(name) or (spare.pop() if spare and name not in seen else None):
            draft.new, draft.stored, draft.case = False, twin.number, twin.case_number
        elif name in seen:
            draft.new = False
        else:
            draft.alert["copy"], copies = copies, copies + 1
        seen.update([name] if name else [])


def expected_loss(alert: Row) -> float:
    """Where there are no amounts, every fraud costs the same."""
    return alert["probability"] * (1.0 if alert["amount"] is None else abs(alert["amount"]))


def _totals(group: _Group) -> Row:
    filed = [draft.alert for draft in group.drafts]
    return {
        "alerts": len(filed),
        "rule_alerts": sum(bool(alert["raised_by"]) for alert in filed),
        "amount": sum(abs(alert["amount"] or 0.0) for alert in filed),
        "expected_loss": sum(map(expected_loss, filed)),
        "probability": max(alert["probability"] for alert in filed),
    }


def _case(group: _Group, at: datetime) -> Row:
    worst = max(group.drafts, key=lambda draft: expected_loss(draft.alert))
    opening = {"version": 1, "state": State.OPEN, "opened_at": at, "facts": [], "headline": worst.headline}
    whose = {name: worst.alert[name] for name in ("source", "account", "currency")}
    return _totals(group) | opening | whose | {"gathers": whose["account"]}


def _inserted(connection: sa.Connection, table: sa.Table, rows: list[Row]) -> Sequence[int]:
    if not rows:
        return []
    return connection.scalars(
        table.insert().returning(table.c.number, sort_by_parameter_order=True), rows
    ).all()


_LIKELIER = sa.bindparam("more_probability", type_=sa.Double)
# The version rises, so that nobody closes a case without having seen its newest alert.
_GROWTH = (
    cases.update()
    .where(cases.c.number == sa.bindparam("case"))
    .values(
        version=cases.c.version + 1,
        probability=sa.case((cases.c.probability < _LIKELIER, _LIKELIER), else_=cases.c.probability),
        **{
            name: cases.c[name] + sa.bindparam(f"more_{name}")
            for name in ("alerts", "rule_alerts", "amount", "expected_loss")
        },
    )
)
