"""Labels in a source's own words, such as Confirmed and Cleared, or 1 and 2."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

import polars as pl

from trustguard.data.parsing.origin import excerpt
from trustguard.data.schema import Column, Kind, LabelValues, Role, Schema
from trustguard.data.values import (
    UNLABELLED,
    category_key,
    filled_text,
    name_key,
    parse_labels,
    stripped_text,
)
from trustguard.errors import InputError

ADDED_LABEL = "The table has no label column of its own."
MAX_LABEL_VALUES = 12
ODD_LABEL_SHARE = 0.02
"""Up to this share of unknown labels are slips. More than that are a vocabulary."""

Values = str | float | Sequence[str | float]


class FraudValueNeeded(InputError):
    """The label column is in words that only the user can explain. `counts` has the rows of each value."""

    def __init__(self, column: str, counts: dict[str, int]) -> None:
        super().__init__(column, counts)
        self.column, self.counts = column, counts

    @property
    def in_codes(self) -> bool:
        """Whether the values are numbers without a 0, such as 1 and 2. Then even 1 need not mean fraud."""
        numbers = pl.Series(list(self.counts)).cast(pl.Float64, strict=False)
        return not numbers.has_nulls() and 0 not in numbers.to_list()

    def __str__(self) -> str:
        return (
            f"Which value of '{self.column}' means fraud? It holds {_listed(self.counts)}. "
            "Give it as --fraud-value on the command line, or as fraud_value in Python."
        )


def read_labels(cells: pl.Series, schema: Schema) -> tuple[pl.Series, pl.Series]:
    """1 for fraud, 0 for legitimate, null otherwise; and which of the nulls could not be read.

    The usual words still count beside the source's own, unless the source gives one of them the
    opposite meaning, as in 1 for legitimate and 2 for fraud.
    """
    own = schema.label_values
    if own is None or _already_read(cells):
        return parse_labels(cells)
    text = stripped_text(cells)
    spellings = text.unique().drop_nulls()
    usual, odd = parse_labels(spellings)
    contrary = _contrary(own)
    meanings: dict[str, int | None] = {
        _key(value): meaning
        for meaning, values in ((None, own.unlabelled), (0, own.legitimate), (1, own.fraud))
        for value in values
    }
    known: dict[str, int | None] = {}
    for spelling, usual_meaning, is_odd in zip(spellings, usual, odd, strict=True):
        if _key(spelling) in meanings:
            known[spelling] = meanings[_key(spelling)]
        elif not is_odd and (usual_meaning is None or not contrary):
            known[spelling] = usual_meaning
    labels = text.replace_strict(known, default=None, return_dtype=pl.Int8)
    return labels, ~text.is_in(list(known)).fill_null(True)


def fraud_value_question(cells: pl.Series, schema: Schema) -> FraudValueNeeded | None:
    """What to ask about a label column that the usual words do not explain. One slip raises no question."""
    if schema.label_values:
        return None
    counts = value_counts(cells)
    if not 2 <= len(counts) <= MAX_LABEL_VALUES:
        return None
    labels, odd = parse_labels(pl.Series(list(counts)))
    odd_rows = sum(rows for rows, is_odd in zip(counts.values(), odd, strict=True) if is_odd)
    both_classes = labels.drop_nulls().n_unique() == 2
    if odd_rows < 2 or (both_classes and odd_rows <= ODD_LABEL_SHARE * len(cells)):
        return None
    return FraudValueNeeded(cells.name, counts)


def with_label_values(
    schema: Schema, frame: pl.DataFrame, fraud: Values, legitimate: Values | None = None
) -> Schema:
    """Say which values of the label mean fraud.

    Where one other value is left, it means legitimate. Where several are, `legitimate` chooses among
    them, and the rest leave their rows unlabelled.
    """
    cells = frame[schema[Role.LABEL]]
    counts = value_counts(cells)
    if len(counts) > MAX_LABEL_VALUES:
        raise InputError(
            f"'{cells.name}' has more than {MAX_LABEL_VALUES} different values, so it cannot be the label. "
            "Choose another column."
        )
    frauds = _chosen(fraud, cells)
    others = {value: rows for value, rows in counts.items() if _key(value) not in map(_key, frauds)}
    if legitimate is None:
        own = LabelValues(frauds, _legitimate_among(others, cells.name))
    else:
        honest = _chosen(legitimate, cells)
        if both := set(frauds) & set(honest):
            raise InputError(f"'{both.pop()}' cannot mean both fraud and legitimate. Choose one.")
        own = LabelValues(frauds, honest, tuple(value for value in others if value not in honest))
    if cells.dtype == pl.Int8 and _contrary(own):
        raise InputError(
            f"'{cells.name}' is stored as 8-bit integers, in which 1 always means fraud and 0 legitimate. "
            "Store it as text or as wider integers."
        )
    return replace(schema, label_values=own)


def value_counts(cells: pl.Series, blanks: tuple[str, ...] = UNLABELLED) -> dict[str, int]:
    """The rows of each value, commonest first, with spellings joined. It stops well past a label's limit."""
    counted = cells.alias("value").value_counts().sort("count", "value", descending=[True, False])
    counted = counted.head(10 * MAX_LABEL_VALUES)
    spellings: dict[str, str] = {}
    counts: dict[str, int] = {}
    for value, rows in zip(filled_text(counted["value"], blanks), counted["count"], strict=True):
        if value is not None:
            spelling = spellings.setdefault(_key(value), value)
            counts[spelling] = counts.get(spelling, 0) + rows
    return counts


def label_candidates(frame: pl.DataFrame, schema: Schema) -> dict[str, dict[str, int]]:
    """The columns of two values, which could be the label, with their counts. The most lopsided is first."""
    free = [c.name for c in schema.columns if c.role in (Role.INPUT, Role.TYPE, Role.STATUS, Role.IGNORED)]
    columns = [frame[name] for name in free if name in frame.columns and not frame[name].dtype.is_nested()]
    few = [cells for cells in columns if cells.head(1000).n_unique() <= MAX_LABEL_VALUES]
    found = {cells.name: counts for cells in few if len(counts := value_counts(cells)) == 2}
    return dict(sorted(found.items(), key=lambda item: min(item[1].values()) / sum(item[1].values())))


def check_labelled(schema: Schema, frame: pl.DataFrame) -> None:
    if schema.has(Role.LABEL):
        return
    if candidates := list(label_candidates(frame, schema).items())[:3]:
        guesses = ", or ".join(f"'{name}', with {_listed(counts)}" for name, counts in candidates)
        found = f"No label column was found. It may be {guesses}."
    else:
        found = f"No label column was found among: {', '.join(map(excerpt, frame.columns))}."
    raise InputError(
        f"{found} Name the column that says which rows are fraud (--label on the command line). "
        "If there is none, give a list of confirmed frauds (--frauds), or rank rows by how unusual they are "
        "(--model anomaly)."
    )


def with_label_column(schema: Schema) -> Schema:
    """A table without labels gets a column for them, which stays blank until decisions and reports come."""
    if schema.has(Role.LABEL):
        return schema
    label = Column(unused_column(schema, "confirmed fraud"), Role.LABEL, Kind.LABEL, ADDED_LABEL)
    return replace(schema, columns=(*schema.columns, label))


def unused_column(schema: Schema, name: str) -> str:
    taken = {name_key(column.name) for column in schema.columns}
    return next(free for n in count(1) if name_key(free := name if n == 1 else f"{name} {n}") not in taken)


def _already_read(cells: pl.Series) -> bool:
    """Conformed labels, as the ledger keeps them, are read again with their source's schema."""
    return cells.dtype == pl.Int8 and bool(cells.is_between(0, 1).all())


def _contrary(own: LabelValues) -> bool:
    """Whether the source gives a usual word the opposite meaning."""
    frauds, legitimate = (parse_labels(pl.Series(v, dtype=pl.String))[0] for v in (own.fraud, own.legitimate))
    return 0 in frauds or 1 in legitimate


def _key(value: str) -> str:
    """
    >>> _key("2.0") == _key("2"), _key("-1") == _key("1"), _key("Not fraud") == _key("NOT_FRAUD")
    (True, False, True)
    """
    with suppress(ValueError):
        return repr(float(value.replace(",", ".").replace("−", "-")))
    return category_key(value)


def _chosen(values: Values, cells: pl.Series) -> tuple[str, ...]:
    """The file's own spelling of each value that the user typed."""
    typed: Iterable[object] = (
        [values] if isinstance(values, str) or not isinstance(values, Iterable) else values
    )
    counts = value_counts(cells, blanks=("",))
    spellings = {_key(value): value for value in counts}
    chosen = []
    for value in map(str, typed):
        if _key(value) not in spellings:
            raise InputError(
                f"No row of '{cells.name}' holds '{excerpt(value)}'. Choose from: {_listed(counts)}."
            )
        chosen.append(spellings[_key(value)])
    if not chosen:
        raise InputError(f"Choose a value of '{cells.name}': {_listed(counts)}.")
    return tuple(dict.fromkeys(chosen))


def _legitimate_among(others: dict[str, int], column: str) -> tuple[str, ...]:
    usual, _ = parse_labels(pl.Series(list(others), dtype=pl.String))
    if len(others) > 1 and not usual.eq_missing(0).all():
        raise InputError(
            f"Which values of '{column}' mean legitimate? Besides fraud it holds {_listed(others)}. "
            "Give each as --legit-value on the command line, or as legit_value in Python. "
            "Rows with any other value stay unlabelled."
        )
    return tuple(others)


def _listed(counts: dict[str, int]) -> str:
    """
    >>> _listed({"Cleared": 1560, "Confirmed": 1})
    "'Cleared' (1,560 rows) and 'Confirmed' (1 row)"
    """
    *most, last = [
        f"'{excerpt(value)}' ({rows:,} {'row' if rows == 1 else 'rows'})" for value, rows in counts.items()
    ] or ["nothing"]
    return f"{', '.join(most)} and {last}" if most else last
