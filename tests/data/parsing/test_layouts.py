"""Printed reports, wrapped lines, stray quotes and JSON, and the line of each row in them."""

import csv
import gzip
import io
import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xlsxwriter import Workbook

from trustguard.data import limits
from trustguard.data.conform import conform
from trustguard.data.parsing import text
from trustguard.data.parsing.origin import origin_metadata, origin_of, stored_origin
from trustguard.data.reading import as_frame, read_table
from trustguard.data.roles import infer_schema
from trustguard.errors import InputError

HEADER = ["Ref", "Date", "Merchant", "Amount", "Memo", "Fraud"]
ROWS = [
    [f"T{100 + n}", f"{datetime(2026, 3, 13) + timedelta(hours=7 * n)}", shop, 10.25 * n + 3, "rent", n % 2]
    for n, shop in enumerate(["Shell", "Total Parco", "TOTAL", "Imtiaz"] * 3)
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
CLEAN = pl.DataFrame(RECORDS)


def written(rows, separator=",", **options):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator="\r\n", **options).writerows(rows)
    return stream.getvalue()


def workbook(rows):
    stream = io.BytesIO()
    with Workbook(stream) as book:
        sheet = book.add_worksheet("March")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return stream.getvalue()


def read(content):
    return read_table(io.BytesIO(content.encode() if isinstance(content, str) else content), name="export")


def lines_of(frame):
    return origin_of(frame).numbers(np.arange(frame.height)).tolist()


def total(rows):
    return sum(row[3] for row in rows)


BETWEEN_ROWS = {
    "a subtotal": [["Sub Total", "", "", total(ROWS[:6]), "", ""]],
    "a subtotal that does not add up": [["", "", "Total for March", 1.5, "", ""]],
    "a subtotal with its day": [["", "2026-03-14", "Subtotal", total(ROWS[:6]), "", ""]],
    "a subtotal as Excel makes it": [["", "2026-03-14 Total", "", total(ROWS[:6]), "", ""]],
    "a subtotal in German": [["", "", "Zwischensumme", total(ROWS[:6]), "", ""]],
    "a sum with no label": [["", "", "", total(ROWS[:6]), "", 3]],
    "a sum carried over": [["", "", f"{way} forward", total(ROWS[:6])] for way in ("Carried", "Brought")],
    "the header again": [HEADER],
    "the header of a second file": [["\ufeffRef", *HEADER[1:]]],
    "a page break": [["Page 1 of 2"], [], ["Bank of Lahore"], HEADER],
    "the header in capitals": [[name.upper() for name in HEADER]],
    "a signature": [["Prepared by", "Ali"]],
    "a heading": [["Branch: Gulberg"]],
}


@pytest.mark.parametrize("save", [written, workbook])
@pytest.mark.parametrize("kind", BETWEEN_ROWS)
def test_what_a_report_prints_between_rows_is_skipped_and_named(kind, save, caplog):
    extra = BETWEEN_ROWS[kind]
    table = read(save([HEADER, *ROWS[:6], *extra, *ROWS[6:], ["", "", "", total(ROWS), "", ""]]))
    assert table.equals(CLEAN) and table.schema == CLEAN.schema
    assert lines_of(table) == [*range(2, 8), *range(8 + len(extra), 14 + len(extra))]
    assert " 8 " in caplog.text and f" {14 + len(extra)} (a total)." in caplog.text


@pytest.mark.parametrize("cell", ['"{}"', " {}", "{:22}"])
def test_a_subtotal_is_found_where_blank_cells_are_quoted_or_padded(cell):
    rows = [HEADER, *ROWS[:1], ["Subtotal", "", "", 3, "", ""], *ROWS[1:]]
    table = read("\n".join("|".join(cell.format(str(value)) for value in row) for row in rows))
    read_as = conform(table, infer_schema(CLEAN)).strict()
    assert read_as.select("Ref", "Amount", "Fraud").rows() == CLEAN.select("Ref", "Amount", "Fraud").rows()


@pytest.mark.parametrize("place", [6, 12])
@pytest.mark.parametrize(
    "payment",
    [
        ["T900", "2026-03-20 10:00:00", "Total Parco", 77.5, "", ""],
        ["", "2026-03-20 10:00:00", "TOTAL", 77.5, "", ""],
        ["T900", "", "Total Parco", total(ROWS), "", ""],
        ["", "", "Total Parco", 77.5, "", ""],
        ["T900", "2026-03-20 10:00:00", "Shell", total(ROWS), "Total", 0],
        ["T900"],
        ["#REF!", "", "", 77.5, "", ""],
        ["T900;2026-03-20 10:00:00;Imtiaz Store;77.5;rent;0"],
    ],
)
def test_a_payment_is_kept_whatever_it_is_called(payment, place, caplog):
    assert read(written([HEADER, *ROWS[:place], payment, *ROWS[place:]])).height == 13
    assert not caplog.text


@pytest.mark.parametrize(("amount", "rows"), [(99.5, 13), (total(ROWS), 12)])
def test_without_dates_or_ids_only_the_sum_makes_a_total(amount, rows):
    table = CLEAN.select("Merchant", "Amount", "Fraud").write_csv()
    assert read(f"{table}Total Parco,{amount},\n").height == rows


def test_many_skipped_lines_are_summed_up():
    table = read(written([["Report"], HEADER, *(row for pair in ROWS for row in (pair, HEADER))]))
    assert table.equals(CLEAN)
    assert origin_of(table).skipped.startswith("Skipped line 1 (above the header), line 4 (the header again)")
    assert origin_of(table).skipped.endswith("and 3 more, down to line 26.")


FILLERS = st.lists(st.sampled_from([[], [""] * 6, HEADER, ["Subtotal", "", "", 5, "", ""]]), max_size=2)
MEMOS = st.sampled_from(["rent", "House 4, Street 2\n54000, Lahore", 'a 5" tv', "one\n\nthree"])


@given(
    titles=st.integers(0, 3),
    between=st.lists(st.tuples(MEMOS, FILLERS), min_size=12, max_size=12),
    block=st.sampled_from([400, 10**6]),
)
def test_every_row_knows_the_line_that_an_editor_shows(titles, between, block):
    content, lines = written([*[["Bank of Lahore"]] * titles, HEADER]), []
    for row, (memo, fillers) in zip(ROWS, between, strict=True):
        lines.append(content.count("\n") + 1)
        content += written([[*row[:4], memo, row[5]], *fillers])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", block)
        table = read(content)
    assert table.equals(CLEAN.with_columns(Memo=pl.Series([memo for memo, _ in between])))
    assert lines_of(table) == lines


@pytest.mark.parametrize(("save", "place"), [(written, "Line 7"), (workbook, "Row 7 of sheet 'March'")])
def test_a_bad_cell_is_named_by_its_line_and_id(save, place, tmp_path):
    rows = [[], ["Report"], HEADER, ROWS[0], [], ROWS[1], [*ROWS[2][:3], "lots", "x", 0], *ROWS[3:]]
    table = read(save(rows))
    schema = infer_schema(table)
    with pytest.raises(InputError, match=rf"^{place} \(Ref T102\): column 'Amount'"):
        conform(table, schema).strict()
    with pytest.raises(InputError, match=r"^Row 10 \(Ref T102\)"):
        conform(table.reverse(), schema).strict()
    table.write_parquet(tmp_path / "kept.parquet", metadata=origin_metadata(table))
    kept = stored_origin(tmp_path / "kept.parquet")
    assert (kept.place(2), kept.skipped) == (place, origin_of(table).skipped)


WITH_COMMAS = CLEAN.with_columns(Memo=pl.when(pl.col("Fraud") == 1).then(pl.lit("a, b")).otherwise("Memo"))
LINES = WITH_COMMAS.write_csv().splitlines()
WRAPPED = {
    "every line": written([[line] for line in LINES]),
    "only lines with quotes": written([[line] for line in LINES], ";"),
    "semicolons inside": written(
        [[line] for line in WITH_COMMAS.write_csv(separator=";").splitlines()], quoting=csv.QUOTE_ALL
    ),
    "with empty cells after": written([[line, "", ""] for line in LINES]),
    "in a workbook": workbook([[line] for line in LINES]),
}


@pytest.mark.parametrize("way", WRAPPED)
def test_lines_that_a_spreadsheet_put_into_one_cell_are_read_as_rows(way):
    table = read(WRAPPED[way])
    assert table.equals(WITH_COMMAS) and lines_of(table) == list(range(2, 14))


@pytest.mark.parametrize(("opens", "closes"), [(4, 4), (4, 2), (2, 4), (2, 2)])
@pytest.mark.parametrize("last", [3, 10])
def test_rows_between_two_stray_quotes_never_vanish(opens, closes, last):
    rows = [[str(cell) for cell in row] for row in ROWS]
    rows[2][opens], rows[last][closes] = '"rent for June', 'TV 42"'
    with pytest.raises(InputError, match=rf"(?i)lines? 4 .*\b{last + 2} ") as refusal:
        read("\n".join(map(",".join, [HEADER, *rows])))
    assert "T10" not in str(refusal.value)


JSON_LINES = "\n".join(map(json.dumps, RECORDS))
AS_JSON = {
    "lines": JSON_LINES,
    "lines from Windows": (JSON_LINES.replace("\n", "\r\n\r\n") + "\r\n").encode("utf-8-sig"),
    "lines in UTF-16": JSON_LINES.encode("utf-16"),
    "lines in gzip": gzip.compress(JSON_LINES.encode()),
    "a list": json.dumps(RECORDS, indent=2),
    "objects in a row": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "an API's answer": json.dumps({"links": [{"next": None}], "result": {"count": 12, "items": RECORDS}}),
    "lists by column": json.dumps(CLEAN.to_dict(as_series=False)),
    **{
        f"pandas {orient}": pd.DataFrame(RECORDS).to_json(orient=orient)
        for orient in ("columns", "records", "split", "index", "table")
    },
}


@pytest.mark.parametrize("way", AS_JSON)
def test_json_gives_the_table_that_csv_does(way):
    table = read(AS_JSON[way]).drop("index", strict=False)
    assert table.equals(CLEAN) and table.schema == CLEAN.schema


def test_json_objects_may_differ_and_nest(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 20)
    records = [
        {"card": 4958589671582726883, "account": "007", "device": None, "tags": None},
        {"card": 12, "account": 8, "device": {"os": {"name": "iOS"}}, "tags": ["a", 1]},
        {"late": True},
    ]
    table = read("\n\n".join(map(json.dumps, records)))
    assert table.to_dict(as_series=False) == {
        "card": [4958589671582726883, 12, None],
        "account": ["007", "8", None],
        "tags": [None, ["a", "1"], None],
        "device.os.name": [None, "iOS", None],
        "late": [None, None, "true"],
    }
    assert lines_of(table) == [1, 3, 5]


def test_a_lone_column_of_amounts_is_not_unwrapped():
    assert read('amount\n"1,250"\n"2,000"\n')["amount"].to_list() == ["1,250", "2,000"]


def test_a_header_in_brackets_is_no_json():
    assert read("[Ref],[Amount]\nT1,5\n").columns == ["[Ref]", "[Amount]"]


REFUSED = {
    "Line 13 is not valid JSON": JSON_LINES + '\n{"Ref": "T9',
    "Line 3 is not valid JSON at character 8": '[\n{"a": 1},\n{"a": 2x}]',
    "Line 1 is not valid JSON": f"# exported today\n{JSON_LINES}",
    "Record 2 is no object": '[{"a": 1}, 5]',
    "'march' and 'april' have the same fields": json.dumps({"march": RECORDS, "april": RECORDS}),
    "nested too deeply": "[" * 100_000,
    "not valid Unicode": '[{"a": "\\ud800"}]',
    "no rows": "[]",
    "1,001 columns": json.dumps([{f"c{n}": 1} for n in range(5_000)]),
    "Line 14 is longer than the limit": written([HEADER, *ROWS, ["x" * 5_000_000], *ROWS]),
    "Line 13 is longer than the limit": f'{JSON_LINES}\n{{"Memo": "{"x" * 2_000_000}"}}\n',
    "file has no header row among its first 60": written([*[["Title"]] * 60, HEADER, *ROWS], ";"),
    "limit of 59 rows above": written([*[["Title"]] * 3_000, HEADER, *ROWS * 9]),
    "'March' has no header row among its first 60": workbook([*[["Title"]] * 60, HEADER, *ROWS]),
    "named 'x{39}…'": written([["x" * 9_000] * 2, [1, 2]]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause_in_a_few_words(cause):
    with pytest.raises(InputError, match=f"^export.*{cause}") as refusal:
        read(REFUSED[cause])
    assert len(str(refusal.value)) < 250


@pytest.mark.parametrize("save", [written, workbook])
def test_as_many_title_rows_as_the_limit_allows(save):
    assert read(save([*[["Title"]] * 59, HEADER, *ROWS])).equals(CLEAN)


def test_a_long_cell_within_the_limit_is_kept():
    assert len(read(written([HEADER, [*ROWS[0][:4], "x" * 900_000, 0, ""], *ROWS]))["Memo"][0]) == 900_000


def test_a_json_document_past_its_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_JSON_BYTES", 500)
    assert read(JSON_LINES).height == 12
    with pytest.raises(InputError, match="Give it as JSON Lines"):
        read(json.dumps(RECORDS))


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, list, lambda rows: pl.DataFrame({"in": rows})])
def test_the_limits_hold_for_tables_given_in_python(make, monkeypatch):
    with pytest.raises(InputError, match="2,000 columns; the limit is 1,000"):
        as_frame(make([{f"c{n}": 1 for n in range(2_000)}]))
    monkeypatch.setattr(limits, "MAX_ROWS", 11)
    with pytest.raises(InputError, match="limit of 11 rows"):
        as_frame(make(RECORDS))


@pytest.mark.parametrize("saves", [2, 3])
def test_row_numbers_that_pandas_saved_again_and_again_are_left_out(saves):
    content = CLEAN.write_csv()
    for _ in range(saves):
        content = pd.read_csv(io.StringIO(content)).to_csv()
    assert infer_schema(read(content)).columns[saves:] == infer_schema(CLEAN).columns
    assert {column.role for column in infer_schema(read(content)).columns[:saves]} == {"ignored"}
