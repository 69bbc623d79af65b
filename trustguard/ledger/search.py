"""The entities that a typed text may mean: a value in any spelling, its last digits, or a name's words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from trustguard.data.facts import TIME
from trustguard.data.personal_numbers import ascii_digits
from trustguard.features.entity_names import EntityKind, EntityName
from trustguard.ledger.lookup import Lookup
from trustguard.ledger.records import KEY, STATE
from trustguard.ledger.search_index import (
    BLANK,
    ENDING_DIGITS,
    NO_ENDING,
    IndexedColumn,
    Positions,
    hashes_of,
)

MIN_LETTERS, MIN_REFERENCE_ENDING = 3, 6
_NAMED_IN_WORDS = (
    *(EntityKind.NAME, EntityKind.MERCHANT, EntityKind.TERMINAL, EntityKind.ADDRESS),
    *(EntityKind.EMAIL, EntityKind.ACCOUNT, EntityKind.CUSTOMER),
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
_MATCH_TYPES = {"hash": pl.UInt64, "kind": pl.String, "written": pl.String, "exact": pl.Boolean}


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
    """`hash`, `kind`, `written` and `exact` for each entity, even one whose rows no longer stand."""
    columns = list(lookup.columns)
    whole = {
        kind: hashes_of([name] if (name := EntityName.of(kind, query.text)) else [], kind)
        for kind in {each.column.kind for each in columns}
    }
    found = [pl.DataFrame(schema=_MATCH_TYPES)]
    for each in columns:
        for entries, exact in ((each.entries_of(whole[each.column.kind]), True), *_partial(each, query)):
            if len(entries):
                cells = {
                    "hash": each.hashes[entries],
                    "kind": str(each.column.kind),
                    "written": each.written(entries),
                }
                found.append(pl.DataFrame(cells | {"exact": exact}, _MATCH_TYPES))
    ranked = (
        pl.concat(found).filter(pl.col("hash") != BLANK).sort("exact", descending=True, maintain_order=True)
    )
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
            rows, keys = table.keys_of(column, column.entries_of(_of_kind(direct, column)))
            cells = {
                "hash": column.hashes[column.codes[rows]],
                "kind": str(key.column.kind),
                "sought": key.hashes[keys],
            }
            owned.append(pl.DataFrame(cells, direct.schema))
    wanted = pl.concat([direct, *owned]).unique()
    records = [pl.DataFrame(schema=_RECORD_TYPES)]
    for part in lookup.parts:
        for column in part.columns:
            if len(rows := column.rows_with(column.entries_of(_of_kind(wanted, column)))):
                current = part.current(rows, [TIME], sought=column.hashes.take(column.codes.take(rows)))
                records.append(current.drop("row").with_columns(product=pl.lit(part.product, pl.Categorical)))
    return pl.concat(records).join(wanted.drop("kind"), "sought"), pl.concat(owned)["hash"]


def _of_kind(wanted: pl.DataFrame, column: IndexedColumn) -> np.ndarray:
    return wanted["sought"].filter(wanted["kind"] == str(column.column.kind)).to_numpy()


def _partial(column: IndexedColumn, query: Query) -> Iterator[tuple[Positions, bool]]:
    """Entries that match in part, and whether they differ only in punctuation."""
    kind = column.column.kind
    if (ending := query.ending) and (kind != EntityKind.REFERENCE or len(ending) >= MIN_REFERENCE_ENDING):
        entries = column.entries_ending_in(int(ending[-ENDING_DIGITS:]))
        compact = column.written(entries).str.replace_all(_PUNCTUATION, "").str.to_uppercase()
        typed = re.sub(_PUNCTUATION, "", query.text).upper()
        yield entries[(compact == typed).to_numpy()], True
        yield entries[compact.str.ends_with(ending).to_numpy()], False
    elif query.words and kind in _NAMED_IN_WORDS:
        entries = column.entries_ending_in(NO_ENDING)
        for word in sorted(query.words, key=len, reverse=True):
            entries = entries[column.written(entries).str.contains(rf"(?i)(?:^|[\W_]){word}").to_numpy()]
        yield entries, False
