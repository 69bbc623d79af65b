import csv
import gzip
import io
import zipfile
from datetime import datetime, time

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xlsxwriter import Workbook

from trustguard.data import limits
from trustguard.data.conform import conform
from trustguard.data.parsing import text
from trustguard.data.reading import as_frame, read_table
from trustguard.data.roles import infer_schema
from trustguard.data.writing import table_bytes
from trustguard.errors import InputError

HEADER = ["date", "account", "merchant", "amount", "fraud"]
ROWS = [
    ["2024-03-01 09:30:00", "00123", "Café Zoë, Lahore", "1250.5", "0"],
    ["2024-03-02 23:05:10", "00456", "Müller", "-500.25", "1"],
    ["2024-03-25 00:00:01", "00123", "Total Parco", "125000.75", "0"],
]


def written(rows, separator=",", ending="\n", quoting=csv.QUOTE_MINIMAL):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    return stream.getvalue()


def read(content):
    return read_table(io.BytesIO(content.encode() if isinstance(content, str) else content), name="export")


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def workbook(decorate=lambda book, sheet: None, **sheets):
    stream = io.BytesIO()
    with Workbook(stream, {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        decorate(book, sheet)
    return stream.getvalue()


def workbook_of_xml(rows):
    with zipfile.ZipFile(io.BytesIO(workbook(Data=[]))) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    return zipped(
        parts | {"xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>"}
    )


def with_cells(column, cells):
    index = HEADER.index(column)
    return [HEADER, *([*row[:index], cell, *row[index + 1 :]] for row, cell in zip(ROWS, cells, strict=True))]


CLEAN = written([HEADER, *ROWS])
TYPED = [[datetime.fromisoformat(a), b, c, float(d), int(e)] for a, b, c, d, e in ROWS]
TITLES = [["Daily transactions, all branches"], ["From", "2024-03-01"], []]
TOTAL = ["Total", "3 transactions", "", "125751.00", "1"]
SAVED_AS = {
    "semicolons and decimal commas": written(with_cells("amount", ["1.250,5", "-500,25", "125 000,75"]), ";"),
    "tabs": written([HEADER, *ROWS], "\t"),
    "pipes": written([HEADER, *ROWS], "|"),
    "a separator line": "sep=;\n" + written([HEADER, *ROWS], ";"),
    "Windows line ends": written([HEADER, *ROWS], ending="\r\n"),
    "old Mac line ends": written([HEADER, *ROWS], ending="\r"),
    "all quoted": written([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "spaces after commas": written([HEADER, *ROWS], quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "trailing separators": written([HEADER, *([*row, ""] for row in ROWS)]),
    "a BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "titles and totals": written([*TITLES, HEADER, *ROWS, [], TOTAL, ["Generated on 1 April"]]),
    "a total with no label": written([HEADER, *ROWS, ["", "", "", "125751.00", ""]]),
    "a total in German": written([HEADER, *ROWS, ["Gesamt", "", "", "125,751.00", ""]]),
    "a remark below the total": written([HEADER, *ROWS, TOTAL, [], ["Confidential"]]),
    "an account summary on top": written(
        [["Title", "Number", "Branch"], ["Ali", "12", "Main"], [], HEADER, *ROWS]
    ),
    "UTF-16 with no BOM": CLEAN.encode("utf-16-le"),
    "date and time apart and renamed": written(
        [["Txn Date", "Txn Time", *HEADER[1:]], *([*r[0].split(), *r[1:]] for r in ROWS)]
    ),
    "group headings": written([["When", "Who", "Who", "What", "What"], HEADER, *ROWS]),
    "blank rows": written([HEADER, [], ROWS[0], [""] * 5, ["  "], *ROWS[1:], []]),
    "columns reordered": written([row[::-1] for row in [HEADER, *ROWS]]),
    "headers respelt": written([[" DATE", "Account ", "Merchant", "Amount (PKR)", "Fraud?"], *ROWS]),
    "rupees": written(with_cells("amount", ["PKR 1,250.50", "(500.25)", "Rs. 1,25,000.75"])),
    "day first": written(with_cells("date", ["1/3/24 9:30 AM", "2/3/24 11:05:10 PM", "25/3/24 12:00:01 am"])),
    "labels in words": written(with_cells("fraud", ["Legit", "FRAUD", "legit"])),
    "date and time apart": written([["date", "time", *HEADER[1:]], *([*r[0].split(), *r[1:]] for r in ROWS)]),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip from a Mac": zipped({"a/march.csv": CLEAN, "__MACOSX/._march.csv": "x", "readme.txt": "hello"}),
    "Parquet": table_bytes(pl.DataFrame(TYPED, HEADER, orient="row"), "parquet"),
    "a later sheet": workbook(Notes=[["Read me"], ["Internal"]], Data=[[], *TITLES, HEADER, *TYPED, TOTAL]),
    "a sheet of text": workbook(Data=[HEADER, *ROWS]),
    "a sheet styled to its edge": workbook(
        lambda book, sheet: sheet.write_blank(900_000, 16_000, None, book.add_format({"bold": True})),
        Data=[HEADER, *TYPED],
    ),
    "a sheet with date and time apart": workbook(
        Data=[["date", "time", *HEADER[1:]], *([r[0].date(), r[0].time(), *r[1:]] for r in TYPED)]
    ),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(way):
    schema = infer_schema(read(CLEAN))
    ways = ["in", "out", "in"]
    expected = [(*row[:3], abs(row[3]), row[4], way) for row, way in zip(TYPED, ways, strict=True)]
    assert conform(read(SAVED_AS[way]), schema).strict().rows() == expected


REFUSED = {
    "empty": b"",
    "no rows": "a,b\n",
    "no header": "1,2.5,2024-03-01\n2,3.5,2024-03-02\n",
    "Line 3 has 3 cells": "name,amount\nx,1\ny,1,000\nz,2\nw,3\n",
    "Line 3 has a quotation mark": 'name,amount\nx,1\n"y,2\nz,3\n',
    "named 'amount'": "amount,type,amount\n1,x,2\n",
    "is damaged": gzip.compress(CLEAN.encode())[:-12],
    "is a PDF": b"%PDF-1.7 ...",
    "not a table": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\x81",
    "exactly one table": zipped({"a.csv": CLEAN, "b.csv": CLEAN}),
    "'March' and 'April' have the same columns": workbook(March=[HEADER, *TYPED], April=[HEADER, *TYPED]),
    "1,001 columns": ",".join(f"c{n}" for n in range(1001)) + "\n" + "1," * 1000 + "1\n",
    "Line 2 is longer": "a,b\n" + "x" * 10_000_000,
    "far fewer cells": ",".join(f"c{n}" for n in range(900)) + "\n" + "1\n" * 100_000,
    "1,000,000 rows by 900 columns": workbook_of_xml(
        f'<row>{"<c><v>1</v></c>" * 900}</row><row r="1000000"><c><v>1</v></c></row>'
    ),
    "more than 100 times": workbook(Data=[["note"], *[["x" * 30_000]] * 2_000]),
    "limit of 30,000,000 cells": workbook(lambda _, sheet: sheet.write(1_000_000, 900, "x"), Data=[HEADER]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(cause):
    with pytest.raises(InputError, match=f"^export.*{cause}"):
        read(REFUSED[cause])


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"a.csv": content})])
def test_a_file_that_unpacks_too_far_is_refused(pack, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 100_000)
    with pytest.raises(InputError, match="more than 100 times"):
        read(pack(b"a,b\n" + b"1,2\n" * 100_000))


@pytest.mark.parametrize(
    "cells",
    [[0] * 1_000_000, [f"{n}{'x' * 9000}" for n in range(50)], ["x" * 900] * 900],
    ids=["runs", "text", "repeats"],
)
def test_parquet_that_unpacks_too_far_is_refused(cells, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 100_000)
    with pytest.raises(InputError, match="more than 100 times"):
        read(table_bytes(pl.DataFrame({"a": cells}), "parquet"))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_too_many_rows_are_refused(suffix, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 10_000)
    with pytest.raises(InputError, match="limit of 10,000 rows"):
        read(table_bytes(pl.DataFrame({"amount": range(10_100)}), suffix))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.csv: No such file"):
        read_table(tmp_path / "nothing.csv")


def test_cells_that_only_look_like_numbers_stay_text():
    cells = {
        "zeros": ["12", "007"],
        "phone": ["+923001234567", "1"],
        "long": ["12345678901234567890123", "1"],
        "hex": ["12e4", "1"],
        "inches": ['a 5" tv', "a radio"],
        "urdu": ["محمد علی", "عائشہ"],
    }
    lines = [",".join(row) for row in [cells, *zip(*cells.values(), strict=True)]]
    assert read("\n".join(lines)).to_dict(as_series=False) == cells


def test_one_urdu_name_among_many_figures_is_not_garbled():
    assert read("name,amount\n" + "x,1234.5\n" * 50_000 + "علی,1\n")["name"][-1] == "علی"


def test_a_card_number_keeps_every_digit():
    assert read("card,amount\n4958589671582726883,1\n,2\n")["card"].to_list() == [4958589671582726883, None]


def test_a_last_payment_to_total_is_no_totals_row():
    assert read("merchant,amount,fraud\nShell,1,0\nPSO,2,0\nTotal Parco,3,0\n").height == 3


@pytest.mark.parametrize("last", [["", "", "", "99.5", ""], ["", "", "Shell", "", ""]])
def test_a_last_payment_with_blanks_is_no_footer(last):
    assert read(written([HEADER, *ROWS, last])).height == 4


def test_a_total_is_checked_against_every_block(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 100)
    assert read(written([["type", "amount"], *[["sale", 2.5]] * 200, ["", 500]])).height == 200


def test_an_account_that_excel_rounded_is_reported_among_accounts_in_text():
    accounts = ["PK36SCBL0000001123456702", "4000000000000000000", 4000000000000000123, 4111111111111111]
    table = read(workbook(Data=[["account", "amount"], *([account, 5] for account in accounts)]))
    assert conform(table, infer_schema(table)).unreadable.to_list() == [False, False, True, False]


def test_what_comes_late_in_a_large_file_is_not_lost(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 200)
    rows = [["account", "amount", "fee", "note"], *([n, n + 0.5, n, "two\nlines"] for n in range(1, 60))]
    table = read(written([*rows, ["007", "lots", 0.25, "x"], ["Total", 9, "", ""]]))
    assert table.height == 60
    assert table.tail(2).rows() == [("59", "59.5", 59.0, "two\nlines"), ("007", "lots", 0.25, "x")]


def test_a_bad_line_in_a_later_block_is_counted_from_the_top(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 100)
    with pytest.raises(InputError, match="Line 202 has 3 cells"):
        read("a,b\n" + "1,2\n" * 200 + "1,2,3\n")


CELLS = st.text(st.sampled_from('ab ,;"\n\t|éع0'), max_size=8).map(lambda cell: f"x{cell}x")


@given(
    rows=st.lists(st.tuples(st.integers(-(10**18), 10**18), CELLS, CELLS), min_size=1, max_size=30),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    block=st.sampled_from([40, 10**6]),
)
def test_any_table_survives_any_dialect_and_block_size(rows, separator, encoding, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", block)
        assert read(written([("id", "one", "two"), *rows], separator).encode(encoding)).rows() == rows


@pytest.mark.parametrize(
    "way", ["titles and totals", "UTF-16", "gzip", "zip from a Mac", "a later sheet", "Parquet"]
)
@given(place=st.floats(0, 1), junk=st.binary(max_size=6), cut=st.booleans())
def test_a_damaged_file_gives_a_table_or_a_message(way, place, junk, cut):
    content = SAVED_AS[way].encode() if isinstance(SAVED_AS[way], str) else SAVED_AS[way]
    at = int(place * len(content))
    try:
        assert read(content[:at] + junk + (b"" if cut else content[at + len(junk) :])).height
    except InputError as error:
        assert str(error).startswith("export")


@pytest.mark.parametrize(
    "table",
    [
        [{"amount": 5, "when": time(9, 30)}, {"amount": "Rs 7.5"}, {"amount": float("nan")}],
        pd.DataFrame({"amount": [5, "Rs 7.5", None]}),
        pd.DataFrame({"amount": pd.array([5, 7.5, None], "Float64")}).set_index("amount"),
        [{"amount": 5}, {"amount": 7.5}, {}],
    ],
)
def test_python_tables_keep_every_cell(table):
    schema = infer_schema(pl.DataFrame({"amount": [1.5, 2.5]}))
    assert conform(as_frame(table), schema).strict()["amount"].to_list() == [5, 7.5, None]
