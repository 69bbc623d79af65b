"""The verdict on one transaction that is only being tried out."""

from dataclasses import replace

import polars as pl

from trustguard.data.conform import Conformed
from trustguard.data.facts import facts_of
from trustguard.data.identity import Matching
from trustguard.desk import controls
from trustguard.desk.screening import Scored, look_at_history, screen, verdict_of
from trustguard.features.transactions import Transactions
from trustguard.ledger.records import records_of
from trustguard.scoring.batch import Batch
from trustguard.scoring.results import Explanation
from trustguard.scoring.verdicts import Verdict
from trustguard.services.context import Clearance, Context
from trustguard.services.history import history_of
from trustguard.services.ingestion import Arrival, applicable_rules, looking_back, on_lists
from trustguard.services.scoring.scorers import Scorer


def with_verdict(
    context: Context, scorer: Scorer, explanation: Explanation, read: Conformed, original: pl.DataFrame
) -> Explanation:
    """The row's past leaves out the `original` that it edits. History is read only if a rule needs it."""
    context.require(Clearance.ANALYST)
    bundle, schema, held = scorer.bundle, scorer.bundle.schema, controls.current(context.workspace)
    obstacles = applicable_rules(context, scorer.product, bundle, held.revision)
    applied, records = [rule for rule, why in obstacles.items() if not why], records_of(read.frame, schema, 0)
    rules, earlier = looking_back(bundle, applied) if look_at_history(applied, bundle) else None, None
    if rules:
        earlier = history_of(context, scorer.product, schema).history_of(
            facts_of(read.frame, schema, rules.columns), rules
        )
        earlier = earlier.filter(Matching.of(facts_of(original, schema), earlier).unmatched(earlier.height))
    batch = Batch(read, Transactions.of(read.frame, schema, rules, earlier))
    scores = {
        bundle.score_kind.value: explanation.score,
        "risk_tier": explanation.tier.value,
        "alert": explanation.alert,
    }
    listed = on_lists(context, Arrival(scorer.product, bundle, read), records, held.lists)
    found = screen(Scored(scorer.product, bundle, batch, pl.DataFrame([scores]), records, listed), applied)
    return replace(explanation, verdict=verdict_of(found.row(0, named=True)) if found.height else Verdict())
