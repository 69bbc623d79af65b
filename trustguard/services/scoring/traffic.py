"""Telling a file of real, whole traffic from one that would distort the history and flood the queue."""

import polars as pl

from trustguard.data.facts import ACCOUNT
from trustguard.data.schema import Role
from trustguard.data.simulation.bank.identifiers import are_bank_accounts
from trustguard.data.simulation.mobile_money import are_simulated
from trustguard.desk.screening import Scored
from trustguard.models.bundle import Bundle
from trustguard.models.sampling.detection import IMPLAUSIBLE_RATE, Sample, find_sample
from trustguard.services.context import Clearance, Context
from trustguard.services.history import history_of

_NAMES_LOOKED_AT = 10_000


def why_not_traffic(context: Context, scored: Scored) -> str | None:
    """The evidence, in words, that these rows are simulated or were picked for their fraud."""
    context.require(Clearance.ANALYST)
    rows, schema = scored.batch.read.frame, scored.bundle.schema
    if schema.has(Role.ACCOUNT) and _made_up(rows[schema[Role.ACCOUNT]]):
        oldest = next(history_of(context, scored.product, schema).facts_in_turn(1), None)
        if oldest is None or not _made_up(oldest[ACCOUNT]):
            return "its accounts were made up by TrustGuard's simulator"
    # Labels alone count. High scores may be an attack under way, whose alerts must not wait.
    sample = sample_in(scored.bundle, rows)
    return f"{sample.evidence}, as in a sample" if sample and sample.partial_history else None


def _made_up(accounts: pl.Series) -> bool:
    names = accounts.head(_NAMES_LOOKED_AT)
    return are_simulated(names) or are_bank_accounts(names)


def sample_in(bundle: Bundle, rows: pl.DataFrame) -> Sample | None:
    """The evidence that a file to score is a sample. The model's fraud rate raises the bar, if it is real."""
    card, rate = bundle.card, bundle.card.test.fraud_rate if bundle.card.test else 0.0
    flattered = (card.sample and not card.sample.weight) or rate > IMPLAUSIBLE_RATE
    believed = bundle.schema.complete or not flattered
    return find_sample(rows, bundle.schema, usual_rate=rate if believed else 0.0)
