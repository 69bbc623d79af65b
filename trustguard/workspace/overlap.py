"""Which rows of an upload the ledger already holds."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.schema import Role
from trustguard.features.repeats import pairs

ENTRY = "entry"
ID, ACCOUNT, COUNTERPARTY, TIME, AMOUNT = IDENTITY = tuple(
    role.value for role in (Role.ID, Role.ACCOUNT, Role.COUNTERPARTY, Role.TIME, Role.AMOUNT)
)

HAS_ID = pl.col(ID).is_not_null()
# Some systems start their ids again each day or each export, so an id counts only within its account.
BY_ID = pl.struct(ID, ACCOUNT)
BY_CONTENT = pl.struct(TIME, ACCOUNT, COUNTERPARTY, pl.col(AMOUNT).round(2))
# The key, then which new rows and which stored rows it may pair. Two different ids are never one payment.
ROUNDS = ((BY_ID, HAS_ID, HAS_ID), (BY_CONTENT, HAS_ID, ~HAS_ID), (BY_CONTENT, ~HAS_ID, HAS_ID | ~HAS_ID))


def may_repeat(rows: pl.DataFrame) -> pl.Expr:
    """False for the stored rows that cannot be any of these, which for a new period are nearly all."""
    in_period = pl.col(TIME).is_between(rows[TIME].min(), rows[TIME].max())
    return in_period | pl.col(ID).is_in(rows[ID].drop_nulls().implode())


def stored_entries(rows: pl.DataFrame, stored: pl.DataFrame) -> pl.Series:
    """For each row, the entry of the stored row that is the same transaction, or null.

    A stored row is paired once, so the second of two identical payments is new if only one is stored.
    """
    stored = stored.select(ENTRY, *IDENTITY).rechunk().sort(ENTRY)
    partner = np.full(rows.height, -1)
    taken = np.zeros(stored.height, dtype=bool)
    for key, ours, theirs in ROUNDS:
        left = np.flatnonzero(rows.select(ours).to_series().to_numpy() & (partner < 0))
        right = np.flatnonzero(stored.select(theirs).to_series().to_numpy() & ~taken)
        if left.size and right.size:
            paired, partners = pairs(_hashes(rows, key)[left], _hashes(stored, key)[right])
            partner[left[paired]] = right[partners]
            taken[right[partners]] = True
    return stored[ENTRY].gather(pl.Series(partner).replace(-1, None))


def _hashes(rows: pl.DataFrame, key: pl.Expr) -> NDArray[np.uint64]:
    return rows.select(key.hash()).to_series().to_numpy()
