"""What a report states about a transaction and its score."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from trustguard.data.display import clipped, column_label, moment, money, readable
from trustguard.data.events import has_direction
from trustguard.data.masking import masked, masked_values
from trustguard.data.schema import BALANCES, SHARED_ROLES, Column, Kind, Role, Schema
from trustguard.reports.payment import ScoredTransaction
from trustguard.reports.results import Fact, Score, ScoreEffect
from trustguard.scoring.results import Explanation

SHOWN_EFFECTS = 9
MAX_NUMBERS = 6
MAX_VALUE_LENGTH = 160
_LEADING_ROLES = (Role.ID, Role.TIME, Role.TYPE, Role.AMOUNT, Role.ACCOUNT, Role.COUNTERPARTY)
_BALANCE_ORDER = (Role.BALANCE_BEFORE, Role.BALANCE_AFTER, *BALANCES[1::2])


def subject_line(explanation: Explanation, edited_from: Mapping[str, Any]) -> str:
    """As in "Transaction T-17 · Transfer · PKR 3,100.00 · from A-771 · to B-902"."""
    schema, row = explanation.schema, explanation.transaction
    shown = {
        role: shown_value(row[column.name], column, schema)
        for role in _LEADING_ROLES
        if (column := schema.column(role)) and row.get(column.name) is not None
    }
    credit = has_direction(schema) and ScoredTransaction(explanation).incoming
    leads = {Role.ACCOUNT: "to " if credit else "from ", Role.COUNTERPARTY: "from " if credit else "to "}
    id_ = shown.pop(Role.ID, "")
    name = f"Transaction {id_}".strip()
    if edited_from:
        name = f"What-if, edited from transaction {id_}" if id_ else "What-if"
    return " · ".join([name, *(leads.get(role, "") + text for role, text in shown.items())])


def transaction_facts(explanation: Explanation, edited_from: Mapping[str, Any]) -> tuple[Fact, ...]:
    schema, row = explanation.schema, explanation.transaction

    def shown(value: Any, column: Column) -> str:
        return "blank" if value is None else shown_value(value, column, schema)

    facts = []
    for column in dict.fromkeys(
        [*_worth_showing(explanation), *(c for c in schema.columns if c.name in edited_from)]
    ):
        label, value = column_label(column), row.get(column.name)
        if column.name in edited_from:
            was = shown(edited_from[column.name], column)
            facts.append(Fact(label, f"{shown(value, column)} (edited from {was})"))
        elif value is not None:
            facts.append(
                Fact("Edited from" if edited_from and column.role is Role.ID else label, shown(value, column))
            )
    facts += _event_facts(ScoredTransaction(explanation))
    if explanation.history_rows is not None:
        facts.append(Fact("Earlier transactions seen", f"{explanation.history_rows:,}"))
    return tuple(facts)


def _event_facts(payment: ScoredTransaction) -> Iterator[Fact]:
    schema = payment.explanation.schema
    if has_direction(schema):
        yield Fact("Direction", "Money in" if payment.incoming else "Money out")
    column = schema.column(Role.STATUS)
    if column and (cell := payment.explanation.transaction.get(column.name)) is not None:
        meaning, written = payment.status.name.capitalize(), shown_value(cell, column, schema)
        yield Fact("Status", meaning if written.capitalize() == meaning else f"{meaning} ({written})")


def shown_value(value: Any, column: Column, schema: Schema) -> str:
    if column.role in (Role.AMOUNT, *BALANCES):
        return money(value, schema.currency)
    if column.role is Role.TIME or isinstance(value, date):
        return moment(value, schema)
    if isinstance(value, float):
        value = int(value) if value.is_integer() else f"{value:.6g}"
    text = " ".join(str(value).split())
    # A transaction's id is often as long as a card number, and the reader needs it whole.
    text = clipped(text if column.role is Role.ID else masked(text), MAX_VALUE_LENGTH)
    return readable(text) if column.role is Role.TYPE else text


def score_words(explanation: Explanation) -> str:
    kind = explanation.score_kind
    return f"puts the {kind.noun} at {kind.spelt(explanation.score)}"


def score_of(explanation: Explanation) -> Score:
    shown, rest = explanation.contributions[:SHOWN_EFFECTS], explanation.contributions[SHOWN_EFFECTS:]
    effects = [ScoreEffect(part.label, masked(part.shown), part.shap) for part in shown]
    if rest:
        effects.append(ScoreEffect("All other inputs", "", sum(part.shap for part in rest)))
    return Score(
        probability=explanation.probability,
        score_kind=explanation.score_kind,
        tier=explanation.tier,
        verdict=masked_values(explanation.verdict),
        alert=explanation.alert,
        threshold=explanation.threshold,
        model_version=explanation.model_version,
        simulated=explanation.schema.simulated,
        reasons=tuple(map(masked, explanation.reasons)),
        reassurances=tuple(map(masked, explanation.reassurances)),
        problems=tuple(map(masked, explanation.problems)),
        base=explanation.base,
        output=explanation.output,
        scale=explanation.scale,
        effects=tuple(effects),
    )


def _worth_showing(explanation: Explanation) -> list[Column]:
    """The columns with a role, then the words (names, places), then the numbers that weighed most."""
    schema, row = explanation.schema, explanation.transaction
    with_role = [column for role in (*_LEADING_ROLES, *_BALANCE_ORDER) if (column := schema.column(role))]
    # Times since events, and their counts, are put in words among the reasons.
    of_events = {column.name for join in schema.joins if join.events for column in join.columns}
    others = [c for c in schema.columns if c.role in SHARED_ROLES and c.name not in of_events]
    words = [column for column in others if isinstance(row.get(column.name), str)]
    numbers = {column.name: column for column in others if column.kind is Kind.NUMBER and column not in words}
    weighty = [numbers[part.feature] for part in explanation.contributions if part.feature in numbers]
    return [*with_role, *words, *weighty[:MAX_NUMBERS]]
