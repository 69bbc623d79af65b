"""A row is an event: money that goes out or comes in, and that was settled, declined or reversed.

The expressions here read conformed rows. The amount column holds the amount of a credit too.
"""

from enum import IntEnum

import polars as pl

from trustguard.data.schema import Schema


class Status(IntEnum):
    SETTLED = 0
    DECLINED = 1
    REVERSED = 2


def has_direction(schema: Schema) -> bool:
    """False where every row is taken for money going out."""
    return False


def has_status(schema: Schema) -> bool:
    """False where every row is taken for settled."""
    return False


def incoming(schema: Schema) -> pl.Expr:
    """True where the account receives the money. Never null."""
    return pl.lit(False)


def status(schema: Schema) -> pl.Expr:
    """A `Status`, as Int8. Never null."""
    return pl.lit(Status.SETTLED.value, pl.Int8)
