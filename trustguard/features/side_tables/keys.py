"""Which column of a side table names the same thing as a column of the payments."""

from dataclasses import dataclass

import polars as pl

from trustguard.data.facts import identifier_key
from trustguard.data.inference import headers
from trustguard.data.inference.entities import noun_of
from trustguard.data.inference.shapes import Sampled, Shape
from trustguard.data.parsing.origin import excerpt
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.data.values import identifier_text, name_key, spread
from trustguard.errors import InputError

_NAMING_ROLES = (Role.ACCOUNT, Role.COUNTERPARTY, Role.ENTITY, Role.ID)
_OTHER_ROLES = (Role.TYPE, Role.CURRENCY, Role.INPUT, Role.IGNORED)
_JUDGED_ROWS = 200_000
_MIN_SHARE_BY_HEADER, _MIN_SHARE_BY_VALUES, _MIN_VALUES = 0.02, 0.3, 5
_NEARLY_ALL = 0.9


def key_of(columns: list[pl.Series]) -> pl.Series:
    """One spelling for each row's key, and null where a part of it is blank."""
    parts = [identifier_key(identifier_text(cells)) for cells in columns]
    return parts[0] if len(parts) == 1 else pl.select(pl.concat_str(parts, separator="\t")).to_series()


@dataclass(frozen=True)
class _Values:
    header: str
    keys: pl.Series
    distinct: pl.Series
    filled: float

    @classmethod
    def of(cls, cells: pl.Series) -> "_Values":
        keys = key_of([spread(cells, _JUDGED_ROWS)]).drop_nulls()
        return cls(cells.name, keys, keys.unique(), cells.count() / len(cells))

    @property
    def noun(self) -> str | None:
        return noun_of(self.header)

    @property
    def names_a_customer(self) -> bool:
        return headers.NAMINGS[Role.ACCOUNT].rank(self.header) is not None


def shared_keys(
    payments: pl.DataFrame, schema: Schema, table: list[Sampled], name: str
) -> list[tuple[str, str]]:
    """Each column of the payments that could be the key, with the table's header for it, the likeliest first.

    Only the first may be shown by its values alone. The others have the same header in both tables.
    """
    theirs = [_Values.of(column.cells) for column in table if column.whole or column.shape is Shape.TEXT]
    wanted = {name_key(values.header) for values in theirs}
    found: list[tuple[float, str, str]] = []
    for column in schema.columns:
        if (
            column.name in payments.columns
            and column.name not in schema.joined
            and _may_be_key(column, wanted)
        ):
            ours = _Values.of(payments[column.name])
            scores = ((_score(column, ours, values), values.header) for values in theirs)
            found += [(score, column.name, header) for score, header in scores if score is not None]
    if not found:
        shown = ", ".join(excerpt(column.name) for column in table[:15])
        raise InputError(
            f"'{name}' shares no column with the payments: none of its columns ({shown}) holds their "
            "accounts, customers, devices or merchants. Add the column that says whom each row is about."
        )
    first, *others = (pair[1:] for pair in sorted(found, key=lambda pair: -pair[0]))
    return [
        first,
        *(pair for pair in others if name_key(pair[0]) == name_key(pair[1]) and pair[1] != first[1]),
    ]


def _may_be_key(column: Column, headers_there: set[str]) -> bool:
    if column.role in _NAMING_ROLES:
        return True
    if column.role not in _OTHER_ROLES or column.kind is Kind.DATETIME:
        return False
    return column.kind is Kind.CATEGORY or name_key(column.name) in headers_there or _names_a_key(column.name)


def _names_a_key(header: str) -> bool:
    namings = (headers.IDENTIFIER, headers.NAMINGS[Role.ACCOUNT], headers.NAMINGS[Role.COUNTERPARTY])
    return bool(noun_of(header)) or any(naming.rank(header) is not None for naming in namings)


def _score(column: Column, ours: _Values, theirs: _Values) -> float | None:
    """Higher is likelier, and None rules the pair out."""
    shared = theirs.distinct.filter(theirs.distinct.is_in(ours.distinct.implode()))
    if shared.is_empty():
        return None
    share = len(shared) / min(len(ours.distinct), len(theirs.distinct))
    same_header = name_key(ours.header) == name_key(theirs.header)
    unique = len(theirs.distinct) >= _NEARLY_ALL * len(theirs.keys)
    identifies = column.role in _NAMING_ROLES or _names_a_key(ours.header)
    # Any two columns that count from 1 share their values, so only headers can pair them.
    counted = 2 * shared.str.contains(r"^\d{1,6}$").sum() > len(shared)
    if same_header:
        plausible = share >= _MIN_SHARE_BY_HEADER and (identifies or unique or len(shared) >= _MIN_VALUES)
    else:
        agree = ours.noun == theirs.noun or not (ours.noun and theirs.noun)
        named = agree and identifies and column.role is not Role.ID and _names_a_key(theirs.header)
        enough = share >= _MIN_SHARE_BY_VALUES and len(shared) >= min(_MIN_VALUES, len(theirs.distinct))
        plausible = enough and (identifies or unique) and (named or not counted)
    if not plausible:
        return None
    overlap = len(shared) / (len(ours.distinct) + len(theirs.distinct) - len(shared))
    reach = int(ours.keys.is_in(shared.implode()).sum()) / len(ours.keys)
    generic = counted and name_key(theirs.header) == "id"
    alike = same_header or (ours.noun is not None and ours.noun == theirs.noun)
    score = 1.5 * alike + overlap + reach * ours.filled
    score += 0.5 * theirs.names_a_customer + 0.25 * (column.role is Role.ACCOUNT)
    if not (generic and column.role is Role.ID):  # A column that names each row says what the table is of.
        score += 2 * reach * (unique + (len(theirs.distinct) == len(theirs.keys)))
    if generic:  # Every table has an `id` of its own.
        score -= 3 if column.role is Role.ID else 3 * (1 - overlap)
    return score * theirs.filled - 3 * (not identifies)
