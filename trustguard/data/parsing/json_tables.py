"""Tables in JSON: an object on each line, a list of objects, or the layouts that pandas writes."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np
import polars as pl

from trustguard.data import limits
from trustguard.data.parsing import layout
from trustguard.data.parsing.blocks import Block, located
from trustguard.data.parsing.origin import RowOrigin, excerpt, with_origin
from trustguard.data.parsing.text import pieces, text_blocks
from trustguard.data.values import nulls
from trustguard.errors import InputError

_OPENING = re.compile(r'\s*((#|//|```).*\n\s*)?(\{\s*["}]|\[\s*[{\[\]])')
"""JSON allows no comment or code fence before it, but the message should say that, and not speak of CSV."""
_OPENING_BYTES = 1_000
_NOT_SPACE = re.compile(r"\S")


def is_json(stream: IO[bytes]) -> bool:
    return bool(_OPENING.match(_start(stream, _OPENING_BYTES)))


def read_json(stream: IO[bytes], packed_bytes: int) -> pl.DataFrame:
    """Cells get the types that they would have in a CSV file. A list stays a list."""
    try:
        if _is_json_lines(_start(stream, 2 * limits.MAX_LINE_BYTES)):
            return _table(_line_blocks(stream, packed_bytes), RowOrigin("Line"))
        records = _records(_document(stream, packed_bytes))
        return _table(iter([_block(records, range(1, len(records) + 1), "Record")]), RowOrigin("Record"))
    except RecursionError as error:
        raise InputError("The JSON is nested too deeply to be a table.") from error
    except UnicodeError as error:
        raise InputError("The JSON is not valid Unicode. Save it as UTF-8.") from error


def flattened(record: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """
    >>> flattened({"amount": 5, "device": {"os": "Android"}})
    {'amount': 5, 'device.os': 'Android'}
    """
    cells: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            cells |= flattened(value, f"{prefix}{key}.")
        else:
            cells[f"{prefix}{key}"] = value
    return cells


def _start(stream: IO[bytes], size: int) -> str:
    start = stream.read(size)
    stream.seek(0)
    return start.decode(json.detect_encoding(start), errors="replace")


def _is_json_lines(start: str) -> bool:
    first, _, rest = start.lstrip().partition("\n")
    return first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip().startswith("{")


def _line_blocks(stream: IO[bytes], packed_bytes: int) -> Iterator[Block]:
    number = 0
    for block in text_blocks(stream, packed_bytes):
        records, lines = [], []
        for line in block.decode().removesuffix("\n").split("\n"):
            number += 1
            if line.strip():
                try:
                    records.append(json.loads(line))
                except ValueError as error:
                    raise _invalid(number, error) from error
                lines.append(number)
        yield _block(records, lines, "Line")


def _document(stream: IO[bytes], packed_bytes: int) -> Any:
    """Several values in a row, as jq prints them, count as a list."""
    content = bytearray()
    for piece in pieces(stream, packed_bytes):
        content += piece
        if len(content) > limits.MAX_JSON_BYTES:
            raise InputError(
                f"The JSON document is past the limit of {limits.MAX_JSON_BYTES // 10**6:,} MB. "
                "Give it as JSON Lines, CSV or Parquet."
            )
    text = content.decode(json.detect_encoding(content))
    values, position, decoder = [], 0, json.JSONDecoder()
    while start := _NOT_SPACE.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except ValueError as error:
            raise _invalid(getattr(error, "lineno", 1), error) from error
        values.append(value)
    return values[0] if len(values) == 1 else values


def _invalid(line: int, error: ValueError) -> InputError:
    where = f" at character {error.colno:,}" if isinstance(error, json.JSONDecodeError) else ""
    return InputError(f"Line {line:,} is not valid JSON{where}. Correct it, or export the file again.")


def _records(document: Any) -> list[Any]:
    if isinstance(document, list):
        return document
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _named(document["columns"], document["data"])
    if lists := _lists_of_objects(document):
        name, longest = max(lists.items(), key=lambda item: len(item[1]))
        for other, records in lists.items():
            if other != name and records[0].keys() == longest[0].keys():
                raise InputError(
                    f"'{excerpt(name)}' and '{excerpt(other)}' have the same fields. Make them one list."
                )
        return longest
    values = list(document.values())
    if values and all(isinstance(cells, list) and len(cells) == len(values[0]) for cells in values):
        return _named(list(document), [list(row) for row in zip(*values, strict=True)])
    if values and all(isinstance(cells, dict) for cells in values):
        rows = dict.fromkeys(key for cells in values for key in cells)
        if not all(map(str.isdigit, rows)):
            return [{"index": key} | record for key, record in document.items()]
        limits.check_shape(len(rows), len(values))
        return [{name: cells.get(row) for name, cells in document.items()} for row in rows]
    return [document]


def _lists_of_objects(document: dict[str, Any]) -> dict[str, list[Any]]:
    """An API wraps its rows, as in {"data": [...]}. What pandas puts under "schema" describes them."""
    return {
        name: value
        for name, value in flattened(document).items()
        if isinstance(value, list) and value and isinstance(value[0], dict) and name != "schema.fields"
    }


def _named(header: list[Any], rows: list[Any]) -> list[dict[str, Any]]:
    names = layout.column_names([str(name) for name in header])
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(names):
            raise InputError(f"Record {number:,} must be a list of {len(names)} values, one for each column.")
    return [dict(zip(names, row, strict=True)) for row in rows]


def _block(records: list[Any], lines: Sequence[int], unit: str) -> Block:
    rows, keys = [], {}
    for line, record in zip(lines, records, strict=True):
        if not isinstance(record, dict):
            raise InputError(f'{unit} {line:,} is no object. Write each transaction as {{"column": value}}.')
        rows.append(row := flattened(record))
        keys.update(row)
        limits.check_shape(len(records), len(keys))
    names = layout.column_names(list(keys))
    columns = [_column(name, [row.get(key) for row in rows]) for name, key in zip(names, keys, strict=True)]
    return Block(pl.DataFrame(columns), np.array(lines, np.int64)).narrowed()


def _column(name: str, cells: list[Any]) -> pl.Series:
    if {type(cell) for cell in cells} - {type(None)} == {list}:
        lists = [cell and [_text(item) for item in cell] for cell in cells]
        return pl.Series(name, lists, pl.List(pl.String))
    return pl.Series(name, [_text(cell) for cell in cells], pl.String)


def _text(cell: Any) -> str | None:
    if cell is None or cell == "" or cell != cell:
        return None
    return str(cell) if type(cell) in (str, int, float) else json.dumps(cell, ensure_ascii=False)


def _table(blocks: Iterator[Block], origin: RowOrigin) -> pl.DataFrame:
    """An object may lack fields that others have."""
    kept: list[Block] = []
    names: dict[str, None] = {}
    for block in blocks:
        if block.cells.width:
            kept.append(block)
            names |= dict.fromkeys(block.cells.columns)
            limits.check_shape(sum(block.cells.height for block in kept), len(names))
    if not kept:
        return pl.DataFrame()
    frame = layout.stacked([_with_columns(block.cells, list(names)) for block in kept])
    # `"device": null` in some objects is no column beside the `device.os` of the others.
    parents = [name for name in names if frame[name].null_count() == frame.height]
    frame = frame.drop(name for name in parents if any(other.startswith(f"{name}.") for other in names))
    return with_origin(frame, located(origin, kept))


def _with_columns(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    blank = nulls(pl.String(), frame.height)
    return pl.DataFrame([frame.get_column(name, default=blank.alias(name)) for name in names])
