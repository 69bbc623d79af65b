"""The entities that a typed text may mean: a value in any spelling, its last digits, or a name's words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from trustguard.data.facts import TIME
from trustguard.data.personal_numbers import ascii_digits
from trustguard.features.entity_names import EntityKind, spelt
from trustguard.ledger.lookup import Lookup
from trustguard.ledger.records import KEY, STATE
from trustguard.ledger.search_index import (
    BLANK,
    ENDING_DIGITS,
    NO_ENDING,
    IndexedColumn,
    Positions,
    hashes_of_values,
)

MIN_LETTERS, MIN_LONG_ENDING = 3, 6
_NAMED_IN_WORDS = (
    *(EntityKind.NAME, EntityKind.MERCHANT, EntityKind.TERMINAL, EntityKind.ADDRESS),
    *(EntityKind.EMAIL, EntityKind.ACCOUNT, EntityKind.CUSTOMER),
)
_KNOWN_BY_ENDING = (
    EntityKind.ACCOUNT,
    EntityKind.CARD,
    EntityKind.CNIC,
    EntityKind.PHONE,
    EntityKind.CUSTOMER,
)
_PUNCTUATION = r"[\W_]+"
_HIDDEN_START = r"^.*(?:[•*…]|[xX]{3}|\.{3})"
_DIALLED = r"(?:00|0|92)\d{10,12}"
_RECORD_TYPES = {
    KEY: pl.Int64,
    STATE: pl.Int8,
    TIME: pl.Float64,
    "sought": pl.UInt64,
    "product": pl.Categorical,
}


@dataclass(frozen=True)
class Query:
    text: str

    @property
    def ending(self) -> str | None:
        """Its letters and digits, without a masked start or a phone number's prefix.

        >>> [Query(text).ending for text in ("4111 11•• •••• 1234", "+92 300-1234567", "dev 95959", "Ali")]
        ['1234', '3001234567', 'DEV95959', None]
        """
        text = re.sub(_HIDDEN_START, "", ascii_digits(self.text))
        compact = re.sub(_PUNCTUATION, "", text).upper()
        if not re.search(rf"[0-9]{{{ENDING_DIGITS}}}$", compact):
            return None
        is_dialled = re.fullmatch(_DIALLED, compact) or (text.startswith("+") and compact.isdecimal())
        return compact[-10:] if is_dialled else compact

    @property
    def words(self) -> list[str]:
        found = re.findall(r"[^\W_]+", self.text)
        return found if sum(map(str.isalpha, self.text)) >= MIN_LETTERS else []


def matches(lookup: Lookup, query: Query) -> pl.DataFrame:
    """`hash`, `kind`, `written` and `exact` for each entity, even one whose rows no longer stand.

    An account that is a card too is found as a card only if some other column has cards.
    """
    kinds = {each.column.kind for part in lookup.parts for each in part.first_kinds}
    kinds |= {each.column.kind for table in lookup.tables for each in table.index.columns}
    typed = pl.Series([query.text, ascii_digits(query.text)])
    hashes = {kind: hashes_of_values(kind, spelt(kind, typed).drop_nulls()) for kind in kinds}
    columns = [each for each in lookup.columns if each.column.kind in kinds]
    whole = _entries((each, each.entries_of(hashes[each.column.kind])) for each in columns)
    found = pl.concat([whole.with_columns(exact=True), _partial(columns, query, matched=bool(whole.height))])
    order = ~pl.col("exact"), pl.col("kind") != EntityKind.NAME.value
    ranked = found.filter(pl.col("hash") != BLANK).sort(order, maintain_order=True)
    return ranked.unique("hash", keep="first", maintain_order=True)


def occurrences(lookup: Lookup, found: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """Where the entities of `matches` are, each by its `hash`.

    First their records' `product`, key, state and time. Then the hashes of those that a side table has.
    """
    direct = found.select("hash", "kind", sought="hash")
    owned = [direct.clear()]
    for table in lookup.tables:
        key = table.index.columns[0]
        for column in table.index.columns:
            hashes = found["hash"].filter(found["kind"] == str(column.column.kind)).to_numpy()
            rows, keys = table.keys_of(column, column.entries_of(hashes))
            cells = {
                "hash": column.hashes_in(rows),
                "kind": str(key.column.kind),
                "sought": key.hashes(keys),
            }
            owned.append(pl.DataFrame(cells, direct.schema))
    wanted = pl.concat([direct, *owned]).unique()
    sought = {
        kind: rows["sought"].unique().to_numpy()
        for (kind,), rows in wanted.partition_by("kind", as_dict=True).items()
    }
    records = [pl.DataFrame(schema=_RECORD_TYPES)]
    for part in lookup.parts:
        columns = [each for each in part.columns if each.column.kind in sought]
        located = [(each, each.rows_with(each.entries_of(sought[each.column.kind]))) for each in columns]
        if any(len(rows) for _, rows in located):
            hashes = np.concatenate([each.hashes_in(rows) for each, rows in located])
            current = part.current(np.concatenate([rows for _, rows in located]), [TIME], sought=hashes)
            records.append(current.drop("row").with_columns(product=pl.lit(part.product, pl.Categorical)))
    return pl.concat(records).join(wanted.drop("kind"), "sought"), pl.concat(owned)["hash"]


def _partial(columns: list[IndexedColumn], query: Query, *, matched: bool) -> pl.DataFrame:
    """Matches in part. One that differs only in its punctuation is `exact`."""
    if ending := query.ending:
        if matched and not ending.isdecimal():
            columns = []  # A whole IBAN or reference is not the end of another.
        elif len(ending) < MIN_LONG_ENDING:
            columns = [each for each in columns if each.column.kind in _KNOWN_BY_ENDING]
        elif matched:
            columns = [each for each in columns if each.column.kind != EntityKind.REFERENCE]
        alike = _entries((each, each.entries_ending_in(int(ending[-ENDING_DIGITS:]))) for each in columns)
        compact = pl.col("written").str.replace_all(_PUNCTUATION, "").str.to_uppercase()
        typed = re.sub(_PUNCTUATION, "", query.text).upper()
        return alike.filter(compact.str.ends_with(ending)).with_columns(exact=compact == typed)
    named = [each for each in columns if each.column.kind in _NAMED_IN_WORDS] if query.words else []
    begins = [pl.col("written").str.contains(rf"(?i)(?:^|[\W_]){word}") for word in query.words]
    found = (_entries([(each, each.entries_ending_in(NO_ENDING))]).filter(begins) for each in named)
    return pl.concat([_entries([]), *found]).with_columns(exact=False)


def _entries(chosen: Iterable[tuple[IndexedColumn, Positions]]) -> pl.DataFrame:
    tables = (
        pl.DataFrame(
            {"hash": each.hashes(entries), "written": each.written(entries), "kind": str(each.column.kind)}
        )
        for each, entries in chosen
        if len(entries)
    )
    return pl.concat(
        [pl.DataFrame(schema={"hash": pl.UInt64, "written": pl.String, "kind": pl.String}), *tables]
    )
