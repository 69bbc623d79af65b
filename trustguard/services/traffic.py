"""Telling a file of real, whole traffic from one that would distort the ledger and flood the queue."""

from trustguard.data.profile import SAMPLE_LIKE_RATE
from trustguard.data.schema import Role
from trustguard.data.simulator import are_simulated
from trustguard.desk.screening import Scored
from trustguard.models.bundle import Bundle
from trustguard.services.context import Clearance, Context
from trustguard.workspace import ledger

FEWEST_FRAUDS = 20
"""Fewer can be one bad afternoon in a small file."""
_NAMES_LOOKED_AT = 10_000


def why_not_traffic(context: Context, scored: Scored) -> str | None:
    """The evidence, in words, that these rows are simulated or were picked for their fraud."""
    context.require(Clearance.ANALYST)
    rows, schema = scored.batch.read.frame, scored.bundle.schema
    if (
        schema.has(Role.ACCOUNT)
        and are_simulated(rows[schema[Role.ACCOUNT]].head(_NAMES_LOOKED_AT))
        and not are_simulated(
            ledger.some_accounts(context.workspace, scored.source, schema, _NAMES_LOOKED_AT)
        )
    ):
        return "its accounts were made up by TrustGuard's simulator"
    # Labels alone count. High scores may be an attack under way, whose alerts must not wait.
    frauds = int(rows[schema[Role.LABEL]].sum())
    if frauds < FEWEST_FRAUDS or frauds / rows.height <= _most_fraud(scored.bundle):
        return None
    return f"{frauds / rows.height:.0%} of it is fraud, as in a sample and not in whole traffic"


def _most_fraud(bundle: Bundle) -> float:
    """The model's own fraud rate raises the bar, unless that too may be a sample's."""
    usual = bundle.card.test.fraud_rate
    believed = bundle.schema.complete or usual <= SAMPLE_LIKE_RATE
    return max(SAMPLE_LIKE_RATE, 2 * usual * believed)
