"""Filing each transaction's alert once, into its account's open case, and following its corrections."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import polars as pl
import sqlalchemy as sa

from trustguard.data.events import Status
from trustguard.data.facts import ACCOUNT, STATUS
from trustguard.data.schema import Role
from trustguard.data.values import identifier_text, nulls
from trustguard.desk.cases import State, gathering_key
from trustguard.desk.casework import CaseSession, note
from trustguard.desk.evidence import evidence_of
from trustguard.desk.patterns import patterns_of, together
from trustguard.desk.screening import Scored
from trustguard.desk.tables import alerts, cases, evidence
from trustguard.errors import InputError
from trustguard.ledger.records import KEY, NO_UPLOAD
from trustguard.scoring.verdicts import Recommendation, worst
from trustguard.scoring.words import without_unknowns
from trustguard.workspace.database import rows_where_in

Row = dict[str, Any]
BY_HAND = "Opened by an analyst"
_NAMED = {"transaction_id": Role.ID, "account": Role.ACCOUNT, "counterparty": Role.COUNTERPARTY}
_STANDING = alerts.c.withdrawn_at.is_(None)
_SUMS = ("alerts", "rule_alerts", "amount", "expected_loss", "stake")
_TOTALS = (*_SUMS, "urgency", "largest_stake", "headline", "probability", "action", "pattern")
_ADDED_UP = (
    *("probability", "amount", "moved", "raised_by", "headline"),
    *("urgency", "action", "pattern", "released_at"),
)
# The version rises, so that nobody closes a case without having seen its newest alert.
_GROWTH = cases.update().where(cases.c.number == sa.bindparam("case")).values(version=cases.c.version + 1)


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
    """Alerts that the queue already had. One that is suppressed again counts as `suppressed`."""
    updated: int = 0
    """Alerts that followed a correction or a stricter rule. `withdrawn` ones were left without a cause."""
    withdrawn: int = 0
    decided: int = 0
    """Alerts whose transaction was corrected after they were decided. They keep their evidence."""


@dataclass
class _Group:
    case: int | None
    totals: Row | None = None
    """What the case holds so far."""
    members: list[NewAlert] = field(default_factory=list)


def prepared(scored: Scored, verdicts: pl.DataFrame, model: str, *, in_time: bool = False) -> list[NewAlert]:
    """Outside the transaction that files them, which is kept short.

    `in_time` says that the payment system waits for the verdict, so that a decline moves no money.
    """
    bundle, schema, positions = scored.bundle, scored.bundle.schema, verdicts["row"].to_numpy()
    rows, results, facts = (
        scored.batch.transactions.rows(positions),
        scored.results[positions],
        scored.facts[positions],
    )

    def cells(role: Role) -> pl.Series:
        return rows[schema[role]] if schema.has(role) else nulls(pl.Float64(), rows.height)

    stopped = (verdicts["action"] == Recommendation.DECLINE.value) & in_time
    evidences = evidence_of(bundle, rows)
    table = verdicts.drop("row", "overruled").with_columns_seq(
        facts[KEY],
        moved=(facts[STATUS].fill_null(Status.SETTLED.value) == Status.SETTLED.value) & ~stopped,
        pattern=pl.Series(list(patterns_of(bundle, evidences, results)), dtype=pl.String),
        **{name: identifier_text(cells(role)) for name, role in _NAMED.items()},
        time=cells(Role.TIME).to_physical().cast(pl.Float64),
        amount=cells(Role.AMOUNT),
        probability=results[bundle.score_kind],
        headline=results["reasons"].zip_with(results["alert"], verdicts["overruled"]),
    )
    common = {
        "product": scored.product,
        "currency": schema.currency,
        "model": model,
        "model_version": bundle.version,
    }
    return [
        NewAlert(alert | common | _told(alert), kept, account)
        for alert, kept, account in zip(table.to_dicts(), evidences, facts[ACCOUNT], strict=True)
    ]


def standing(connection: sa.Connection, product: str, keys: Collection[int]) -> list[sa.Row]:
    """The alerts of these transactions that have not been withdrawn."""
    if not len(keys):
        return []
    query = sa.select(alerts.c.key, *(column for column in alerts.c if column is not alerts.c.key))
    return rows_where_in(connection, query.where(alerts.c.product == product, _STANDING), alerts.c.key, keys)


def is_by_hand(alert: Any) -> bool:
    return not (alert.by_model or alert.raised_by or alert.suppressed_by)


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
    followed, stricter, decided = [], [], 0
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
        elif new and _is_stricter(new.alert, old, by_call=upload == NO_UPLOAD):
            stricter.append(new)
        if new:
            new.number, new.case = old.number, old.case_number
    withdraw(session, stale, "corrected")
    _follow(session, followed, "corrected the transaction of alert {}")
    _follow(session, stricter, "scored alert {} again, with a stricter verdict")
    followed += stricter
    again = {new.alert[KEY] for new in ready if new.number and new.case is None} - {*corrected}
    fresh = [new for new in ready if new.number is None]
    _insert(session, fresh, upload)
    moved = {old.key for old in stale} & by_key.keys()
    queued = [new.case is not None for new in fresh if new.alert[KEY] not in moved]
    return Filed(
        new=sum(queued),
        suppressed=len(queued) - sum(queued) + len(again),
        repeated=len(ready) - len(fresh) - len(followed) - len(again),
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
        recount(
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
    opened = {"action": Recommendation.REVIEW.value, "headline": BY_HAND}
    released = NewAlert({**alert, **opened}, {}, gathering_key(alert["account"]))
    _gather(session, [released])
    session.connection.execute(alerts.update().where(chosen).values(case_number=released.case, **opened))
    return released.case or 0


def expected_loss(alert: Row) -> float:
    return alert["probability"] * _size(alert) if alert["moved"] else 0.0


def stake(alert: Row) -> float:
    """A rule's alert counts in full, whatever the model thinks of it."""
    return _size(alert) * (1.0 if alert["raised_by"] else alert["probability"])


def _size(alert: Row) -> float:
    """Where there are no amounts, every fraud costs the same."""
    return 1.0 if alert["amount"] is None else abs(alert["amount"])


def _is_stricter(new: Row, old: sa.Row, *, by_call: bool) -> bool:
    """Whether a repeated transaction's alert takes its new verdict. A caller acts on that one."""
    if old.outcome or old.released_at or not (new["raised_by"] or (by_call and new["by_model"])):
        return False
    return worst(new["action"], old.action) != old.action


def _told(alert: Row) -> Row:
    if not (alert["by_model"] or alert["raised_by"] or alert["suppressed_by"]):
        return {"headline": BY_HAND, "pattern": None}
    reasons = without_unknowns(alert["headline"] or "")
    return {"headline": "; ".join(filter(None, (alert["raised_by"], reasons))) or "The model's score"}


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


def _follow(session: CaseSession, followed: Sequence[NewAlert], event: str) -> None:
    if not followed:
        return
    events = [(new.case, event.format(new.number)) for new in followed]
    _gather(session, [new for new in followed if new.case is None and not new.alert["suppressed_by"]])
    session.connection.execute(
        alerts.update().where(alerts.c.number == sa.bindparam("chosen")),
        [new.alert | _in_case(new) | {"chosen": new.number} for new in followed],
    )
    session.connection.execute(
        evidence.update().where(evidence.c.alert_number == sa.bindparam("chosen")),
        [new.evidence | {"chosen": new.number} for new in followed],
    )
    recount(session, events)


def _in_case(new: NewAlert) -> Row:
    """An alert that a rule would now suppress stays in its case."""
    action = worst(new.alert["action"], Recommendation.REVIEW) if new.case else new.alert["action"]
    return {"case_number": new.case, "action": str(action)}


def recount(session: CaseSession, events: Sequence[tuple[int | None, str]], text: str = "") -> None:
    """Tell each case what happened to its alerts, and add them up again."""
    for number, action in events:
        if number:
            note(session, number, action, text)
    add_up(session, {number for number, _ in events if number})


def add_up(session: CaseSession, numbers: Collection[int]) -> None:
    connection, left = session.connection, {number: list[Row]() for number in numbers}
    query = sa.select(alerts.c.case_number, *alerts.c[_ADDED_UP]).where(_STANDING).order_by(alerts.c.number)
    for alert in rows_where_in(connection, query, alerts.c.case_number, left):
        left[alert.case_number].append(alert._asdict())
    for case in rows_where_in(connection, cases.select(), cases.c.number, left):
        values = _totals(map(_share, left[case.number])) | {"version": case.version + 1}
        values["headline"] = values["headline"] or case.headline
        if not (left[case.number] or case.due_on or case.str_recommended_by):
            values |= {"state": State.CLOSED, "closed_at": session.at, "gathers": None}
        connection.execute(cases.update().where(cases.c.number == case.number), values)


def _gather(session: CaseSession, members: Sequence[NewAlert]) -> None:
    """Give each alert of one product its account's open case, or a new one."""
    if not members:
        return
    query = sa.select(*cases.c["gathers", "number", *_TOTALS])
    query = query.where(cases.c.product == members[0].alert["product"])
    accounts = list({new.gathers for new in members} - {None})
    found = rows_where_in(session.connection, query, cases.c.gathers, accounts)
    groups: dict[str | int, _Group] = {row.gathers: _Group(row.number, row._asdict()) for row in found}
    for position, new in enumerate(members):
        groups.setdefault(new.gathers or position, _Group(None)).members.append(new)
    grown = [
        _totals([group.totals, *(_share(new.alert) for new in group.members)]) | {"case": group.case}
        for group in groups.values()
        if group.totals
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


def _share(alert: Row) -> Row:
    """The totals of a case that has only this alert. Once its payment is released, it is one to review."""
    released = bool(alert.get("released_at"))
    return {
        "alerts": 1,
        "rule_alerts": int(bool(alert["raised_by"])),
        "amount": abs(alert["amount"] or 0.0) if alert["moved"] else 0.0,
        "expected_loss": expected_loss(alert),
        "stake": stake(alert),
        "largest_stake": stake(alert),
        "urgency": 0 if released else alert["urgency"],
        "action": Recommendation.REVIEW if released else alert["action"],
        **{name: alert[name] for name in ("probability", "headline", "pattern")},
    }


def _totals(shares: Iterable[Row]) -> Row:
    """Totals add up to totals, so a case can take a new alert without reading its earlier ones."""
    parts = list(shares)
    nothing = {"urgency": 0, "largest_stake": 0.0, "headline": None}
    leader = max(parts, key=lambda part: (part["urgency"], part["largest_stake"]), default=nothing)
    return {
        **{name: sum(part[name] for part in parts) for name in _SUMS},
        **{name: leader[name] for name in nothing},
        "probability": max((part["probability"] for part in parts), default=0.0),
        "action": worst(Recommendation.REVIEW, *{part["action"] for part in parts}).value,
        "pattern": together(*(part["pattern"] for part in parts)),
    }


def _case(group: _Group, at: datetime) -> Row:
    first = group.members[0]
    opening = {"version": 1, "state": State.OPEN, "opened_at": at, "facts": [], "gathers": first.gathers}
    about = {name: first.alert[name] for name in ("product", "account", "currency")}
    return _totals(_share(new.alert) for new in group.members) | opening | about


def _inserted(connection: sa.Connection, table: sa.Table, rows: list[Row]) -> Sequence[int]:
    if not rows:
        return []
    return connection.scalars(
        table.insert().returning(table.c.number, sort_by_parameter_order=True), rows
    ).all()
