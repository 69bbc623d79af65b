"""The unclosed cases that have a payee, a device or a ring in common with one case."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl
import sqlalchemy as sa

from trustguard.desk.cases import Case, State, get
from trustguard.desk.rings.finding import Ring
from trustguard.desk.rings.survey import Survey, among
from trustguard.desk.tables import alerts, cases
from trustguard.features.entity_names import EntityKind, EntityName, spelt

MAX_LINKED = 50


@dataclass(frozen=True)
class LinkedCase:
    case: Case
    link: str
    """What the two have in common, in words."""


def linked_cases(
    connection: sa.Connection,
    survey: Survey,
    case: Case,
    account: EntityName,
    counterparties: Sequence[EntityName],
    rings: Sequence[Ring],
) -> list[LinkedCase]:
    """The closest links first. A hub links nothing: everyone pays the electricity company."""
    others = [name for name in counterparties if survey.number_of(name, payee=True) not in survey.hubs]
    kind = counterparties[0].kind if counterparties else EntityKind.ACCOUNT
    filed = _unclosed_alerts(connection, case)
    holders, parties = spelt(EntityKind.ACCOUNT, filed["account"]), spelt(kind, filed["counterparty"])
    found: dict[int, str] = {}

    def link(column: pl.Series, names: Iterable[EntityName], words: str) -> None:
        for number in filed.filter(column.is_in([name.value for name in names]))["case"].unique().sort():
            found.setdefault(number, words)

    for other in others:
        link(parties, [other], f"Also deals with {other.label}")
    if survey.one_space:
        link(holders, others, "Its account is this case's counterparty")
        link(parties, [account], "Its counterparty is this case's account")
    own = survey.shares.filter(among("payer", [survey.number_of(account) or 0]))["tie"]
    for tie, name in survey.named(own).items():
        sharers = survey.shares.filter(among("tie", [tie]))["payer"]
        link(holders, survey.named(sharers).values(), f"Shares {name.kind} {name.label}")
    members = [member for ring in rings for member in ring.members]
    link(holders, survey.named(survey.ours(members)).values(), "Its account is in the ring")
    link(parties, survey.named(members).values(), "Deals with the ring")
    return [LinkedCase(get(connection, number), words) for number, words in list(found.items())[:MAX_LINKED]]


def _unclosed_alerts(connection: sa.Connection, case: Case) -> pl.DataFrame:
    query = (
        sa.select(alerts.c.case_number, alerts.c.account, alerts.c.counterparty)
        .join(cases, cases.c.number == alerts.c.case_number)
        .where(
            cases.c.state.in_([State.OPEN, State.ESCALATED]),
            cases.c.product == case.product,
            cases.c.number != case.number,
            alerts.c.withdrawn_at.is_(None),
        )
    )
    types = {"case": pl.Int64, "account": pl.String, "counterparty": pl.String}
    return pl.DataFrame(list(map(tuple, connection.execute(query))), types, orient="row")
