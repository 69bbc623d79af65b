"""How a table was understood where it could have been otherwise, in sentences for the model card."""

from collections.abc import Iterator, Mapping

from trustguard.data.corrections import TIME_UNITS
from trustguard.data.currencies import ZONES
from trustguard.data.events import types_tell_direction
from trustguard.data.labels import ADDED_LABEL
from trustguard.data.masking import masked
from trustguard.data.parsing.origin import excerpt
from trustguard.data.schema import Column, Join, Meaning, Role, Schema

_LISTED_VALUES = 6


def assumptions(schema: Schema) -> Iterator[str]:
    """What was taken for the label, the clock, the events and the money, and how to say otherwise."""
    if schema.has(Role.LABEL):
        yield _label(schema)
    if schema.has(Role.TIME) and not schema.dated and not schema.simulated:
        yield (
            f"Each unit of '{schema[Role.TIME]}' is taken for {time_unit(schema)}, which sets the hour of "
            "day, history windows and alerts a day. If it is not, train with --time-unit, or correct it on "
            "the Data page."
        )
    yield from map(join_words, schema.joins)
    if schema.simulated:
        return
    if ways := direction(schema):
        yield f"{ways} {_remedy(schema)}"
    if outcomes := outcome(schema):
        yield f"{outcomes} Correct a value with --meaning, or on the Data page."
    yield from filter(None, (_currency(schema), _zone(schema)))
    if schema.decimal_comma:
        yield "Numbers have a decimal comma, so 12.500 is 12,500. If they do not, train with --decimal-point."


def join_words(join: Join) -> str:
    """How a side table is read."""
    keys = " and ".join(f"'{name}'" + (f" (its '{its}')" if its != name else "") for name, its in join.keys)
    opening = f"The side table '{join.name}' is joined on {keys}"
    if not join.events:
        return f"{opening}, in the version that held by '{join.time}'." if join.time else f"{opening}."
    kinds = dict.fromkeys(column.event for column in join.columns)
    named = [excerpt(kind) if kind else "all together" for kind in kinds]
    counted = f" These kinds of '{join.kind}' are counted: {', '.join(named)}." if join.kind else ""
    return f"{opening}, as events dated by '{join.time}'.{counted}"


def direction(schema: Schema) -> str | None:
    """How money in is told from money out. None where all goes out."""
    column, types = schema.column(Role.DIRECTION), schema.column(Role.TYPE)
    amount, by_type = schema.name(Role.AMOUNT), ""
    if types and types_tell_direction(schema):
        by_type = f"Money comes in where '{types.name}' is {_listed(types, Meaning.IN)}."
    if column is None:
        return f"{by_type} Other types are money out." if by_type else None
    if not column.derived:
        return f"The direction is '{column.name}', where {_meanings(column)}."
    if schema.has(Role.CREDIT):
        return f"'{amount}' is money out, and '{schema[Role.CREDIT]}' is money in."
    if schema.negative is Meaning.OUT:
        return f"A negative or Dr amount in '{amount}' is money out, and any other is money in."
    return f"A negative or Cr amount in '{amount}' is money in, such as a refund. {by_type}".strip()


def _remedy(schema: Schema) -> str:
    if schema.has(Role.CREDIT):
        return "Correct that with --role, or on the Data page."
    return f"Correct that with {'--negative' if schema.negative else '--meaning'}, or on the Data page."


def outcome(schema: Schema) -> str | None:
    """How a settled payment is told from a declined or reversed one. None where all are settled."""
    column, types = schema.column(Role.STATUS), schema.column(Role.TYPE)
    told = [f"The outcome is '{column.name}', where {_meanings(column)}."] if column else []
    if types and types.says(Meaning.REVERSED):
        told.append(f"A row is a reversal where '{types.name}' is {_listed(types, Meaning.REVERSED)}.")
    return " ".join(told) or None


def _meanings(column: Column) -> str:
    unknown = "not understood" + (", and taken as settled" if column.role is Role.STATUS else "")
    told = [
        f"{values} is {each or unknown}" for each in (*Meaning, None) if (values := _listed(column, each))
    ]
    return "; ".join(told) or "every cell is blank"


def _listed(column: Column, meaning: Meaning | None) -> str:
    values = [excerpt(masked(value)) for value, its in column.meanings if its is meaning]
    rest = [f"one of {len(values) - _LISTED_VALUES} more"] if len(values) > _LISTED_VALUES else []
    return " or ".join(values[:_LISTED_VALUES] + rest)


def _currency(schema: Schema) -> str | None:
    if not schema.has(Role.CURRENCY):
        return None
    if schema.currency:
        return (
            f"Amounts are in {schema.currency}. A row whose '{schema[Role.CURRENCY]}' names another "
            "currency is not scored. If it describes another amount, give it the role input."
        )
    return (
        f"'{schema[Role.CURRENCY]}' names several currencies. Amounts are not converted, so sums mix "
        "them and no rule in a currency applies. Add billed amounts, or choose one with --currency."
    )


def _zone(schema: Schema) -> str | None:
    if not (schema.dated and schema.strict_zone):
        return None
    if schema.time_zone is None:
        return "Times are local, in an unknown zone. To score UTC, offset or Unix times, give --time-zone."
    source = (
        f", the zone of {schema.currency}" if ZONES.get(schema.currency or "") == schema.time_zone else ""
    )
    return (
        f"Times are taken to be in {schema.time_zone}{source}. UTC, offset and Unix times are moved there. "
        "If they are not, train with --time-zone."
    )


def time_unit(schema: Schema) -> str:
    """
    >>> [time_unit(Schema((), seconds_per_tick=seconds)) for seconds in (3600, 900, 0.5)]
    ['1 hour', '15 minutes', '500 milliseconds']
    """
    seconds = schema.seconds_per_tick
    unit = next((name for name in reversed(TIME_UNITS) if seconds % TIME_UNITS[name] == 0), "millisecond")
    count = seconds / TIME_UNITS[unit]
    return f"1 {unit}" if count == 1 else f"{count:g} {unit}s"


def lost_cells(lost: Mapping[str, int], schema: Schema) -> Iterator[str]:
    """A sentence for each column in `Conformed.lost`."""
    for column in schema.columns:
        if rows := lost.get(column.name):
            have = "row has" if rows == 1 else "rows have"
            yield f"{rows:,} {have} an unknown {column.role}: in '{column.name}' {_loss(column, schema)}"


def _loss(column: Column, schema: Schema) -> str:
    if column.role is Role.TIME:
        return "the time is implausible, or a spreadsheet has left an error such as #REF!."
    if column.role is Role.AMOUNT and schema.has(Role.CURRENCY) and schema.currency:
        return f"it is not in {schema.currency}, or is a spreadsheet's error. Amounts are not converted."
    return (
        "a spreadsheet has rounded the number or left an error such as #REF!. "
        "Export the column again, as text, to get it back."
    )


def _label(schema: Schema) -> str:
    own = schema.label_values
    if any(column.reason == ADDED_LABEL for column in schema.columns):
        return ADDED_LABEL
    if own is None:
        return f"The label is '{schema[Role.LABEL]}'."
    meanings = {"fraud": own.fraud, "legitimate": own.legitimate, "unlabelled": own.unlabelled}
    told = [f"{' or '.join(values)} is {meaning}" for meaning, values in meanings.items() if values]
    return f"The label is '{schema[Role.LABEL]}', where {', and '.join(told)}."
