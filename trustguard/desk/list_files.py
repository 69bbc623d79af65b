"""Reading list entries from a file: a bare column of values, or a table with reasons and last days."""

import io
import re
from collections.abc import Iterator, Sequence
from datetime import date

import polars as pl

from trustguard.data.inference.headers import spoken
from trustguard.data.parsing.dates import parse_dates
from trustguard.data.parsing.layout import NO_HEADER
from trustguard.data.parsing.origin import RowNames, excerpt, origin_of
from trustguard.data.parsing.text import text_blocks
from trustguard.data.reading import read_table
from trustguard.data.schema import Schema
from trustguard.data.values import filled_text, identifier_text
from trustguard.desk.lists import ListEntry, ListName
from trustguard.errors import InputError
from trustguard.features.entity_names import EntityKind, EntityName, entity_columns, spelt

_ROLES = {
    "kind": r"(?:entity )?(?:kind|type)",
    "list": r"list(?: name)?",
    "reason": r".*\b(?:reason|comment|note|remark|description)s?\b.*|why",
    "until": r".*\b(?:until|expir\w*|last day|valid (?:to|till|through)|end date)\b.*",
    "value": r"value|entity|identifier|id|number|entry",
}
_KINDS = {
    **dict.fromkeys(
        ("iban", "payee", "beneficiary", "counterparty", "wallet", "account"), EntityKind.ACCOUNT
    ),
    **{spoken(kind): kind for kind in EntityKind},
}
_DESCRIPTIVE = (EntityKind.NAME, EntityKind.ADDRESS, EntityKind.REFERENCE)
_COMMENT = "# "
_IS_A_VALUE = r"\d{3}|@"
_SPOILT = r"^\d(?:[.,]\d+)?[eE]\+\d+$|••|\*\*"


def kind_named(typed: str, in_use: Sequence[str] = ()) -> str | None:
    """The kind that a header or a person means.

    >>> [str(kind_named(typed)) for typed in ("IBAN", "Payee", "ip", "Mobile No", "colour")]
    ['account', 'account', 'IP address', 'phone number', 'None']
    """
    words, own = spoken(typed), {spoken(kind): kind for kind in in_use}
    guessed = next(
        (c.kind for c in entity_columns(Schema(()), (typed,)) if c.kind != EntityKind.REFERENCE), None
    )
    return _KINDS.get(words) or own.get(words) or guessed


def read_entries(
    content: bytes,
    file: str,
    name: ListName,
    *,
    kind: str | None = None,
    in_use: Sequence[str] = (),
    reason: str = "",
    until: date | None = None,
    day_first: bool | None = None,
) -> list[ListEntry]:
    """`reason` and `until` are for rows that have none of their own. One bad row refuses the whole file."""
    frame = _table(content, file)
    rows, count = RowNames(origin_of(frame), None), frame.height
    named = {
        role: next((cells for cells in frame if re.fullmatch(pattern, spoken(cells.name))), None)
        for role, pattern in _ROLES.items()
    }

    def texts(role: str) -> list[str | None]:
        return [None] * count if (cells := named[role]) is None else filled_text(cells).to_list()

    for row, other in enumerate(texts("list")):
        if other and name not in other.lower():
            raise InputError(
                f"{rows[row]} is for the list {excerpt(other)}, not '{name}'. Give each list its own file."
            )
    reasons, days = texts("reason"), _last_days(named["until"], rows, count, day_first)
    entries = [
        ListEntry(name, entity, reasons[row] or reason.strip() or f"From {file}", days[row] or until)
        for cells, kinds in _value_columns(frame, named, kind, in_use, rows)
        for row, entity in _entities(cells, kinds, rows)
    ]
    if not entries:
        raise InputError(f"{file} has no value to list. Check the file, and the kind that you chose.")
    return entries


def _table(content: bytes, file: str) -> pl.DataFrame:
    """A single column needs no header."""
    try:
        frame = read_table(io.BytesIO(content), name=file)
    except InputError as error:
        is_bare = NO_HEADER in str(error) or "has no rows" in str(error)
        if not is_bare or content.startswith((b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf")):
            raise
        lines = b"".join(text_blocks(io.BytesIO(content), len(content))).decode("utf-8-sig").splitlines()
        if not re.search(_IS_A_VALUE, "".join(lines[:1])) or any(
            re.search(r"[,;\t|]", line) for line in lines
        ):
            raise
        return pl.DataFrame({"Value": [line.strip('" ') for line in lines]})
    first = frame.columns[0]
    if frame.width == 1 and re.search(_IS_A_VALUE, first):
        return pl.DataFrame({"Value": [first, *identifier_text(frame[first])]})
    if any(re.search(_IS_A_VALUE, header) for header in frame.columns):
        raise InputError(
            f"{file} seems to have no header. Add a row that names each column, such as Account, Reason."
        )
    return frame


def _value_columns(
    frame: pl.DataFrame,
    named: dict[str, pl.Series | None],
    kind: str | None,
    in_use: Sequence[str],
    rows: RowNames,
) -> Iterator[tuple[pl.Series, Sequence[str | None]]]:
    """Each column to list, with each row's kind."""
    taken = {cells.name for role, cells in named.items() if cells is not None and role != "value"}
    others = {cells.name: kind_named(cells.name, in_use) for cells in frame if cells.name not in taken}
    values, stated = named["value"], named["kind"]
    if values is not None and stated is not None:
        words = filled_text(stated)
        meant = {word: kind_named(word, in_use) for word in words.unique().drop_nulls()}
        for row, word in enumerate(words):
            if values[row] is not None and not (meant[word] if word else kind):
                raise InputError(f"{rows[row]} has no known kind. Write one such as account, card or device.")
        yield values, [meant[word] if word else kind for word in words]
        return
    if kind is None:
        kinds = {its for its in others.values() if its}
        if len(kinds := kinds - set(_DESCRIPTIVE) or kinds) != 1:
            has = (
                f"has columns for {' and '.join(sorted(kinds))}"
                if kinds
                else "does not say what its values are"
            )
            raise InputError(f"The file {has}. Choose the kind to list, such as account or device.")
        (kind,) = kinds
    chosen = [header for header, its in others.items() if its == kind]
    unnamed = [values.name] if values is not None else [header for header, its in others.items() if not its]
    if len(chosen := chosen or unnamed) != 1:
        problem = (
            f"could be in {' or '.join(map(excerpt, chosen))}" if chosen else "is in none of its columns"
        )
        raise InputError(f"The {kind} to list {problem}. Keep one such column, and call it '{kind}'.")
    yield frame[chosen[0]], [kind] * frame.height


def _entities(
    cells: pl.Series, kinds: Sequence[str | None], rows: RowNames
) -> Iterator[tuple[int, EntityName]]:
    written = identifier_text(cells)
    spoilt = written.str.contains(_SPOILT)
    if cells.dtype.is_float():
        spoilt |= cells.abs() >= 1e11
    for row in spoilt.arg_true():
        raise InputError(
            f"{rows[row]} has a number that was masked, or rounded by a spreadsheet. "
            "Export the column whole, as text."
        )
    values = {kind: spelt(kind, written).to_list() for kind in set(kinds) if kind}
    for row, (kind, text) in enumerate(zip(kinds, written, strict=True)):
        if kind and (value := values[kind][row]) and not text.startswith(_COMMENT):
            yield row, EntityName(kind, value, text)


def _last_days(
    cells: pl.Series | None, rows: RowNames, count: int, day_first: bool | None
) -> list[date | None]:
    if cells is None:
        return [None] * count
    text = filled_text(cells)
    blank = text.is_null() | text.str.to_lowercase().is_in(["never", "no end", "permanent"])
    days = parse_dates(cells.set(blank.fill_null(True), None), day_first=day_first).dt.date()
    for row in (days.is_null() & ~blank).arg_true():
        raise InputError(f"{rows[row]}: {excerpt(text[row])} is no date. Write the last day as YYYY-MM-DD.")
    return days.to_list()
