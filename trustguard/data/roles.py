"""Inferring what each column means from its header and its cells."""

import math
from itertools import product

import polars as pl

from trustguard.data import personal
from trustguard.data.conform import match_columns
from trustguard.data.inference import headers
from trustguard.data.inference.conventions import (
    with_clock,
    with_currency,
    with_decimal_mark,
    with_money_columns,
)
from trustguard.data.inference.entities import SENSITIVE, coordinate_roles, is_entity, is_sensitive
from trustguard.data.inference.event_layouts import tells, with_directions, with_outcomes
from trustguard.data.inference.joins import Joins
from trustguard.data.inference.other_dates import with_other_dates
from trustguard.data.inference.shapes import SAMPLE_ROWS, Sampled, Shape, sampled
from trustguard.data.labels import MAX_LABEL_VALUES, ODD_LABEL_SHARE, value_counts
from trustguard.data.parsing import dates
from trustguard.data.parsing.origin import excerpt
from trustguard.data.payment_kinds import PaymentKind, kind_of
from trustguard.data.reading import as_frame
from trustguard.data.schema import BALANCES, COORDINATES, RESULT_COLUMNS, Column, Kind, Role, Schema
from trustguard.data.score_kinds import ScoreKind
from trustguard.data.values import FRAUD_WORDS, as_text, parse_labels, spread
from trustguard.errors import InputError

MAX_CATEGORIES = 100
_DATE_ROLES = (Role.LABEL_DATE, Role.BIRTH_DATE, Role.TIME)
_IDENTIFIER_ROLES = (Role.ACCOUNT, Role.COUNTERPARTY, Role.ID, Role.ENTITY)
_ORDER = (
    *(role for role in headers.NAMINGS if role not in (Role.CREDIT, Role.TYPE)),
    *headers.EVENT_NAMINGS,
    Role.TYPE,
)
CONSTANT = "It is the same in every row."
_MAX_UNNAMED_TYPES = 30
_CLASHING_SHARE = 0.3
_FREE_TEXT, _MANY_VALUES = (
    "It is free text or an identifier.",
    "It has too many different values to learn from.",
)
_ENTITY_REASONS = (personal.IDENTIFIER, personal.CONTACT, _FREE_TEXT, _MANY_VALUES)


def infer_schema(frame: pl.DataFrame, *, label: str | None = None, legit_weight: float = 1.0) -> Schema:
    """Give each column a role. Where no column looks like a label, the schema has none."""
    check_weight(legit_weight)
    frame = as_frame(frame)
    columns = [sampled(cells) for cells in frame]
    joins = Joins.of(frame, [column for column in columns if _rank(Role.ACCOUNT, column, None) is not None])
    roles = with_money_columns(_assigned(columns, _named_label(frame, label), joins), columns)
    roles |= coordinate_roles([column for column in columns if column.name not in roles])
    found = {roles[column.name]: column for column in columns if column.name in roles}
    time = found[Role.TIME].name if Role.TIME in found else None
    described = [
        Column(column.name, roles[column.name], kind_for(roles[column.name], column))
        if column.name in roles
        else input_or_ignored(column, time, scored=bool(ScoreKind.among(frame.columns)))
        for column in columns
    ]
    schema = with_currency(Schema(tuple(described), legit_weight=legit_weight), columns)
    schema = with_decimal_mark(schema, frame)
    schema = with_clock(schema, found[Role.TIME], frame) if Role.TIME in found else schema
    dates_left = [c.name for c in columns if c.shape is Shape.DATE and c.name not in roles and not c.constant]
    schema = with_other_dates(schema, frame, dates_left)
    by_type = Role.TYPE in found and not joins.is_lookalike(found[Role.TYPE].name)
    return with_outcomes(with_directions(schema, frame, by_type=by_type), frame)


def check_weight(legit_weight: float) -> None:
    if not (math.isfinite(legit_weight) and legit_weight >= 1):
        raise InputError(
            f"The sampling weight is {legit_weight:g}. It says how many legitimate rows each one in the file "
            "stands for, so make it 1 or more."
        )


def kind_for(role: Role, column: Sampled) -> Kind:
    if role is Role.LABEL:
        return Kind.LABEL
    if role in _IDENTIFIER_ROLES:
        return Kind.TEXT
    if role in (Role.TYPE, Role.DIRECTION, Role.STATUS, Role.CURRENCY):
        return Kind.CATEGORY
    if role in (Role.AMOUNT, Role.CREDIT, *BALANCES, *COORDINATES):
        return Kind.NUMBER
    if role in (Role.TIME_OF_DAY, Role.LABEL_DATE, Role.BIRTH_DATE):
        return Kind.DATETIME
    if column.shape in (Shape.DATE, Shape.TIME_OF_DAY):
        return Kind.DATETIME
    is_code = column.whole and headers.CODE.rank(column.name) is not None and role is not Role.TIME
    return Kind.NUMBER if column.shape is Shape.NUMBER and not is_code else Kind.CATEGORY


def _named_label(frame: pl.DataFrame, label: str | None) -> str | None:
    if label is None:
        return None
    if found := match_columns(frame.columns, [label]):
        return found[label]
    raise InputError(
        f"There is no column '{label}' to use as the label. "
        f"Choose one of: {', '.join(map(excerpt, frame.columns))}."
    )


def _assigned(columns: list[Sampled], label: str | None, joins: Joins) -> dict[str, Role]:
    """Each role goes to the free column that fits it, and that its header and its cells favour most."""
    roles = {label: Role.LABEL} if label else {}
    for role in _ORDER:
        if role in roles.values():
            continue
        time = next((column for column in columns if roles.get(column.name) is Role.TIME), None)
        free = [column for column in columns if column.name not in roles]
        ranks = {column.name: _rank(role, column, time) for column in free}
        ranked = joins.weighed(role, {name: rank for name, rank in ranks.items() if rank is not None})
        if role is Role.AMOUNT and (pair := _debit_and_credit(free)):
            roles |= pair
        elif ranked:
            roles[min(ranked, key=ranked.__getitem__)] = role
    roles |= joins.twins(roles)
    if Role.TIME not in roles.values():
        # A table's only date is the payment's, if its header says no more than `confirmed_at`.
        label_dates = [name for name, role in roles.items() if role is Role.LABEL_DATE]
        roles |= {name: Role.TIME for name in label_dates if headers.NAMINGS[Role.LABEL_DATE].rank(name)}
    return roles


def _debit_and_credit(free: list[Sampled]) -> dict[str, Role]:
    """Two columns that take turns. A `Credit` that is filled beside each debit is something else."""
    money = [column for column in free if column.shape in (Shape.NUMBER, Shape.EMPTY)]
    debits = [column for column in money if headers.DEBIT.rank(column.name) is not None]
    credits = [column for column in money if headers.NAMINGS[Role.CREDIT].rank(column.name) is not None]
    for debit, credit in product(debits, credits):
        filled = [
            as_text(c.cells.head(SAMPLE_ROWS)).str.contains("[1-9]").fill_null(False) for c in (debit, credit)
        ]
        flags = all(c.shape is Shape.NUMBER and c.sample.is_in([0.0, 1.0]).all() for c in (debit, credit))
        if not flags and (filled[0] & filled[1]).sum() < _CLASHING_SHARE * int((filled[0] | filled[1]).sum()):
            return {debit.name: Role.AMOUNT, credit.name: Role.CREDIT}
    return {}


def _rank(role: Role, column: Sampled, time: Sampled | None) -> float | None:
    if role in headers.EVENT_NAMINGS:
        return headers.EVENT_NAMINGS[role].rank(column.name) if tells(role, column.cells) else None
    rank = headers.NAMINGS[role].rank(column.name)
    if role is Role.LABEL:
        return _label_rank(column, rank)
    if role is Role.TIME and column.shape is Shape.NUMBER:
        counted = headers.CLOCK.rank(column.name)
        return None if counted is None else 10 + counted  # Any real date comes first.
    if rank is None:
        return 10 if role is Role.TYPE and _names_kinds_of_payment(column) else None
    if role is Role.TIME_OF_DAY:
        packed = (
            column.shape is Shape.NUMBER
            and rank == 0
            and not dates.parse_times_of_day(column.sample).has_nulls()
        )
        return rank if (packed or column.shape is Shape.TIME_OF_DAY) and _lacks_hours(time) else None
    if _fits(role, column):
        return rank
    return rank + 2 if role is Role.ID and _is_reused_id(column) else None


def _is_reused_id(column: Sampled) -> bool:
    """Ids restart each day or export, and a reversal shares its payment's. A category repeats far more."""
    if headers.REUSED_ID.rank(column.name) is None or column.shape not in (Shape.TEXT, Shape.NUMBER):
        return False
    numbered = column.whole or (column.shape is Shape.TEXT and column.sample.str.contains(r"\d").all())
    commonest = int(column.sample.unique_counts().to_numpy().max())
    return numbered and column.distinct > 1 and commonest <= max(3, len(column.sample) / 20)


def _label_rank(column: Sampled, rank: int | None) -> float | None:
    if rank == 0:
        return rank
    if column.shape not in (Shape.NUMBER, Shape.TEXT) or column.distinct > MAX_LABEL_VALUES:
        return None
    if rank is None and not (column.shape is Shape.TEXT and _speaks_of_fraud(column.sample)):
        return None
    labels, odd = parse_labels(column.sample)
    if labels.count() and odd.sum() <= ODD_LABEL_SHARE * len(odd):
        return (5 if rank is None else rank) + (0.5 if odd.any() else 0)
    # Two values in the source's own words, which the user will be asked about.
    return 10 + (5 if rank is None else rank) if len(value_counts(column.sample)) == 2 else None


def _speaks_of_fraud(cells: pl.Series) -> bool:
    """Whether a value is, or has in it, a word for fraud, as `Confirmed Fraud` does."""
    words = cells.unique().str.to_lowercase().str.extract_all(r"[a-z]+").explode()
    return bool(words.is_in(FRAUD_WORDS).any())


def _names_kinds_of_payment(column: Sampled) -> bool:
    """Whether most of a few values read like `Cash Out`, `Bill Payment` and `P2P Send`."""
    if column.shape is not Shape.TEXT or column.distinct > _MAX_UNNAMED_TYPES:
        return False
    kinds = [kind_of(value) for value in column.sample.unique()]
    known = [kind for kind in kinds if kind is not PaymentKind.OTHER]
    return len(set(known)) >= 3 and 3 * len(known) >= 2 * len(kinds)


def _lacks_hours(time: Sampled | None) -> bool:
    if time is None or time.shape is not Shape.DATE:
        return False
    return dates.all_at_midnight(dates.parse_dates(time.sample.head(300), day_first=True))


def _fits(role: Role, column: Sampled) -> bool:
    if role in _DATE_ROLES:
        return column.shape is Shape.DATE
    if role in (Role.AMOUNT, *BALANCES):
        return column.shape is Shape.NUMBER
    if not (column.shape is Shape.TEXT or column.whole):
        return False
    if role is Role.TYPE:
        is_category = column.distinct <= 10 * MAX_CATEGORIES and not _nearly_unique(column)
        return is_category and not personal.personal_reason(column)
    if role is Role.ID:
        return column.distinct >= 0.95 * len(column.sample)
    # "Source: web or app" and "Card: debit or credit" are categories, whatever their headers suggest.
    digits = r"\d" if headers.PARTY.rank(column.name) is not None else r"\d{3}"
    wordy = column.shape is Shape.TEXT and not column.sample.str.contains(digits).any()
    few = column.distinct <= 10 and len(column.sample) > 3 * column.distinct
    is_category = few and (wordy or (column.whole and (column.sample < 10).all()))
    return not is_category or (wordy and bool(personal.personal_reason(column)))


def _nearly_unique(column: Sampled) -> bool:
    return column.distinct > max(20, len(column.sample) / 2)


def input_or_ignored(column: Sampled, time: str | None, *, scored: bool = False) -> Column:
    """For a column without a role of its own. `time` names the payment's time."""
    kind = kind_for(Role.INPUT, column)
    reason = (
        "It is an earlier score."
        if scored and column.name in RESULT_COLUMNS
        else _reason_to_ignore(column, kind, time)
    )
    if reason in _ENTITY_REASONS and time and is_entity(column):
        return Column(column.name, Role.ENTITY, Kind.TEXT)
    return Column(column.name, Role.IGNORED if reason else Role.INPUT, kind, reason)


def _reason_to_ignore(column: Sampled, kind: Kind, time: str | None) -> str:
    if column.cells.dtype.is_nested():
        return "It holds a list of values in each row."
    if column.shape is Shape.EMPTY:
        return "It is blank in every row."
    if column.constant:
        return CONSTANT
    if column.counts_rows or (column.whole and headers.ROW_NUMBER.rank(column.name) is not None):
        return "It only numbers the rows."
    if kind is Kind.DATETIME or (kind is Kind.NUMBER and headers.CLOCK.rank(column.name) is not None):
        return f"It is a second clock, beside {time}." if time else "It is a raw date or time."
    if is_sensitive(column):
        return SENSITIVE
    if reason := personal.personal_reason(column):
        return reason
    if headers.COORDINATE.rank(column.name) is not None and column.distinct > 2:
        return "A coordinate pins down one place, which a model would memorise."
    if _is_identifier(column):
        return personal.IDENTIFIER
    if kind is Kind.CATEGORY and (column.distinct > MAX_CATEGORIES or _nearly_unique(column)):
        return _FREE_TEXT if _nearly_unique(column) else _MANY_VALUES
    return ""


def _is_identifier(column: Sampled) -> bool:
    if column.distinct <= personal.FEW_VALUES or not (column.whole or column.shape is Shape.TEXT):
        return False
    if headers.IDENTIFIER.rank(column.name) is not None:
        return True
    padded = column.cells.dtype == pl.String and spread(column.cells, 500).str.contains(r"^[0+]\d{4}").any()
    return column.whole and bool(padded or (column.sample >= 1e10).all())
