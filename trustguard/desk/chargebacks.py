"""Finding the transactions that a chargeback file names, and making dated fraud labels of them."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from trustguard.data.conform import conform, match_columns
from trustguard.data.schema import CONTENT, Column, Kind, Role, Schema
from trustguard.data.values import name_key
from trustguard.errors import InputError
from trustguard.workspace import labels, ledger
from trustguard.workspace.labels import Origin
from trustguard.workspace.overlap import AMOUNT, ID, IDENTITY

DATE_NAMES = ("chargeback date", "label date", "dispute date", "reported date", "report date", "reported on")
_ROW, _NTH, _DATED = "chargeback:row", "chargeback:nth", "chargeback:dated"


@dataclass(frozen=True)
class Matching:
    labels: list[dict[str, Any]]
    repeated: int
    """Chargebacks that the ledger already had."""
    unmatched: pl.DataFrame
    """The file's rows that name no transaction of the ledger, or do not say which of several."""
    dated_by: str | None
    """The column that dated the labels; without one they are dated today."""


def match(
    file: pl.DataFrame,
    stored: pl.DataFrame,
    earlier: pl.DataFrame,
    schema: Schema,
    *,
    source: str,
    now: float,
) -> Matching:
    """Every row is a fraud, unless the file has the label column and that says otherwise.

    `earlier` are the chargebacks already imported, whatever analysts have decided since.
    """
    present = match_columns(file.columns, [column.name for column in schema.columns])
    roles = _identifying_roles(schema, set(present))
    dated_by = _date_column(file, schema)
    told = _read(file, schema, roles, dated_by, now, labelled=schema[Role.LABEL] in present)
    key = [role.value for role in roles]
    known = labels.identities(stored, schema)
    found = _paired(told, known, key)
    new = found.join(earlier, [*IDENTITY, "copy", "label"], "anti", nulls_equal=True, maintain_order="left")
    rows = new.select(
        *IDENTITY,
        "copy",
        "label",
        dated=pl.max_horizontal(_DATED, Role.TIME.value),
        source=pl.lit(source),
        clock=pl.lit(ledger.clock_of(schema)),
        origin=pl.lit(Origin.CHARGEBACK.value),
    )
    unmatched = file.filter(~told[_ROW].is_in(found[_ROW].implode()))
    return Matching(rows.to_dicts(), file.height - unmatched.height - new.height, unmatched, dated_by)


def _identifying_roles(schema: Schema, present: set[str]) -> list[Role]:
    given = [role for role in (Role.ID, *CONTENT) if schema.name(role) in present]
    if Role.ID in given:
        return [role for role in given if role in (Role.ID, Role.ACCOUNT)]
    needed = [role for role in (Role.TIME, Role.ACCOUNT, Role.AMOUNT) if schema.has(role)]
    if set(needed) <= set(given):
        return given
    by_id = f"'{schema[Role.ID]}', or " if schema.has(Role.ID) else ""
    names = ", ".join(f"'{schema[role]}'" for role in needed)
    raise InputError(
        f"The file does not say which transactions it means. Give it the columns {by_id}{names}."
    )


def _date_column(file: pl.DataFrame, schema: Schema) -> str | None:
    """A calendar date means nothing on a clock that only counts."""
    wanted = {name_key(name) for name in (schema.name(Role.LABEL_DATE) or "", *DATE_NAMES) if name}
    found = next((name for name in file.columns if name_key(name) in wanted), None)
    return found if found and (schema.dated or file[found].dtype.is_numeric()) else None


def _read(
    file: pl.DataFrame, schema: Schema, roles: list[Role], dated_by: str | None, now: float, *, labelled: bool
) -> pl.DataFrame:
    wanted = [*roles, Role.LABEL, *([Role.TIME_OF_DAY] if Role.TIME in roles else [])]
    columns = [column for column in schema.columns if column.role in wanted]
    if dated_by:
        columns.append(Column(dated_by, Role.LABEL_DATE, Kind.DATETIME if schema.dated else Kind.NUMBER))
    narrow = replace(schema, columns=tuple(columns))
    required = [column.name for column in columns if labelled or column.role is not Role.LABEL]
    rows = conform(file, narrow, required=required).strict()
    dates = rows[dated_by].to_physical().cast(pl.Float64).fill_null(now) if dated_by else pl.lit(float(now))
    told = labels.identities(rows, narrow).select(role.value for role in roles)
    label = rows[schema[Role.LABEL]].fill_null(1)
    return told.with_columns(dates.alias(_DATED), label=label).with_row_index(_ROW)


def _paired(told: pl.DataFrame, known: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """The nth row with a key takes the nth such transaction, unless the key fits payments that differ."""
    same = [pl.col(name).round(2) if name == AMOUNT else pl.col(name) for name in key]
    on = [f"key {name}" for name in key]
    told, known = (
        t.with_columns(cells.alias(name) for cells, name in zip(same, on, strict=True)) for t in (told, known)
    )
    candidates = known.join(told, on, "semi", nulls_equal=ID not in key, maintain_order="left")
    content = [name for name in IDENTITY if name != ID]
    nth = pl.int_range(pl.len()).over(on)
    candidates = candidates.with_columns(
        nth.alias(_NTH),
        copy=pl.when(pl.col(ID).is_null()).then(pl.int_range(pl.len()).over(content)).otherwise(0),
        alike=pl.struct(content).n_unique().over(on) == 1,
    ).filter("alike")
    told = told.drop(key).with_columns(nth.alias(_NTH))
    return told.join(candidates, [*on, _NTH], nulls_equal=True, maintain_order="left")
