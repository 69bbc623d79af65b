"""A party's recent payments as a limit counts them.

A model sees only strictly earlier payments. A limit must also count those of the same moment that came first,
or payments that share an hour or a date would pass it unseen.
"""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from trustguard.data.schema import Role, Schema
from trustguard.data.values import identifier_text
from trustguard.features.history import ENTITIES, PREFIX, WINDOWS
from trustguard.features.repeats import merged
from trustguard.features.timeline import Ints

VELOCITY_COLUMNS = {
    f"{PREFIX}{party}_{measure}_{window}": (party, measure, length)
    for party in ENTITIES
    for measure in ("count", "amount")
    for window, length in WINDOWS.items()
}


def others_than(rows: pl.DataFrame, stored: pl.DataFrame | None, schema: Schema) -> pl.DataFrame | None:
    """The stored payments that are not among `rows`."""
    return None if stored is None else merged(rows, stored, schema, exact=True).slice(rows.height)


def velocity(
    rows: pl.DataFrame, others: pl.DataFrame | None, schema: Schema, columns: Collection[str]
) -> Iterator[pl.Series]:
    """These `VELOCITY_COLUMNS` for each row. Within a moment, `others` come first, then the rows in order."""
    tables = [rows] if others is None else [others, rows]
    for name in columns:
        party, measure, length = VELOCITY_COLUMNS[name]
        payments = pl.concat(_payments(table, party, schema) for table in tables).with_row_index("row")
        ordered = payments.drop_nulls().sort("party", "second", "row")
        here, first = np.arange(ordered.height), _window_starts(ordered, length)
        cents = np.append(0, ordered["cents"].cum_sum())
        found = np.full(payments.height, np.nan)
        found[ordered["row"]] = here - first if measure == "count" else (cents[here] - cents[first]) / 100
        yield pl.Series(name, found[payments.height - rows.height :], nan_to_null=True)


def _payments(table: pl.DataFrame, party: Role, schema: Schema) -> pl.DataFrame:
    amount = pl.col(schema[Role.AMOUNT]) if schema.has(Role.AMOUNT) else pl.lit(0)
    ids = identifier_text(table[schema[party]])
    return table.select(
        party=pl.when(ids.is_not_null()).then(ids.hash()),
        second=schema.seconds().floor().cast(pl.Int64, strict=False),
        cents=(amount.cast(pl.Float64).abs() * 100).round().cast(pl.Int64, strict=False).fill_null(0),
    )


def _window_starts(ordered: pl.DataFrame, length: int) -> Ints:
    """A payment exactly `length` earlier is outside, so that with dates alone a day is one date."""
    # One rising clock for all parties, on which each begins a whole window after the one before.
    same_party, gap = pl.col("party") == pl.col("party").shift(), pl.col("second").diff()
    step = pl.when(same_party).then(gap.clip(upper_bound=length)).otherwise(length)
    clock = ordered.select(step.cum_sum()).to_series().to_numpy()
    return np.searchsorted(clock, clock - length, side="right")
