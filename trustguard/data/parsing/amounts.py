"""Bringing a table's amounts into one column of sizes, in one currency, with a direction beside each.

The arithmetic is NumPy's, which costs far less than Polars' for the single row of an API call.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.currencies import currency_column, header_is_foreign, is_foreign
from trustguard.data.events import has_direction, meaning_codes, types_tell_direction
from trustguard.data.inference import headers
from trustguard.data.parsing.cell_problems import CellFault
from trustguard.data.parsing.origin import excerpt
from trustguard.data.schema import Meaning, Role, Schema
from trustguard.data.values import FEW_CELLS, as_text, category_text, nulls
from trustguard.errors import InputError

STATEMENT_SHARE = 0.2
"""With this share of negative amounts or more, they are money out. Rarer ones are refunds."""
OUT, IN, BY_TYPE = 0, 1, 2
_WORDS = pl.Series([Meaning.OUT.value, Meaning.IN.value, None])
_MARKS = {OUT: r"(?i)[\d\s]dr\.?\s*$", IN: r"(?i)[\d\s]cr\.?\s*$"}
_MIN_ROWS_FOR_A_HABIT = 50

Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]
Columns = dict[str, pl.Series]


def negative_share(numbers: Numbers) -> float:
    return int((numbers < 0).sum()) / max(int((np.abs(numbers) > 0).sum()), 1)


def marked_rows(cells: pl.Series | None) -> dict[int, Flags]:
    """The amounts that end in Dr, under OUT, and in Cr, under IN. A mark that none has is left out."""
    if cells is None or cells.dtype != pl.String:
        return {}
    marks = {way: cells.str.contains(mark).fill_null(False).to_numpy() for way, mark in _MARKS.items()}
    return {way: rows for way, rows in marks.items() if rows.any()}


@dataclass(frozen=True)
class Money:
    """A file's amounts as it gives them. A blank is NaN."""

    cells: pl.Series | None
    """The amount column as it is written."""
    amount: Numbers
    credit: Numbers | None
    """None unless `amount` holds only the debits."""

    def signed(self) -> Numbers:
        """Each row's amount, from whichever column has it."""
        if self.credit is None:
            return self.amount
        return np.where(self._credited() | np.isnan(self.amount), self.credit, self.amount)

    def ways(self, schema: Schema) -> NDArray[np.int8] | None:
        """OUT, IN or BY_TYPE for each row. None if the amounts do not tell."""
        own_layout = any(column.role is Role.CREDIT and not column.derived for column in schema.columns)
        if self.credit is not None:
            turned = own_layout and schema.negative is Meaning.IN and self.signed() < 0
            return (self._credited() ^ turned).astype(np.int8)
        marks = marked_rows(self.cells)
        negative = self._negative(None if own_layout else schema.negative, marks, schema)
        if negative is None:
            return None
        if negative is Meaning.OUT:
            ways = np.where(self.amount > 0, IN, OUT)
        else:
            ways = np.where(self.amount < 0, IN, BY_TYPE if types_tell_direction(schema) else OUT)
        for way, rows in marks.items():
            ways[rows] = way
        return ways.astype(np.int8)

    def _credited(self) -> Flags:
        assert self.credit is not None
        return (np.abs(self.credit) > 0) & ~(np.abs(self.amount) > 0)

    def _negative(self, usual: Meaning | None, marks: dict[int, Flags], schema: Schema) -> Meaning | None:
        """What a negative amount is: as `usual`, unless this file plainly has another convention."""
        many = len(self.amount) >= _MIN_ROWS_FOR_A_HABIT
        if usual and not many:
            return usual
        share = negative_share(self.amount)
        if list(marks) == [IN] and not share:
            return Meaning.IN
        if usual is Meaning.IN:
            return Meaning.OUT if 0.5 < share < 1 else usual
        if not share:
            return None if types_tell_direction(schema) else usual
        refunds = usual is None and many and share < STATEMENT_SHARE and OUT not in marks
        return Meaning.IN if refunds else Meaning.OUT


def doubtful_signs(columns: Columns, schema: Schema) -> pl.Series | None:
    """Where only the types tell the direction, a stray minus sign is a problem, though the row is read."""
    if schema.has(Role.DIRECTION) or not (schema.has(Role.AMOUNT) and types_tell_direction(schema)):
        return None
    negative = np.flatnonzero(columns[schema[Role.AMOUNT]].to_numpy() < 0)
    rows = len(columns[schema[Role.AMOUNT]])
    if not 0 < len(negative) < max(2, STATEMENT_SHARE * rows):
        return None
    return nulls(pl.String(), rows).scatter(negative, f"'{schema[Role.AMOUNT]}' is negative")


def fold_directions(
    columns: Columns, cells: Columns, schema: Schema, required: Collection[str]
) -> list[CellFault]:
    """Leave each amount's size in the amount column, and its direction in the direction column.

    `columns` are typed, and are changed in place. `cells` are those that the file has, as it wrote them.
    """
    amount, credit, direction = (schema.column(role) for role in (Role.AMOUNT, Role.CREDIT, Role.DIRECTION))
    if amount is None or not (credit or schema.negative or has_direction(schema)):
        return []
    money = _money(columns, cells, schema)
    sizes, faults = np.abs(money.signed()), []
    told = meaning_codes(direction, columns[direction.name]).to_numpy() if direction else np.full(1, np.nan)
    untold = np.isnan(told)
    if direction and untold.any():
        ways = money.ways(schema)
        if ways is not None:
            words = _WORDS.gather(ways)
            columns[direction.name] = (
                words if untold.all() else columns[direction.name].cast(pl.String).fill_null(words)
            )
            told = np.where(untold, ways, told)
        elif direction.name in required and direction.name not in cells:
            _check_told_otherwise(direction.name, sizes, schema)
    if credit and money.credit is not None:
        both = untold & (np.abs(money.amount) > 0) & (np.abs(money.credit) > 0)
        if both.any():
            sizes[both] = np.nan
            faults.append(
                CellFault(credit, cells[credit.name], pl.Series(both), "in a row that is a debit too")
            )
    columns[amount.name] = pl.Series(sizes, nan_to_null=True)
    if credit:
        columns[credit.name] = pl.Series(np.where(told == IN, sizes, np.nan), nan_to_null=True)
    return faults


def _money(columns: Columns, cells: Columns, schema: Schema) -> Money:
    amount, credit = schema[Role.AMOUNT], schema.name(Role.CREDIT)
    written, numbers = cells.get(amount), columns[amount].to_numpy()
    if credit in cells:
        return Money(written, numbers, columns[credit].to_numpy())
    # A call may send its debit alone.
    debits = written is not None and (
        (credit and written.name == amount) or headers.DEBIT.rank(written.name) is not None
    )
    return Money(written, numbers, np.full(len(numbers), np.nan) if debits else None)


def _check_told_otherwise(name: str, sizes: Numbers, schema: Schema) -> None:
    if not (types_tell_direction(schema) or np.isnan(sizes).all()):
        raise InputError(
            f"Missing column '{name}'. Add it, as Dr or Cr, or give the amount as Debit or Credit: "
            "nothing else shows whether the money goes out or comes in."
        )


def drop_foreign_amounts(
    columns: Columns, frame: pl.DataFrame, sources: dict[str, str], schema: Schema
) -> CellFault | None:
    """Amounts are not converted, so one in another currency becomes null. `frame` is the file as read."""
    amount, currency = schema.column(Role.AMOUNT), schema.currency
    if amount is None or not currency:
        return None
    header = sources.get(amount.name, amount.name)
    if header != amount.name and header_is_foreign(header, currency):
        raise InputError(f"Column '{header}' is not in {currency}. Convert the amounts first.")
    named = sources.get(schema.name(Role.CURRENCY) or "")
    if named is None and frame.width > len(sources):
        named = currency_column(header, tuple(frame.columns))
        named = None if named in sources.values() else named
    if named is None:
        return None
    text = columns[schema[Role.CURRENCY]] if named in sources.values() else category_text(frame[named])
    spellings = set((text if len(text) <= FEW_CELLS else text.unique()).to_list()) - {None}
    if not (others := [cell for cell in spellings if is_foreign(cell, currency)]):
        return None
    text = text.cast(pl.String)
    rows = text.is_in(others).fill_null(False) & columns[amount.name].is_not_null()
    written = text + " " + as_text(columns[amount.name])
    for name in filter(None, map(schema.name, (Role.AMOUNT, Role.CREDIT))):
        columns[name] = columns[name].set(rows, None)
    complaint = f"not in {currency}, going by '{excerpt(named)}' (amounts are not converted)"
    return CellFault(amount, written, rows, complaint, lost=True) if rows.any() else None
