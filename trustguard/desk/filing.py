"""Filing each transaction's alert once, into its account's open case, and following its corrections."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import polars as pl
import sqlalchemy as sa

from trustguard.data.facts import ACCOUNT
from trustguard.data.schema import Role
from trustguard.data.values import identifier_text, nulls
from trustguard.desk.cases import State, gathering_key
from trustguard.desk.casework import CaseSession, note
from trustguard.desk.evidence import evidence_of
from trustguard.desk.screening import Scored
from trustguard.desk.tables import alerts, cases, evidence
from trustguard.errors import InputError
from trustguard.ledger.records import KEY, NO_UPLOAD
from trustguard.workspace.database import rows_where_in

Row = dict[str, Any]
BY_HAND = "Opened by an analyst"
_NAMED = {"transaction_id": Role.ID, "account": Role.ACCOUNT, "counterparty": Role.COUNTERPARTY}
_STANDING = alerts.c.withdrawn_at.is_(None)


@dataclass
class NewAlert:
    """An alert that is ready to be filed, which gives it its number and its case."""

    alert: Row
    evidence: Row
    gathers: str | None
    number: int | None = None
    case: int | None = None


@dataclass(frozen=True, kw_only=True)
class Filed:
    """What became of some transactions' alerts."""

    new: int = 0
    suppressed: int = 0
    repeated: int = 0
    """Alerts that the queue already had."""
    updated: int = 0
    """Alerts that followed a correction. `withdrawn` are those that a correction left without a cause."""
    withdrawn: int = 0
    decided: int = 0
    """Alerts whose transaction was corrected after they were decided. They keep their evidence."""


@dataclass
class _Group:
    case: int | None
    members: list[NewAlert] = field(default_factory=list)


def prepared(scored: Scored, verdicts: pl.DataFrame, model: str) -> list[NewAlert]:
    """Outside the transaction that files them, which is kept short."""
    bundle, schema, positions = scored.bundle, scored.bundle.schema, verdicts["row"].to_numpy()
    rows, results, facts = (
        scored.batch.transactions.rows(positions),
        scored.results[positions],
        scored.facts[positions],
    )

    def cells(role: Role) -> pl.Series:
        return rows[schema[role]] if schema.has(role) else nulls(pl.Float64(), rows.height)

    table = verdicts.drop("row").with_columns(
        facts[KEY],
        **{name: identifier_text(cells(role)) for name, role in _NAMED.items()},
        time=cells(Role.TIME).to_physical().cast(pl.Float64),
        amount=cells(Role.AMOUNT),
        probability=results[bundle.score_kind],
        headline=results["reasons"],
    )
    common = {
        "product": scored.product,
        "currency": schema.currency,
        "model": model,
        "model_version": bundle.version,
    }
    return [
        NewAlert(alert | common | {"headline": _headline(alert)}, kept, account)
        for alert, kept, account in zip(
            table.to_dicts(), evidence_of(bundle, rows), facts[ACCOUNT], strict=True
        )
    ]


def standing(connection: sa.Connection, product: str, keys: Collection[int]) -> list[sa.Row]:
    """The alerts of these transactions that have not been withdrawn."""
    query = sa.select(alerts.c.key, *(column for column in alerts.c if column is not alerts.c.key))
    return rows_where_in(connection, query.where(alerts.c.product == product, _STANDING), alerts.c.key, keys)


def is_by_hand(alert: Any) -> bool:
    return not (alert.by_model or alert.raised_by)


def file(
    session: CaseSession,
    ready: Sequence[NewAlert],
    stored: Sequence[sa.Row],
    corrected: Collection[int] = (),
    upload: int = NO_UPLOAD,
) -> Filed:
    """`stored` are the standing alerts of these transactions, and of those whose keys are in `corrected`.

    A suppressed alert is stored too, and joins no case.
    """
    by_key = {new.alert[KEY]: new for new in ready}
    stale: list[sa.Row] = []
    followed, decided = [], 0
    for old in stored:
        new = by_key.get(old.key)
        if old.key in corrected and old.outcome:
            decided += 1
            note(
                session,
                old.case_number,
                f"corrected the transaction of alert {old.number} after its decision",
            )
        elif old.key in corrected and (new is None or new.gathers != gathering_key(old.account)):
            stale.append(old)
            continue
        elif old.key in corrected and new:
            followed.append(new)
        if new:
            new.number, new.case = old.number, old.case_number
    withdraw(session, stale, "corrected")
    _follow(session, followed)
    fresh = [new for new in ready if new.number is None]
    _insert(session, fresh, upload)
    moved = {old.key for old in stale} & by_key.keys()
    queued = [new.case is not None for new in fresh if new.alert[KEY] not in moved]
    return Filed(
        new=sum(queued),
        suppressed=len(queued) - sum(queued),
        repeated=len(ready) - len(fresh) - len(followed),
        updated=len(followed) + len(moved),
        withdrawn=len(stale) - len(moved),
        decided=decided,
    )


def withdraw(session: CaseSession, stored: Sequence[sa.Row], cause: str) -> None:
    """The alerts stay on record. A case that is left with none closes, unless it has a dispute or an STR."""
    if stored:
        chosen = (
            alerts.update().where(alerts.c.number == sa.bindparam("chosen")).values(withdrawn_at=session.at)
        )
        session.connection.execute(chosen, [{"chosen": alert.number} for alert in stored])
        _recount(
            session,
            [(a.case_number, f"withdrew alert {a.number}, as its transaction was {cause}") for a in stored],
        )


def release(session: CaseSession, alert_number: int) -> int:
    """Move a suppressed alert into a case, and return its number. It still names its rule."""
    chosen = alerts.c.number == alert_number
    alert = session.connection.execute(alerts.select().where(chosen, _STANDING)).mappings().first()
    if alert is None or alert["case_number"]:
        raise InputError(
            "That alert is no longer among the suppressed ones. Look for its account in the queue."
        )
    released = NewAlert({**alert, "headline": BY_HAND}, {}, gathering_key(alert["account"]))
    _gather(session, [released])
    session.connection.execute(alerts.update().where(chosen).values(case_number=released.case))
    return released.case or 0


def expected_loss(alert: Any) -> float:
    """Where there are no amounts, every fraud costs the same."""
    return alert["probability"] * (1.0 if alert["amount"] is None else abs(alert["amount"]))


def _headline(alert: Row) -> str:
    return alert["raised_by"] or alert["headline"] or ("The model's score" if alert["by_model"] else BY_HAND)


def _insert(session: CaseSession, fresh: Sequence[NewAlert], upload: int) -> None:
    if not fresh:
        return
    _gather(session, [new for new in fresh if not new.alert["suppressed_by"]])
    rows = [new.alert | {"case_number": new.case, "filed_at": session.at, "upload": upload} for new in fresh]
    for new, number in zip(fresh, _inserted(session.connection, alerts, rows), strict=True):
        new.number = number
    session.connection.execute(
        evidence.insert(), [new.evidence | {"alert_number": new.number} for new in fresh]
    )


def _follow(session: CaseSession, followed: Sequence[NewAlert]) -> None:
    if not followed:
        return
    events = [(new.case, f"corrected the transaction of alert {new.number}") for new in followed]
    _gather(session, [new for new in followed if new.case is None and not new.alert["suppressed_by"]])
    session.connection.execute(
        alerts.update().where(alerts.c.number == sa.bindparam("chosen")),
        [new.alert | {"case_number": new.case, "chosen": new.number} for new in followed],
    )
    session.connection.execute(
        evidence.update().where(evidence.c.alert_number == sa.bindparam("chosen")),
        [new.evidence | {"chosen": new.number} for new in followed],
    )
    _recount(session, events)


def _recount(session: CaseSession, events: list[tuple[int | None, str]]) -> None:
    """Tell each case what happened to its alerts, and add them up again."""
    connection, left = session.connection, {number: list[Row]() for number, _ in events if number}
    for number, action in events:
        if number:
            note(session, number, action)
    query = sa.select(*alerts.c["case_number", "probability", "amount", "raised_by", "headline"]).where(
        _STANDING
    )
    for alert in rows_where_in(connection, query, alerts.c.case_number, left):
        left[alert.case_number].append(alert._asdict())
    for case in rows_where_in(connection, cases.select(), cases.c.number, left):
        values = _totals(left[case.number]) | {"version": case.version + 1}
        if left[case.number]:
            values["headline"] = max(left[case.number], key=expected_loss)["headline"] or case.headline
        elif not (case.due_on or case.str_recommended_by):
            values |= {"state": State.CLOSED, "closed_at": session.at, "gathers": None}
        connection.execute(cases.update().where(cases.c.number == case.number), values)


def _gather(session: CaseSession, members: Sequence[NewAlert]) -> None:
    """Give each alert of one product its account's open case, or a new one."""
    if not members:
        return
    query = sa.select(cases.c.gathers, cases.c.number).where(cases.c.product == members[0].alert["product"])
    accounts = list({new.gathers for new in members} - {None})
    found = rows_where_in(session.connection, query, cases.c.gathers, accounts)
    groups: dict[str | int, _Group] = {account: _Group(number) for account, number in found}
    for position, new in enumerate(members):
        groups.setdefault(new.gathers or position, _Group(None)).members.append(new)
    grown = [
        {f"more_{name}": value for name, value in _totals([new.alert for new in group.members]).items()}
        | {"case": group.case}
        for group in groups.values()
        if group.case
    ]
    if grown:
        session.connection.execute(_GROWTH, grown)
    fresh = [group for group in groups.values() if group.case is None]
    opened = [_case(group, session.at) for group in fresh]
    for group, number in zip(fresh, _inserted(session.connection, cases, opened), strict=True):
        group.case = number
    for group in groups.values():
        for new in group.members:
            new.case = group.case


def _totals(filed: Sequence[Row]) -> Row:
    return {
        "alerts": len(filed),
        "rule_alerts": sum(bool(alert["raised_by"]) for alert in filed),
        "amount": sum(abs(alert["amount"] or 0.0) for alert in filed),
        "expected_loss": sum(map(expected_loss, filed)),
        "probability": max((alert["probability"] for alert in filed), default=0.0),
    }


def _case(group: _Group, at: datetime) -> Row:
    worst = max(group.members, key=lambda new: expected_loss(new.alert))
    opening = {"version": 1, "state": State.OPEN, "opened_at": at, "facts": [], "gathers": worst.gathers}
    about = {name: worst.alert[name] for name in ("product", "account", "currency", "headline")}
    return _totals([new.alert for new in group.members]) | opening | about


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
