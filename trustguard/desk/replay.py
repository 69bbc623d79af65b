"""Scoring stored traffic again, each transaction with no more than was known when it arrived."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from trustguard.data.conform import Conformed
from trustguard.data.facts import TIME
from trustguard.data.schema import Role, Schema
from trustguard.features.history_index import History, related_to
from trustguard.features.side_tables.lookup import SideTables
from trustguard.features.transactions import Transactions
from trustguard.ledger.records import KEY, NO_UPLOAD, REVISION, UPLOAD, history_facts, rows_of
from trustguard.ledger.snapshot import STANDING, Snapshot
from trustguard.ledger.store import reading_files
from trustguard.models.bundle import Bundle

SCORE, INPUTS = "score", "inputs"
MAX_BREAKS = 24
"""Each break in a run of API calls costs one reading of the history."""
_UNSCORED = (Role.IGNORED, Role.LABEL, Role.LABEL_DATE)


@reading_files()
def arrivals(history: Snapshot, after: int, scored_uploads: Collection[int]) -> pl.DataFrame:
    """Every version of a transaction that a scored file or the API brought after this revision."""
    types = pl.Schema({KEY: pl.Int64, REVISION: pl.Int64, UPLOAD: pl.Int64, TIME: pl.Float64})
    wanted = STANDING & (pl.col(REVISION) > after) & pl.col(UPLOAD).is_in([NO_UPLOAD, *scored_uploads])
    scans = [part.records.filter(wanted).select(*types) for part in history.parts]
    return pl.concat([pl.LazyFrame(schema=types), *scans]).sort(REVISION).collect()


def stretches(arrived: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The arrivals in parts that can each be scored at once. A file is one part.

    A run of API calls is broken where something else changed the history, as a label does, and at a call
    that is dated before an earlier one.
    """
    steps = arrived.group_by(REVISION, maintain_order=True).agg(
        file=(pl.col(UPLOAD) != NO_UPLOAD).any(), first=pl.min(TIME), last=pl.max(TIME)
    )
    at_file = pl.col("file") | pl.col("file").shift(fill_value=True)
    late = pl.col("first") < pl.col("last").cum_max().shift()
    breaks = steps.filter(~at_file & ((pl.col(REVISION).diff() > 1) | late))[REVISION]
    starts = pl.concat([steps.filter(at_file)[REVISION], breaks.gather_every(len(breaks) // MAX_BREAKS + 1)])
    part = np.searchsorted(starts.sort().to_numpy(), arrived[REVISION].to_numpy(), "right")
    yield from arrived.with_columns(part=part).partition_by("part", include_key=False)


def replayed(
    history: Snapshot, bundle: Bundle, stretch: pl.DataFrame, tables: SideTables, live: Schema
) -> pl.DataFrame:
    """Each transaction's KEY, its SCORE, and a hash of its own INPUTS.

    `history` is read by the bundle's schema. Joined cells are those that were stored, and only those that
    the `live` schema lacks are looked up in `tables`.
    """
    schema, rules = bundle.schema, bundle.features.history
    own = pl.col(KEY).is_in(stretch[KEY].implode())
    then = history.as_of(stretch[REVISION][-1])
    records = then.records(STANDING & own)
    if records.is_empty():
        return pl.DataFrame(schema={KEY: pl.Int64, SCORE: pl.Float64, INPUTS: pl.UInt64})
    rows = rows_of(records, schema)
    inputs = rows[[c.name for c in schema.columns if c.role not in _UNSCORED and c.name not in schema.joined]]
    if unstored := _used_joins(schema) - _used_joins(live):
        rows = rows.with_columns(tables.joined(Conformed.of(rows)).frame[list(unstored)])
    past = None
    if rules:
        others = then.read_by(rules).facts(STANDING & ~own & related_to(records, rules))
        facts = pl.concat(history_facts(each, schema, rules.columns) for each in (records, others))
        facts = replace(then, product=replace(then.product, revision=stretch[REVISION][0])).labelled(facts)
        past = History.of(schema, rules, facts, np.ones(facts.height, bool), records.height)
    scores = Transactions(rows, schema, rules, past).in_chunks(
        lambda _, chunk: bundle.probability(bundle.matrix(chunk)), lambda _: None
    )
    return pl.DataFrame({KEY: records[KEY], SCORE: np.concatenate(scores), INPUTS: inputs.hash_rows()})


def _used_joins(schema: Schema) -> set[str]:
    return {column.name for join in schema.joins for column in schema.used_from(join)}
