"""How a table was understood where it could have been otherwise, in sentences for the model card."""

from collections.abc import Iterator, Mapping

from trustguard.data.corrections import TIME_UNITS
from trustguard.data.schema import Role, Schema


def assumptions(schema: Schema) -> Iterator[str]:
    """What was taken for the label and for the clock's unit, and how to say otherwise."""
    if schema.has(Role.LABEL):
        yield _label(schema)
    if schema.has(Role.TIME) and not schema.dated and not schema.simulated:
        yield (
            f"Each unit of '{schema[Role.TIME]}' is taken for {time_unit(schema)}, which sets the hour of "
            "day, history windows and alerts a day. If it is not, train with --time-unit, or correct it on "
            "the Data page."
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
            yield (
                f"{rows:,} {'row has' if rows == 1 else 'rows have'} an unknown {column.role}: in "
                f"'{column.name}' a spreadsheet has rounded the number or left an error such as #REF!. "
                "Export the column again, as text, to get it back."
            )


def _label(schema: Schema) -> str:
    own = schema.label_values
    if own is None:
        return f"The label is '{schema[Role.LABEL]}'."
    meanings = {"fraud": own.fraud, "legitimate": own.legitimate, "unlabelled": own.unlabelled}
    told = [f"{' or '.join(values)} is {meaning}" for meaning, values in meanings.items() if values]
    return f"The label is '{schema[Role.LABEL]}', where {', and '.join(told)}."
