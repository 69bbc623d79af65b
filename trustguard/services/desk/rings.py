"""Rings, the graph around a case or an entity, and the cases that belong together."""

from dataclasses import dataclass

import polars as pl

from trustguard.data.facts import COUNTERPARTY, INCOMING
from trustguard.data.schema import Schema
from trustguard.desk.rings.cache import cached_survey
from trustguard.desk.rings.flows import party_columns
from trustguard.desk.rings.linked_cases import LinkedCase, linked_cases
from trustguard.desk.rings.network import Network, Payment, network_around
from trustguard.desk.rings.survey import SURVEYED_DAYS, Survey
from trustguard.features.entity_names import EntityKind, EntityName
from trustguard.features.history import DAY
from trustguard.ledger.records import KEY
from trustguard.ledger.snapshot import Snapshot
from trustguard.services.context import Clearance, Context
from trustguard.services.desk.cases import CaseFile, model_of
from trustguard.services.history import history_of
from trustguard.services.scoring.scorers import list_scorers

_STEP = SURVEYED_DAYS // 2 * DAY


@dataclass(frozen=True)
class CaseLinks:
    survey: Survey
    network: Network
    cases: list[LinkedCase]


def links_of_case(context: Context, file: CaseFile, *, wait: bool = True) -> CaseLinks | None:
    """None without an account, or without payments to follow."""
    context.require(Clearance.ANALYST)
    schema, case = model_of(context, file.alerts[0]).schema, file.case
    history, account = (
        history_of(context, case.product, schema),
        EntityName.of(EntityKind.ACCOUNT, case.account),
    )
    standing = [alert for alert in file.alerts if not alert.withdrawn_at]
    facts = history.facts(pl.col(KEY).is_in([alert.key for alert in standing]))
    survey = account and cached_survey(history, _surveyed_until(history, facts["time"]), wait=wait)
    if not (account and survey):
        return None
    column, incoming = party_columns(schema).get(COUNTERPARTY), set(facts.filter(INCOMING)[KEY])
    payments = [
        Payment(other, alert.key in incoming, abs(alert.amount or 0))
        for alert in standing
        if column and (other := EntityName.of(column.kind, alert.counterparty)) and other != account
    ]
    network = network_around(survey, account, payments)
    others = list(dict.fromkeys(payment.other for payment in payments))
    with context.workspace.reading() as connection:
        return CaseLinks(
            survey, network, linked_cases(connection, survey, case, account, others, network.rings)
        )


def survey_of_product(context: Context, product: str) -> Survey | None:
    """By the columns of its live model, or else of its latest transactions."""
    context.require(Clearance.ANALYST)
    stored = history_of(context, product, Schema(())).parts
    latest = stored[-1].schema if stored else None
    schema = next((s.bundle.schema for s in list_scorers(context) if s.live and s.product == product), latest)
    return cached_survey(history_of(context, product, schema), None, wait=True) if schema else None


def _surveyed_until(history: Snapshot, times: pl.Series) -> float | None:
    """An old case is shown among the payments of its own time. Cases of one quarter share a survey."""
    last = times.drop_nulls().to_numpy().max(initial=float("-inf"))
    if not times.count() or last > (history.latest_time or 0) - 1.5 * _STEP:
        return None
    return float((last + _STEP / 2) // _STEP + 1) * _STEP
