"""Reading a table from a SQL query. The database is only read, and no message holds its password."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

import polars as pl
import sqlalchemy as sa

from trustguard.data import limits
from trustguard.data.parsing.layout import column_names
from trustguard.data.parsing.numbers import mixed_text
from trustguard.errors import InputError
from trustguard.sqlite import sqlite3

ROWS_AT_ONCE = 20_000
CONNECT_SECONDS, QUERY_SECONDS = 10, 3600
_SELECTS = re.compile(r"(?:\s|\(|--[^\n]*+|/\*.*?\*/)*+(select|with)\b", re.IGNORECASE | re.DOTALL)
_READ_ONLY = {
    "postgresql": f"SET TRANSACTION READ ONLY; SET LOCAL statement_timeout = '{QUERY_SECONDS}s'",
    "mysql": "START TRANSACTION READ ONLY",
    "mariadb": "START TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
}
_ORDERED: dict[str, Any] = {
    "int": int,
    "float": float,
    "Decimal": Decimal,
    "str": str,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}


@dataclass(frozen=True)
class Query:
    url: sa.URL = field(repr=False)
    sql: str = field(repr=False)

    @classmethod
    def of(cls, address: str, sql: str) -> "Query":
        try:
            url = sa.make_url(address.strip())
        except (sa.exc.ArgumentError, ValueError):
            raise InputError(
                "That is no database address. Write postgresql://user:password@host/name or sqlite:///file.db."
            ) from None
        # The rest of such a password would be taken for the host's name, looked up, and shown.
        if url.password is not None and address.partition("://")[2].partition(":")[2].count("@") > 1:
            raise InputError("The database's address has more than one @. Write one in a password as %40.")
        sql = sql.lstrip("\N{BYTE ORDER MARK}").strip().rstrip("; \t\r\n")
        if not _SELECTS.match(sql):
            raise InputError("The query must start with SELECT or WITH, since the database is only read.")
        if url.drivername in ("postgresql", "postgres"):
            url = url.set(drivername="postgresql+psycopg")
        return cls(url, sql)

    @property
    def name(self) -> str:
        """What an upload or a dataset is called."""
        database = Path(self.url.database or "").stem
        is_plain = re.fullmatch(r"[\w -]{1,60}", database)
        return f"Query of {database if is_plain else self.url.get_backend_name()}"

    @property
    def place(self) -> str:
        """The same for one database, whoever signs in to it."""
        url = self.url
        database = Path(url.database or "").resolve() if url.get_backend_name() == "sqlite" else url.database
        return f"{url.get_backend_name()} {url.host or url.query.get('host')} {url.port} {database}"


@dataclass(frozen=True)
class Position:
    """The highest value of a column that only grows, and how many rows have it or none."""

    kind: str
    value: str
    rows: int


def read_query(query: Query) -> pl.DataFrame:
    """It may have no rows."""
    return read_new_rows(query, None, None)[0]


def read_new_rows(
    query: Query, column: str | None, last: Position | None
) -> tuple[pl.DataFrame, Position | None]:
    """The rows from the `last` position on, and their own position.

    Those at the last value come again, since more may have got the same time after they were read.
    """
    parts: list[pl.DataFrame] = []
    highest, at_highest, blank = None, 0, 0
    with _connected(query) as connection:
        result = connection.execution_options(yield_per=ROWS_AT_ONCE).execute(_statement(query, column, last))
        headers = list(result.keys())
        limits.check_shape(0, len(headers))
        if column and column not in headers:
            raise InputError(f"The query gives no column '{column}'. It gives: {', '.join(headers[:30])}.")
        for rows in result.partitions(ROWS_AT_ONCE):
            limits.check_shape(sum(map(len, parts)) + len(rows), len(headers))
            cells = list(zip(*rows, strict=True))
            parts.append(pl.DataFrame(list(map(_series, column_names(headers), cells))))
            for value in cells[headers.index(column)] if column else ():
                if value is None:
                    blank += 1
                elif type(value).__name__ not in _ORDERED or (
                    highest is not None and type(value) is not type(highest)
                ):
                    raise InputError(
                        f"'{column}' must hold values of one kind: whole numbers, times or text."
                    )
                elif highest is None or value > highest:
                    highest, at_highest = value, 1
                elif value == highest:
                    at_highest += 1
    frame = pl.concat(parts, how="vertical_relaxed") if parts else pl.DataFrame(schema=column_names(headers))
    frame = frame.cast({pl.Null: pl.String})
    return frame, last if highest is None else Position(
        type(highest).__name__, str(highest), at_highest + blank
    )


def _statement(query: Query, column: str | None, last: Position | None) -> sa.Executable:
    # SQLAlchemy would take :name for a parameter, even inside a string.
    text = sa.text(re.sub(r"(?<![:\w\\]):(?=\w+(?![:\w]))", r"\\:", query.sql) + "\n")
    if not (column and last):
        return text
    rows = text.columns(sa.column(sa.quoted_name(column, quote=True))).subquery("source")
    newer = rows.c[column] >= sa.literal(_ORDERED[last.kind](last.value))
    return sa.select(sa.text("*")).select_from(rows).where(newer | rows.c[column].is_(None))


@contextmanager
def _connected(query: Query) -> Iterator[sa.Connection]:
    """Nothing is ever committed. Where the database can refuse writes, it is asked to."""
    url, backend, options = query.url, query.url.get_backend_name(), dict[str, Any]()
    if backend == "sqlite":
        file = Path((url.database or "").removeprefix("file:")).expanduser().resolve()
        if not file.is_file():
            raise InputError(
                f"There is no database at {file}. An absolute path has four slashes: sqlite:////data/bank.db."
            )
        options["creator"] = lambda: sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=60)
    elif url.drivername == "postgresql+psycopg" and "connect_timeout" not in url.query:
        options["connect_args"] = {"connect_timeout": CONNECT_SECONDS}
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True, **options)
        with engine.connect() as connection:
            if backend in _READ_ONLY:
                connection.exec_driver_sql(_READ_ONLY[backend])
            yield connection
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"The driver for this database is missing. Install it: pip install {error.name}."
        ) from None
    except Exception as error:  # Each driver has errors of its own, and any may quote the address.
        cause = _without_secrets(str(getattr(error, "orig", None) or error), url).strip().partition("\n")[0]
        raise InputError(
            f"The database could not be read: {cause[:300].rstrip('.')}. Check the address and the query."
        ) from None


def _without_secrets(text: str, url: sa.URL) -> str:
    given = [url.password or ""]
    for name, values in url.normalized_query.items():
        if re.search("pass|pwd|secret|token|key|odbc_connect", name, re.IGNORECASE):
            given += values
    for secret in filter(None, given):
        for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
            text = text.replace(spelling, "***")
    return text


def _series(name: str, cells: Sequence[Any]) -> pl.Series:
    """Numbers stay numbers. All else is the text that an export would hold, so a time keeps its offset."""
    kinds = set(map(type, cells)) - {type(None)}
    if Decimal in kinds:
        cells = [_number(cell) if isinstance(cell, Decimal) else cell for cell in cells]
        kinds = set(map(type, cells)) - {type(None)}
    if kinds == {int} and all(-(2**63) <= cell < 2**63 for cell in cells if cell):
        return pl.Series(name, cells, pl.Int64)
    if float in kinds and kinds <= {int, float}:
        return pl.Series(name, cells, pl.Float64, strict=False).fill_nan(None)
    if not kinds or kinds in ({str}, {bool}):
        return pl.Series(name, cells)
    return pl.Series(name, mixed_text(list(map(_plain, cells))), pl.String)


def _number(cell: Decimal) -> int | float:
    """A long identifier, such as a card number in a NUMERIC column, would lose digits as a float."""
    return int(cell) if cell.is_finite() and cell == cell.to_integral_value() else float(cell)


def _plain(cell: Any) -> Any:
    if isinstance(cell, bytes | memoryview):
        return cell.hex()
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, dict | list) else cell
