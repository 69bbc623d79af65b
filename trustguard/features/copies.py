"""Copies of a row, which let a model pass a test from memory if they lie on both sides of a split."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.schema import CONTENT, Role, Schema
from trustguard.data.values import identifier_text
from trustguard.errors import InputError
from trustguard.features.history import PARTIES
from trustguard.features.timeline import Ints

_NOT_CONTENT = (Role.IGNORED, Role.ID, Role.LABEL, Role.LABEL_DATE)
_COMMON_ROWS = 20
"""A pattern that chance alone gives to this many rows is a kind of payment, and not one payment."""
_RARE_ROWS = 0.01
_EXCESS_ROWS = 0.3
_CHANCE_OVERLAP = 0.001
"""The share of rows that two unrelated tables may have in common."""
_GLIMPSED_ROWS = 5000


def telling_columns(frame: pl.DataFrame, schema: Schema) -> tuple[str, ...]:
    """The columns in which two conformed rows must agree to be copies. Ids and labels may differ."""
    if schema.has(Role.TIME, Role.AMOUNT) and any(map(schema.has, PARTIES)):
        return tuple(schema[role] for role in CONTENT if schema.has(role))
    columns = [column for column in schema.columns if column.role not in _NOT_CONTENT]
    return tuple(c.name for c in columns if c.role is not Role.INPUT or not _numbers_rows(frame[c.name]))


def row_hashes(frame: pl.DataFrame) -> pl.Series:
    """One number for each conformed row, which survives saving the table in another file format."""

    def comparable(cells: pl.Series) -> pl.Series:
        if cells.dtype.is_float():
            return cells.cast(pl.Float32)
        return cells if cells.dtype.is_temporal() else identifier_text(cells)

    return pl.DataFrame([comparable(cells) for cells in frame]).hash_rows()


def first_copies(frame: pl.DataFrame) -> Ints | None:
    """For each row, the position of its first copy, which may be itself. None if no row has a copy."""
    if not frame.width:
        return None
    hashes = frame.hash_rows()
    if hashes.n_unique() == len(hashes):
        return None
    sizes = hashes.to_frame("row").select(pl.len().over("row")).to_series().to_numpy()
    repeated = np.flatnonzero(sizes > 1)
    expected, sizes = _expected_rows(frame, hashes, repeated), sizes[repeated]
    # Where chance gives a row a few look-alikes, copies show as more of them than chance would give.
    doubtful = (expected >= 1) & (np.maximum(expected, sizes) < _COMMON_ROWS)
    by_chance = expected[doubtful] / -np.expm1(-expected[doubtful])
    copied = doubtful.any() and np.mean(sizes[doubtful] - 1 - by_chance) > _EXCESS_ROWS
    copies = repeated[(expected < 1) | (doubtful & copied)]
    if not len(copies):
        return None
    _, first, group = np.unique(hashes.to_numpy()[copies], return_index=True, return_inverse=True)
    firsts = np.arange(frame.height)
    firsts[copies] = copies[first][group]
    return firsts


def unseen_test_rows(frame: pl.DataFrame, learnt: Ints, test: Ints) -> Ints:
    """The `test` rows that are no copies of `learnt` ones. More than a few copies are refused."""
    if not frame.width or not len(test):
        return test
    hashes = row_hashes(frame)
    own, other = hashes.gather(learnt), hashes.gather(test)
    matched = test[other.is_in(own.implode()).to_numpy()]
    if not len(matched):
        return test
    # A fresh row finds a look-alike among the learnt rows about as often as one of those does.
    usual = int(own.is_duplicated().sum()) / len(own)
    noise = 4 * np.sqrt(usual * (1 - usual) * (1 / len(test) + 2 / len(learnt)))
    copies = matched[_expected_rows(frame, hashes, matched) < _RARE_ROWS]
    if (
        len(matched) / len(test) > usual + noise + _CHANCE_OVERLAP
        or len(copies) == len(test)
        or own.sort().equals(other.sort())
    ):
        raise InputError(
            f"{len(matched):,} of the {len(test):,} test rows are among those that the model learns from, "
            "which would flatter it. Test on rows from another period."
        )
    return np.setdiff1d(test, copies, assume_unique=True)


def _expected_rows(frame: pl.DataFrame, hashes: pl.Series, rows: Ints) -> NDArray[np.float64]:
    """For each of `rows`, how many would look like it by chance, given how common each of its values is."""
    if hashes.n_unique() * _COMMON_ROWS < frame.height:
        # A table of a few patterns has columns that follow from one another, which the product below ignores.
        return np.full(len(rows), np.inf)
    expected = np.full(len(rows), float(frame.height))
    for cells in frame:
        values = cells.hash().alias("value")
        wanted = values.gather(rows)
        counts = values.filter(values.is_in(wanted.implode())).value_counts()
        expected *= wanted.replace_strict(counts["value"], counts["count"]).to_numpy() / frame.height
    return expected


def _numbers_rows(cells: pl.Series) -> bool:
    """Whole numbers that never repeat are an id, whatever their header says."""
    if not cells.dtype.is_numeric():
        return False
    some = cells.head(_GLIMPSED_ROWS)
    return some.n_unique() == len(some) and (some == some.round()).all() and cells.n_unique() == len(cells)
